// The short elementwise opcodes on vectors. A formula and a single op both use these, and so agree.
#if defined(PLAIT_CPU_OPCODES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CPU_OPCODES_INL_H
#undef PLAIT_CPU_OPCODES_INL_H
#else
#define PLAIT_CPU_OPCODES_INL_H
#endif

#include "backends/cpu/simd/vector-inl.h"
#include "core/opcode.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

template <Opcode op, class V>
HWY_INLINE V compute(V x) {
  using enum Opcode;
  const hn::DFromV<V> d;
  if constexpr (op == Negative) return hn::Neg(x);
  if constexpr (op == Abs) return hn::Abs(x);
  if constexpr (op == Sign) {
    return hn::IfThenElse(hn::Gt(hn::Abs(x), hn::Zero(d)), hn::CopySign(hn::Set(d, 1), x), x);
  }
  if constexpr (op == Round) return hn::Round(x);
  if constexpr (op == RoundBFloat16) return round_to_bfloat16(x);
  if constexpr (op == RoundFloat16) return round_to_float16(x);
  if constexpr (op == Sqrt) return hn::Sqrt(x);
  if constexpr (op == Rsqrt) return hn::Div(hn::Set(d, 1), hn::Sqrt(x));
  if constexpr (op == Relu) return relu(x);
}

/// A comparison gives 1 or 0.
template <Opcode op, class V>
HWY_INLINE V compute(V a, V b) {
  using enum Opcode;
  const hn::DFromV<V> d;
  if constexpr (op == Add) return hn::Add(a, b);
  if constexpr (op == Subtract) return hn::Sub(a, b);
  if constexpr (op == Multiply) return hn::Mul(a, b);
  if constexpr (op == Divide) return hn::Div(a, b);
  if constexpr (op == Minimum) return minimum(a, b);
  if constexpr (op == Maximum) return maximum(a, b);
  if constexpr (op == Gate) return gate(a, b);
  if constexpr (op == Equal) return hn::IfThenElseZero(hn::Eq(a, b), hn::Set(d, 1));
  if constexpr (op == NotEqual) return hn::IfThenZeroElse(hn::Eq(a, b), hn::Set(d, 1));
  if constexpr (op == Less) return hn::IfThenElseZero(hn::Lt(a, b), hn::Set(d, 1));
  if constexpr (op == LessEqual) return hn::IfThenElseZero(hn::Le(a, b), hn::Set(d, 1));
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
