// The loops that serve every opcode, dtype and stride that has no vector loop.
#include <algorithm>
#include <utility>

#include "backends/cpu/simd/plain_loops.h"

namespace plait::cpu {
namespace {

template <Opcode op, class T>
void elementwise_loop(const MapArgs& args) {
  if constexpr (info(op).arity == 1) {
    plain_unary<T, T, checked<op, T>>(args);
  } else if constexpr (info(op).arity == 2) {
    plain_binary<op, T>(args);
  } else {
    const auto at = [&](int input, int64_t i) { return args.repeats[input] ? 0 : i; };
    for (int64_t row = 0; row < args.rows; ++row) {
      for (int64_t i = 0; i < args.columns; ++i) {
        const int chosen = args.input<uint8_t>(0, row)[at(0, i)] != 0 ? 1 : 2;
        args.output<T>(row)[i] = args.input<T>(chosen, row)[at(chosen, i)];
      }
    }
  }
}

template <Opcode op, class T>
constexpr MapLoop loop_or_null() {
  if constexpr (info(op).takes(dtype_of<T>())) return elementwise_loop<op, T>;
  return nullptr;
}

template <class T, size_t... op>
MapLoop find_loop(Opcode opcode, std::index_sequence<op...> /*all*/) {
  static constexpr MapLoop kLoops[] = {loop_or_null<static_cast<Opcode>(op), T>()...};
  return kLoops[index_of(opcode)];
}

template <class From, class To>
void convert_loop(const MapArgs& args) {
  plain_unary<From, To, convert<To, From>>(args);
}

template <Combiner combiner, class T>
void reduce_loop(const ReduceArgs& args) {
  using Total = std::conditional_t<std::is_same_v<T, float>, double, T>;
  const auto* in = reinterpret_cast<const T*>(args.in);
  auto* out = reinterpret_cast<T*>(args.out);
  // A reduced axis goes innermost, so that its total stays wide and in a register.
  ReduceArgs walk = args;
  if (walk.out_column != 0 && walk.out_row == 0) {
    std::swap(walk.rows, walk.columns);
    std::swap(walk.in_row, walk.in_column);
    std::swap(walk.out_row, walk.out_column);
  }
  const int64_t run = walk.out_column == 0 ? walk.columns : 1;
  Total total{};
  for (int64_t row = 0; row < walk.rows; ++row) {
    for (int64_t first = 0; first < walk.columns; first += run) {
      T& result = out[row * walk.out_row + first * walk.out_column];
      // Rows that share one result share the wide total too.
      if (row == 0 || walk.out_row != 0 || walk.out_column != 0) total = result;
      for (int64_t i = first; i < first + run; ++i) {
        total =
            apply<opcode_of(combiner), Total>(total, in[row * walk.in_row + i * walk.in_column]);
      }
      result = static_cast<T>(total);
    }
  }
}

}  // namespace

MapLoop portable_elementwise(Opcode opcode, DType dtype) {
  return dispatch_arithmetic(dtype, [&]<class T>() {
    return find_loop<T>(opcode, std::make_index_sequence<kOpcodeCount>());
  });
}

MapLoop portable_convert(DType from, DType to) {
  if (from == to) {
    return dispatch_width(from, []<class T>() -> MapLoop { return convert_loop<T, T>; });
  }
  return dispatch_numeric(from, [&]<class From>() {
    return dispatch_numeric(to, []<class To>() -> MapLoop { return convert_loop<From, To>; });
  });
}

ReduceLoop portable_reduce(Combiner combiner, DType dtype) {
  return dispatch_combiner(
      combiner, dtype, []<Combiner kind, class T>() -> ReduceLoop { return reduce_loop<kind, T>; });
}

}  // namespace plait::cpu
