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
  /// The length of every tile and band; 0 leaves it to the runtime.
  int64_t tile_rows = 0;
  bool fuse_chains = true;
  /// Whether what depends only on unchanged variables is kept from one call to the next.
  bool cache_derived = true;
  /// Whether neighbouring convolutions and pools run together, on a few lines of an image at a
  /// time.
  bool fuse_bands = true;
  /// Whether 3 by 3 convolutions with frozen filters may use Winograd's method, whose errors are
  /// some ten times larger. `PLAIT_WINOGRAD=0` turns it off for a whole process.
  bool winograd = true;
  /// Whether a GPU runs independent small nodes in one launch.
  bool share_launches = true;
  /// Whether a GPU replays the launches of a call whose sizes recur, as a CUDA graph.
  bool capture_graphs = true;
  /// Whether a call on a GPU that can fail waits for all of its work, and not only for what comes
  /// before its updates. That keeps it one graph, and suits a caller who reads a result at once.
  bool waits_at_end = false;
};

}  // namespace plait
