// Turns a function of scalars into an Operation on whole warps, whose loop the compiler vectorises.
//
// The function also sees the arbitrary values of inactive lanes, so it must be defined for all.
#pragma once

#include <type_traits>
#include <utility>

#include "decode/builder.h"
#include "machine/warp.h"

namespace simulator {
namespace detail {

template <class T>
auto to_register(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? ~uint32_t{0} : 0;
  } else {
    static_assert(sizeof(T) == 4 || sizeof(T) == 8);
    return value;
  }
}

template <class F, class... Inputs>
struct Lanewise {
  using Output = decltype(to_register(F{}(Inputs{}...)));

  static void run(Warp& warp, const Instruction& instruction) {
    if (warp.active() != kAllLanes) [[unlikely]] {
      return warp.run_masked(instruction, sizeof(Output) == 8);
    }
    run_on(warp, instruction, std::index_sequence_for<Inputs...>());
  }

  template <size_t... kIndex>
  [[gnu::always_inline]] static void run_on(const Warp& warp, const Instruction& instruction,
                                            std::index_sequence<kIndex...>) {
    loop(warp.register_at<Output>(instruction.operands[0]).data(),
         warp.at<Inputs>(instruction.operands[1 + kIndex]).data()...);
  }

  [[gnu::always_inline]] static void loop(Output* output, const Inputs*... inputs) {
    // The output is one of the inputs or apart from all, so no lane depends on another.
#pragma GCC ivdep
    for (int lane = 0; lane < kWarpSize; ++lane) output[lane] = to_register(F{}(inputs[lane]...));
  }
};

}  // namespace detail

// A function that returns bool gives a predicate.
template <class... Inputs, class F>
Operation lanewise(F) {
  using Loop = detail::Lanewise<F, Inputs...>;
  return {&Loop::run, sizeof(typename Loop::Output) == 8};
}

// For a function of `kArity` inputs that all have type T.
template <class T, int kArity, class F>
Operation on(F function) {
  if constexpr (kArity == 1) {
    return lanewise<T>(function);
  } else if constexpr (kArity == 2) {
    return lanewise<T, T>(function);
  } else {
    return lanewise<T, T, T>(function);
  }
}

template <int kArity, class F>
Operation on_bits(bool wide, F function) {
  return wide ? on<uint64_t, kArity>(function) : on<uint32_t, kArity>(function);
}

template <int kArity, class F>
Operation on_integers(Type type, F function) {
  if (!type.is_signed()) return on_bits<kArity>(type.is_wide(), function);
  return type.is_wide() ? on<int64_t, kArity>(function) : on<int32_t, kArity>(function);
}

template <int kArity, class F>
Operation on_floats(Type type, F function) {
  return type.is_wide() ? on<double, kArity>(function) : on<float, kArity>(function);
}

}  // namespace simulator
