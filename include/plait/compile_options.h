// What the compiler may do to a traced function.
#pragma once

#include <cstdint>

namespace plait {

/// A switch for each pass of the compiler. Results are the same, up to rounding, with any off.
struct CompileOptions {
  bool simplify = true;
  bool restrict_updates = true;
  bool tile = true;
  bool fuse_epilogues = true;
  bool pack_weights = true;
  /// If off, every value has memory of its own, and variables are updated by a final copy.
  bool plan_memory = true;
  /// The length of every tile; 0 leaves it to the runtime.
  int64_t tile_rows = 0;
  bool fuse_chains = true;
};

}  // namespace plait
