// `vmap` traces its function on one example, and runs that graph on all of them.
#include "core/sizes/size_scope.h"
#include "ir/rules/rules.h"
#include "ops/support.h"
#include "plait/control_flow.h"
#include "plait/transforms.h"
#include "trace/conversion.h"
#include "trace/subtrace.h"
#include "trace/tensor_data.h"
#include "transforms/batching.h"

namespace plait {
namespace {

Dim count_examples(const Tensors& arguments) {
  if (arguments.empty()) fail("vmap: needs a tensor to map over.");
  for (const Tensor& x : arguments) {
    if (x.rank() == 0) fail("vmap: the scalar {} has no axis to map over.", type_of(x));
    if (!decide(x.shape()[0] == arguments[0].shape()[0])) {
      fail("vmap: the mapped axes must have one size, but have {} and {}.", arguments[0].shape()[0],
           x.shape()[0]);
    }
  }
  return arguments[0].shape()[0];
}

}  // namespace

Tensors vmap(const TensorFunction& function, const Tensors& arguments) {
  const Dim size = count_examples(arguments);
  const bool is_eager = context().trace == nullptr;
  std::optional<SizeScope> own_sizes;
  if (is_eager) own_sizes.emplace();
  Subtrace body(Subtrace::kAnywhere);
  Tensors inputs;
  for (const Tensor& x : arguments) {
    inputs.push_back(body.add_parameter({x.dtype(), ops::tail(x.shape(), 1)}, is_weak(x)));
  }
  Tensors results = body.run([&] { return function(inputs); });

  // Assignments and effects have an order, so each example must see those of the one before.
  if (!body.assigned().empty()) {
    if (!is_eager) return bind_scan(size, false, {}, arguments, body, {}, results);
    own_sizes.reset();
    const auto step = [&](const Tensors& /*state*/, const Tensors& example) {
      return ScanResult{{}, function(example)};
    };
    return scan(step, {}, arguments).rows;
  }

  for (const Tensor& result : results) body.value_of(result);
  batching::Values values = batching::marked(arguments, true);
  for (const Tensor& x : body.captured()) {
    inputs.push_back(x);
    values.push_back({x, false});
  }
  const auto graph = body.finish(inputs, results);
  own_sizes.reset();
  const batching::Batcher batcher(size);
  values = batcher.run(*graph, values);
  for (size_t i = 0; i < results.size(); ++i) {
    const bool stays_weak = is_weak(results[i]) && !is_literal(results[i]);
    results[i] = convert(batcher.with_axis(values[i]), results[i].dtype(), stays_weak);
  }
  return results;
}

}  // namespace plait
