// Elementwise loops in plain C++. They are inlined, so the caller's instruction set applies.
#pragma once

#include "backends/cpu/simd/loops.h"
#include "core/dispatch.h"
#include "core/scalar_ops.h"

namespace plait::cpu {

template <Opcode op, class T>
[[gnu::always_inline]] inline T checked(T x) {
  if (is_refused<op>(x)) refuse(op, 0, 0);
  return apply<op>(x);
}

template <Opcode op, class T>
[[gnu::always_inline]] inline auto checked(T a, T b) {
  if (is_refused<op>(a, b)) refuse(op, static_cast<int64_t>(a), static_cast<int64_t>(b));
  return apply<op>(a, b);
}

template <class In, class Out, Out (*function)(In)>
[[gnu::always_inline]] inline void plain_unary(const MapArgs& args) {
  const int64_t count = args.columns;
  // Bools are read as bytes, which compilers vectorise better.
  using Stored = std::conditional_t<std::is_same_v<In, bool>, uint8_t, In>;
  for (int64_t row = 0; row < args.rows; ++row) {
    const auto* in = args.input<Stored>(0, row);
    auto* out = args.output<Out>(row);
    if (args.repeats[0]) {
      const Out value = function(static_cast<In>(*in));
      for (int64_t i = 0; i < count; ++i) out[i] = value;
    } else {
      for (int64_t i = 0; i < count; ++i) out[i] = function(static_cast<In>(in[i]));
    }
  }
}

template <Opcode op, class T>
[[gnu::always_inline]] inline void plain_binary(const MapArgs& args) {
  using Out = decltype(apply<op>(T{}, T{}));
  const int64_t count = args.columns;
  for (int64_t row = 0; row < args.rows; ++row) {
    const T* a = args.input<T>(0, row);
    const T* b = args.input<T>(1, row);
    auto* out = args.output<Out>(row);
    const T first_a = *a;
    const T first_b = *b;
    if (args.repeats[0] && args.repeats[1]) {
      const Out value = checked<op>(first_a, first_b);
      for (int64_t i = 0; i < count; ++i) out[i] = value;
    } else if (args.repeats[0]) {
      for (int64_t i = 0; i < count; ++i) out[i] = checked<op>(first_a, b[i]);
    } else if (args.repeats[1]) {
      for (int64_t i = 0; i < count; ++i) out[i] = checked<op>(a[i], first_b);
    } else {
      for (int64_t i = 0; i < count; ++i) out[i] = checked<op>(a[i], b[i]);
    }
  }
}

}  // namespace plait::cpu
