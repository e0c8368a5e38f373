// A product's epilogue, on one vector of columns in each of some adjacent rows.
#if defined(PLAIT_CPU_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CPU_EPILOGUE_INL_H
#undef PLAIT_CPU_EPILOGUE_INL_H
#else
#define PLAIT_CPU_EPILOGUE_INL_H
#endif

#include "backends/cpu/simd/loops.h"
#include "backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

/// Finishes and stores the first `used` of `values`, which are those of the rows from `row` on.
template <int count, class T, bool whole>
HWY_INLINE void finish_rows(const ProductArgs<T>& args, Vector<T> (&values)[count], int64_t row,
                            int64_t used, Lanes<T, whole> at) {
  const Tag<T> d;
  const int64_t stride = args.c_row;
  const auto change = [&](const auto& function) PLAIT_INLINE {
    PLAIT_UNROLL
    for (Vector<T>& value : values) value = function(value);
  };
  const auto with_rows = [&](auto* matrix, const auto& visit) PLAIT_INLINE {
    matrix += row * stride;
    PLAIT_UNROLL
    for (int i = 0; i < count; ++i) {
      if (i < used) visit(values[i], matrix + i * stride);
    }
  };
  const auto round_if = [&]([[maybe_unused]] bool rounds) PLAIT_INLINE {
    if constexpr (std::is_same_v<T, float>) {
      if (rounds) change([](Vector<T> value) PLAIT_INLINE { return round_to_bfloat16(value); });
    }
  };
  round_if(args.rounds_product);
  if (args.early_bias) {
    const Vector<T> bias = at.load(args.early_bias);
    change([&](Vector<T> value) PLAIT_INLINE { return hn::Add(value, bias); });
  }
  if (args.centre) {
    const Vector<T> centre = at.load(args.centre);
    change([&](Vector<T> value) PLAIT_INLINE { return hn::Sub(value, centre); });
  }
  if (args.scale) {
    const Vector<T> scale = args.scales_columns ? at.load(args.scale) : hn::Set(d, *args.scale);
    change([&](Vector<T> value) PLAIT_INLINE { return hn::Mul(value, scale); });
  }
  if (args.bias) {
    const Vector<T> bias = at.load(args.bias);
    change([&](Vector<T> value) PLAIT_INLINE { return hn::Add(value, bias); });
  }
  round_if(args.rounds_biased);
  if (args.subtracts) change([](Vector<T> value) PLAIT_INLINE { return hn::Neg(value); });
  if (args.addend) {
    with_rows(args.addend, [&](Vector<T>& value, const T* addend)
                               PLAIT_INLINE { value = hn::Add(at.load(addend), value); });
  }
  round_if(args.rounds_sum);
  if (args.relu) change([](Vector<T> value) PLAIT_INLINE { return relu(value); });
  if (args.has_ceiling()) {
    const Vector<T> ceiling = hn::Set(d, args.ceiling);
    change([&](Vector<T> value) PLAIT_INLINE { return capped(value, ceiling); });
  }
  if (args.gate) {
    with_rows(args.gate,
              [&](Vector<T>& value, const T* x) PLAIT_INLINE { value = gate(at.load(x), value); });
  }
  with_rows(args.c, [&](Vector<T>& value, T* c) PLAIT_INLINE { at.store(value, c); });
}

/// Calls `visit(lanes)` for each vector of `columns`.
template <class T, class Visit>
HWY_INLINE void for_each_vector(Range columns, const Visit& visit) {
  int64_t column = columns.begin;
  for (; column + kLanes<T> <= columns.end; column += kLanes<T>) visit(Lanes<T, true>{column, 0});
  if (column < columns.end) visit(Lanes<T, false>{column, columns.end - column});
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
