// Vector loops for the opcodes that take many instructions.
#include <algorithm>

#include "backends/cpu/simd/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/math.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

template <Opcode op>
HWY_NOINLINE void compute_long(const float* in, float* out, int64_t count) {
  const Tag<float> d;
  constexpr int64_t kStep = abreast::kCount * kLanes<float>;
  for (; count >= kStep; count -= kStep, in += kStep, out += kStep) {
    abreast::Floats x = abreast::all(0);
    PLAIT_UNROLL
    for (int i = 0; i < abreast::kCount; ++i) x.each[i] = hn::LoadU(d, in + i * kLanes<float>);
    x = abreast::compute<op>(x);
    PLAIT_UNROLL
    for (int i = 0; i < abreast::kCount; ++i) hn::StoreU(x.each[i], d, out + i * kLanes<float>);
  }
  for (; count > 0; count -= kLanes<float>, in += kLanes<float>, out += kLanes<float>) {
    const bool is_whole = count >= kLanes<float>;
    // The compiler drops the copies that are not used.
    const auto x = abreast::copies_of(is_whole ? hn::LoadU(d, in) : load_first(d, in, count));
    const Vector<float> y = abreast::compute<op>(x).each[0];
    if (!is_whole) return store_first(y, d, out, count);
    hn::StoreU(y, d, out);
  }
}

template <Opcode op>
void long_loop(const MapArgs& args) {
  for (int64_t row = 0; row < args.rows; ++row) {
    float* out = args.output<float>(row);
    compute_long<op>(args.input<float>(0, row), out, args.repeats[0] ? 1 : args.columns);
    if (args.repeats[0]) std::fill_n(out + 1, args.columns - 1, *out);
  }
}

template <Opcode... op>
void add_loops(SimdLoops& table) {
  ((table.long_functions[index_of(op)] = compute_long<op>), ...);
  ((table.elementwise[index_of(op)][index_of(DType::Float32)] = long_loop<op>), ...);
}

void fill(SimdLoops& table) {
  using enum Opcode;
  add_loops<Exp, Expm1, Log, Log1p, Tanh, Sigmoid, Erf>(table);
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(fill);
void fill_math(SimdLoops& table) { HWY_DYNAMIC_DISPATCH(fill)(table); }

}  // namespace plait::cpu
#endif
