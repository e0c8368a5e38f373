// The compiled function of a `map`, a `filter` and their like.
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
  /// If given, it computes the results for an element that breaks what the trace assumed of a size
  /// known only at run time. It is told why, and is called on any thread.
  std::function<Tensors(const Tensors& arguments, const std::string& cause)> run_eagerly;
};

/// It may run on several threads at once.
using ElementFunction = std::function<Arrays(const Element&, uint64_t round, int64_t index)>;

struct CompiledMap {
  Fields results;
  bool has_effects = false;
  /// Gives the function for one pass.
  std::function<ElementFunction(const Values&)> open;
};

/// Traces the function on the fields of `stage`. `op` must be a literal.
CompiledMap compile_map(std::string_view op, Stage& stage, MapSource source);

Dataset mapped(const Dataset& input, MapSource source, int64_t parallel_calls);
/// If it `stops`, the first element that is refused ends the pass.
Dataset filtered(const Dataset& input, MapSource source, bool stops = false);
/// The function takes a state of `specs` and an element, and gives the next state and then an
/// element. If it `reduces` it gives only the state, and the last is the one element.
Dataset scanned(const Dataset& input, const Tensors& state, const std::vector<TensorSpec>& specs,
                MapSource source, bool reduces);

/// Each trace of the function of `interleave` makes a dataset, and gives an int64 number for it and
/// then that dataset's `Stage::traced`. This finds the one of a number, or else the first.
using MadeDatasets = std::function<std::pair<int64_t, Dataset>(std::optional<int64_t> number)>;
Dataset interleaved(std::string_view op, const Dataset& input, MapSource source,
                    const MadeDatasets& made, Dataset::Cycle cycle);

}  // namespace plait::data
