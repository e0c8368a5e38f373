// Declares each primitive's rules, which the rules_*.cpp files define, and what they share.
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
