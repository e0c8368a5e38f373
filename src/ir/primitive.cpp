#include "ir/primitive.h"

#include <algorithm>
#include <cstring>

#include "core/formula.h"
#include "core/sizes/size_scope.h"
#include "ir/callee.h"
#include "ir/rules/rules.h"

namespace plait::ir {
namespace {

bool same_constant(const std::shared_ptr<const Array>& a, const std::shared_ptr<const Array>& b) {
  if (a == b) return true;
  if (!a || !b || a->dtype() != b->dtype() || a->sizes() != b->sizes()) return false;
  const auto is_readable = [](const Array& x) {
    return x.device() == Device::Cpu && x.layout().is_contiguous();
  };
  return is_readable(*a) && is_readable(*b) &&
         std::memcmp(a->data(), b->data(), a->layout().bytes()) == 0;
}

template <class T>
bool same_pointee(const std::shared_ptr<const T>& a, const std::shared_ptr<const T>& b) {
  return a && b ? *a == *b : a == b;
}

}  // namespace

bool same_attributes(const Attributes& a, const Attributes& b) {
  return a.opcode == b.opcode && a.combiner == b.combiner && a.dtype == b.dtype &&
         a.epilogue == b.epilogue && a.is_exact == b.is_exact && a.native == b.native &&
         a.rounds_operands == b.rounds_operands && a.coding == b.coding &&
         a.attention == b.attention && a.device == b.device && a.effect == b.effect &&
         a.axes == b.axes && a.steps == b.steps && identical(a.shape, b.shape) &&
         identical(a.starts, b.starts) && same_constant(a.constant, b.constant) &&
         same_pointee(a.window, b.window) && same_pointee(a.formula, b.formula) &&
         same_callee(a.callee.get(), b.callee.get());
}

std::string to_string(const Type& type) { return fmt::format("{}{}", type.dtype, type.shape); }

const Rules& rules_of(Primitive primitive) {
#define PLAIT_ADDRESS(primitive) &k##primitive##Rules,
  static constexpr const Rules* kRules[] = {PLAIT_PRIMITIVES(PLAIT_ADDRESS)};
#undef PLAIT_ADDRESS
  return *kRules[static_cast<int>(primitive)];
}

std::string_view name_of(Primitive primitive) {
#define PLAIT_NAME(primitive) #primitive,
  static constexpr std::string_view kNames[] = {PLAIT_PRIMITIVES(PLAIT_NAME)};
#undef PLAIT_NAME
  return kNames[static_cast<int>(primitive)];
}

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (size_t i = 1; i <= shorter.size(); ++i) {
    Dim& size = result[result.size() - i];
    const Dim& other = shorter[shorter.size() - i];
    if (identical(size, other) || proven(other == 1)) continue;
    if (!proven(size == 1) && (decide(size == other) || decide(other == 1))) {
      size = resolve(size);
    } else if (decide(size == 1)) {
      size = other;
    } else {
      fail("{}: cannot broadcast {} with {}: {} is not {}.", op, a, b, a[a.size() - i],
           b[b.size() - i]);
    }
  }
  return result;
}

Links link_broadcasting(InputTypes in, const Type& out, const Attributes& /*with*/) {
  Links links(out.rank());
  for (int axis = 0; axis < out.rank(); ++axis) {
    links[axis].output = axis;
    for (int i = 0; i < in.size(); ++i) {
      const int own = axis - (out.rank() - in[i].rank());
      const bool varies = own >= 0 && !proven(in[i].shape[own] == 1);
      links[axis].inputs.push_back(varies ? own : kNoAxis);
    }
  }
  return links;
}

bool decide_equal(const Shape& a, const Shape& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const Dim& x, const Dim& y) { return decide(x == y); });
}

bool decide_equal(const Type& a, const Type& b) {
  return a.dtype == b.dtype && decide_equal(a.shape, b.shape);
}

void check_arithmetic(std::string_view op, const Type& type) {
  if (!info(Opcode::Add).takes(type.dtype)) fail<TypeError>("{}: is not defined for {}.", op, type);
}

void check_shape(std::string_view op, const Shape& shape) {
  // The compiler's sizes are products of those that the trace checked, such as a tile's rows times
  // (length - 2). Once that is multiplied out, bounds cannot show its sign.
  const bool is_compiling = SizeScope::current() != nullptr && SizeScope::current()->is_sealed();
  Ints known;
  for (const Dim& size : shape) {
    if (is_compiling ? proven(size < 0) : decide(size < 0))
      fail("{}: the shape {} has a negative size.", op, shape);
    known.push_back(size.constant().value_or(1));
  }
  try {
    Layout::contiguous(DType::Bool, known);
  } catch (const OverflowError&) {
    fail<OverflowError>("{}: the shape {} has too many elements.", op, shape);
  }
}

}  // namespace plait::ir
