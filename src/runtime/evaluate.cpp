#include "runtime/evaluate.h"

#include "core/allocator.h"
#include "core/host.h"
#include "plait/system.h"
#include "runtime/operation.h"

namespace plait::runtime {

using ir::Primitive;

Array evaluate(Primitive primitive, const ir::Attributes& attributes, const Bindings& sizes,
               std::span<const Array* const> inputs, const ir::Type& out) {
  if (primitive == Primitive::Constant) return *attributes.constant;
  if (ir::is_view(primitive)) {
    const Array& in = *inputs[0];
    if (const auto view = view_of(primitive, attributes, sizes, in.layout())) {
      return in.view(view->layout, view->offset);
    }
    return copy_as(in, in.dtype()).view(Layout::contiguous(in.dtype(), sizes(out.shape)));
  }
  Array result = Array::empty(out.dtype, sizes(out.shape));
  std::vector<Layout> layouts;
  std::vector<std::byte*> operands;
  layouts.reserve(inputs.size());
  operands.reserve(inputs.size() + 1);
  for (const Array* input : inputs) {
    layouts.push_back(input->layout());
    operands.push_back(input->data());
    if (input->dtype() == DType::String) result.retain(*input);
  }
  operands.push_back(result.data());
  const cpu::Kernel kernel =
      prepare_kernel(primitive, attributes, sizes, layouts, result.layout(), thread_count());
  const Block scratch = kernel.scratch_bytes > 0 ? Block(kernel.scratch_bytes) : Block();
  kernel.run(operands.data(), scratch.data());
  return result;
}

std::vector<Array> interpret(const ir::Graph& graph, const Bindings& sizes,
                             std::span<const Array> inputs) {
  std::vector<Array> arrays(graph.values.size());
  std::vector<int> uses = graph.count_uses();
  for (size_t i = 0; i < inputs.size(); ++i) arrays[graph.inputs[i]] = inputs[i];
  for (const ir::Node& node : graph.nodes) {
    if (node.primitive == Primitive::Cond) {
      std::vector<Array> captured;
      for (size_t i = 1; i < node.inputs.size(); ++i) captured.push_back(arrays[node.inputs[i]]);
      const bool taken = *arrays[node.inputs[0]].data() != std::byte{0};
      std::vector<Array> results =
          interpret(*node.attributes.graphs[taken ? 0 : 1], sizes, captured);
      for (size_t i = 0; i < results.size(); ++i) arrays[node.outputs[i]] = std::move(results[i]);
    } else {
      std::vector<const Array*> operands;
      for (const ir::Value input : node.inputs) operands.push_back(&arrays[input]);
      Array& result = arrays[node.outputs[0]];
      result =
          evaluate(node.primitive, node.attributes, sizes, operands, graph.type(node.outputs[0]));
      poll_interrupt();
    }
    for (const ir::Value input : node.inputs) {
      if (--uses[input] == 0) arrays[input] = {};
    }
  }
  std::vector<Array> outputs;
  outputs.reserve(graph.outputs.size());
  for (const ir::Value output : graph.outputs) outputs.push_back(arrays[output]);
  return outputs;
}

Array copy_as(const Array& array, DType dtype) {
  return evaluate(Primitive::Convert, {}, {}, std::array{&array}, {dtype, to_shape(array.sizes())});
}

Array contiguous(const Array& array) {
  return array.layout().is_contiguous() ? array : copy_as(array, array.dtype());
}

}  // namespace plait::runtime
