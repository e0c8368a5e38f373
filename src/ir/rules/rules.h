// Declares each primitive's rules, which the files of this folder define, and what they share.
#pragma once

#include "core/fail.h"
#include "ir/primitive.h"

namespace plait::ir {

#define PLAIT_DECLARE(primitive) extern const Rules k##primitive##Rules;
PLAIT_PRIMITIVES(PLAIT_DECLARE)
#undef PLAIT_DECLARE

using Types = std::vector<Type>;
using Links = std::vector<AxisLink>;

inline Types one(DType dtype, Shape shape) {
  Types types(1);
  types[0] = {dtype, std::move(shape)};
  return types;
}

inline Links opaque(InputTypes /*in*/, const Type& /*out*/, const Attributes& /*with*/) {
  return {};
}

inline bool never_throws(const Type& /*out*/, const Attributes& /*with*/) { return false; }
inline bool can_throw(const Type& /*out*/, const Attributes& /*with*/) { return true; }
inline bool pure(const Attributes& /*with*/) { return true; }

/// The elements of a float array, and 0 for any other. In double, because a shape that was only
/// asked about may hold more than 64 bits can count.
double count_floats(const Layout& layout);

using Layouts = std::span<const Layout>;

inline double no_flops(Layouts /*in*/, const Layout& /*out*/, const Attributes& /*with*/) {
  return 0;
}
inline double flop_per_input(Layouts in, const Layout& /*out*/, const Attributes& /*with*/) {
  return count_floats(in[0]);
}

/// Links each output axis to the inputs that, aligned at their ends, are not broadcast along it.
Links link_broadcasting(InputTypes in, const Type& out, const Attributes& with);

/// Whether the shapes are equal, under guards where there is no proof.
bool decide_equal(const Shape& a, const Shape& b);
bool decide_equal(const Type& a, const Type& b);

/// Throws unless values of this type can be added.
void check_arithmetic(std::string_view op, const Type& type);

/// Throws if a size is negative, or the sizes are too large to hold.
void check_shape(std::string_view op, const Shape& shape);

}  // namespace plait::ir

template <>
struct fmt::formatter<plait::ir::Type> : plait::ToStringFormatter<plait::ir::Type> {};
