#include "trace/fused.h"

#include <algorithm>

#include "compile/compile.h"
#include "core/sizes/size_scope.h"
#include "runtime/executable.h"
#include "trace/journal.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"
#include "trace/trace_cache.h"

namespace plait {

Tensor make_fused(const Shape& shape, const std::function<Tensor(const Shape&)>& make) {
  // Compiling takes as long as ops on about this many elements do.
  constexpr int64_t kLeastElements = int64_t{1} << 18;
  const auto is_positive = [](const Dim& size) { return size.constant().value_or(0) > 0; };
  // A recording should count these ops as it counts any others.
  if (TraceCache::must_inline() || (runtime::Recorder::is_on() && !Journal::is_initializing()) ||
      !std::all_of(shape.begin(), shape.end(), is_positive) ||
      !proven(product(shape) >= kLeastElements) || proven(shape[0] == 1)) {
    return make(shape);
  }
  SizeScope sizes;
  Shape symbolic = shape;
  symbolic[0] = sizes.add_symbol("rows", *shape[0].constant());
  ir::Graph graph;
  Device device{};
  bool is_stateful = false;
  {
    Trace trace;
    const ContextScope scope(&trace);
    const ir::Value result = trace.value_of(make(symbolic));
    graph = std::move(trace.graph());
    graph.outputs = {result};
    is_stateful =
        std::ranges::any_of(trace.captured(), [](const Tensor& x) { return x.data().is_stateful; });
    device = trace.placement.device();
  }
  sizes.seal();
  graph = map_sizes(std::move(graph), [&](const Dim& size) { return sizes.resolve(size); });
  const runtime::Executable executable(
      compile::compile(std::move(graph), device, {.cache_derived = false}), device);
  Tensor result(executable.run(sizes.seen(), {}, {})[0]);
  if (scoped_device()) commit(result);
  if (is_stateful) mark_as_stateful(result);
  return result;
}

}  // namespace plait
