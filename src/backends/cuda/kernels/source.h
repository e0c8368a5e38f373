// The pieces that kernels' sources are written from. None of it is ever a user's text.
#pragma once

#include <string>

#include "backends/cuda/driver/nvrtc.h"
#include "core/formula.h"
#include "ir/graph.h"

namespace plait::cuda {

/// The files of device/, and those of core/ that they share with the host.
std::span<const Header> device_headers();

/// As C++ spells them.
std::string_view type_of(DType dtype);
std::string_view enumerator_of(Opcode opcode);
std::string combiner_source(Combiner combiner);

/// Whether an Elementwise or a Convert node can be a term of generated code.
bool fits_chain(const ir::Graph& graph, const ir::Node& node);
/// Defines each term as "v" and its number. The inputs must be defined so before it.
std::string terms_source(const Formula& formula);

/// The definitions of `T`, and of `kCombiner` or `kAxes` too.
std::string define_type(DType dtype);
std::string define_combining(Combiner combiner, DType dtype);
std::string define_window(int axes, DType dtype);

/// How a block's warps share a product, as `TileSums` of device/tile_product.cuh.
struct WarpGrid {
  WarpGrid(int64_t rows, int64_t columns);

  int64_t registers() const { return 4 * down * across; }
  /// The type of its sums.
  std::string source(bool is_exact = false) const;

  int64_t warps_down = 1;
  int64_t down = 0;
  int64_t across = 0;
};

/// A kernel called "map", whose `body` has one element of its operands as `at`.
std::string map_source(int operands, std::string_view body);

}  // namespace plait::cuda
