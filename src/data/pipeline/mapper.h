// The compiled function of a `map` or a `filter`.
#pragma once

#include "data/pipeline/stage.h"
#include "trace/trace_cache.h"

namespace plait::data {

/// The function takes a uint64 scalar that differs for each element of each pass, then the element.
struct MapSource {
  struct Prepared {
    TraceCache::Call call;
    /// Whether the trace needs nothing from its host on later calls.
    bool stands_alone = true;
    /// Whether it makes random numbers from its first argument.
    bool draws = false;
  };

  /// Finds or makes a trace that is right for the arguments. It is called on any thread.
  std::function<Prepared(const Tensors& arguments)> prepare;
  /// Whether a traced function that makes the map should see the same draws on each call.
  bool is_seeded = false;
};

/// The options for the cache of the function's traces.
FunctionOptions options_for_map(const Dataset& input, std::string name);

Dataset mapped(const Dataset& input, MapSource source, int64_t parallel_calls);
Dataset filtered(const Dataset& input, MapSource source);

}  // namespace plait::data
