// The matrices that a product can read, some of which exist only as a way to index an image. The
// source defines `T`, `kAxes`, `LeftElement` and `RightElement`.
//
// A reader gives `at(line(i), depth(k))`. A thread keeps its lines for a whole tile, so what is
// costly to find of them is found once.
#pragma once

#include "backends/cuda/device/tensor_cores.cuh"
#include "backends/cuda/device/window_places.cuh"

namespace plait::cuda {

/// Tensor cores take halves as they are, if both sides have the same kind.
constexpr bool kMultipliesHalves =
    kHasTensorCores && kIsHalf<LeftElement> && std::is_same_v<LeftElement, RightElement>;
using Operand = std::conditional_t<kMultipliesHalves, LeftElement, T>;

/// Stored as `Element`, which may be narrower than `T`.
template <class Element>
struct MatrixOf {
  const ProductArguments& with;
  const Factor& factor;
  const std::byte* data;

  const std::byte* line(int64_t i) const { return data + i * factor.line_stride; }
  int64_t depth(int64_t k) const { return k * factor.depth_stride; }
  Operand at(const std::byte* line, int64_t depth) const {
    return convert<Operand>(read<Element>(line + depth));
  }
};

struct Matrix : MatrixOf<LeftElement> {};

/// Positions by taps and channels.
struct Patches {
  const ProductArguments& with;
  const Factor& factor;
  const std::byte* data;

  Place line(int64_t position) const { return corner_of(with.window, position); }
  Place depth(int64_t tap) const {
    const int64_t channel = peel(tap, with.window.channels);
    return reach_of(with.window, tap, channel);
  }
  T at(const Place& corner, const Place& reach) const {
    const int64_t element = covered(with.window, corner, reach);
    return element < 0 ? T{0} : read<T>(data, element);
  }
};

struct TransposedPatches : Patches {
  Place line(int64_t tap) const { return Patches::depth(tap); }
  Place depth(int64_t position) const { return Patches::line(position); }
  T at(const Place& reach, const Place& corner) const { return Patches::at(corner, reach); }
};

/// Pixels by taps and filters: the values, of positions by filters, that each pixel took part in.
struct CoveringValues {
  const ProductArguments& with;
  const Factor& factor;
  const std::byte* data;
  int64_t filters = with.depth / with.window.taps;

  Place line(int64_t pixel) const { return point_of(with.window, pixel); }
  Place depth(int64_t tap) const {
    const int64_t filter = peel(tap, filters);
    return reach_of(with.window, tap, filter);
  }
  T at(const Place& point, const Place& reach) const {
    const int64_t position = covering(with.window, point, reach);
    return position < 0 ? T{0} : read<T>(data, position * filters + reach.index);
  }
};

}  // namespace plait::cuda
