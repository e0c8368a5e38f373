// How long a loop's tiles are and how many workers share them. It depends on sizes and on the
// machine, never on a timing, so the same call always gives the same bits.
#pragma once

#include "core/arithmetic.h"
#include "core/sizes/polynomial.h"
#include "runtime/program.h"

namespace plait::cpu {

/// What a loop's body needs for each row of the tiled axis, and for each worker.
struct LoopCost {
  double bytes_per_row = 0;
  double nanoseconds_per_row = 0;
  /// The fewest matrix rows that a product gets from one row of the loop; 0 without products.
  int64_t product_rows = 0;
  /// The totals that each worker clears, and that are combined after the loop.
  double total_bytes = 0;
  /// What a tile costs however short it is: loading the weights.
  double nanoseconds_per_tile = 0;
  double weight_bytes = 0;
  bool is_one_product = false;
};

/// Roughly how long one core takes to run `graph`.
double estimate_nanoseconds(const ir::Graph& graph, const Bindings& sizes);
/// The bytes of the packed matrices that its products read.
int64_t packed_weight_bytes(const ir::Graph& graph, const Bindings& sizes);

LoopCost estimate_cost(const ir::Tiling& tiling, const runtime::Program& body, Bindings sizes);

struct Schedule {
  int64_t rows = 1;
  int parts = 1;
};

/// The rows of [0, extent) that one worker takes. Only its last tile can be short.
Range rows_of_part(int64_t extent, const Schedule& schedule, int part);

Schedule choose_schedule(int64_t extent, const LoopCost& cost, int workers, int64_t cache_bytes);

}  // namespace plait::cpu
