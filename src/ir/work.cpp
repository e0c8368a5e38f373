#include "ir/work.h"

#include <algorithm>

#include "core/strides.h"
#include "ir/rules/product.h"

namespace plait::ir {
namespace {

double count_of(const Layout& layout) {
  double count = 1;
  for (const int64_t size : layout.sizes) count *= static_cast<double>(size);
  return count;
}

/// By value, whether a node reads it other than as the table of a gather.
std::vector<bool> find_read_whole(const Graph& graph) {
  std::vector<bool> read(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (size_t i = node.primitive == Primitive::Gather ? 1 : 0; i < node.inputs.size(); ++i) {
      read[node.inputs[i]] = true;
    }
  }
  return read;
}

}  // namespace

double count_floats(const Layout& layout) { return is_float(layout.dtype) ? count_of(layout) : 0; }

std::optional<ProductSizes> product_sizes(const Graph& graph, const Node& node) {
  const NativeOp* native = node.attributes.native;
  const auto rule = node.primitive == Primitive::Matmul ? sizes_of_product
                    : native != nullptr                 ? native->product_sizes
                                                        : nullptr;
  if (rule == nullptr) return std::nullopt;
  const std::array operands = {&graph.type(node.inputs[0]), &graph.type(node.inputs[1])};
  return rule(InputTypes(operands), graph.type(node.outputs[0]), node.attributes);
}

double distinct_bytes(const Layout& layout) {
  return count_of(without_repeats(layout)) * static_cast<double>(size_of(layout.dtype));
}

Work work_of(Primitive primitive, const Attributes& attributes, std::span<const Layout> inputs,
             std::span<const Layout> outputs) {
  if (is_view(primitive) || primitive == Primitive::Constant) return {};
  Work work{rules_of(primitive).count_flops(inputs, outputs[0], attributes)};
  // A table that is written where it lies is touched only in the rows that change.
  if (primitive == Primitive::Scatter && attributes.combiner == Combiner::Replace) {
    return {work.flops, distinct_bytes(inputs[1]) + 2 * distinct_bytes(inputs[2])};
  }
  if (primitive == Primitive::Gather) work.bytes = work.gathered = distinct_bytes(outputs[0]);
  const Graph* body = attributes.tiling ? attributes.graphs[0].get() : nullptr;
  const std::vector<bool> read = body != nullptr ? find_read_whole(*body) : std::vector<bool>();
  for (size_t i = primitive == Primitive::Gather ? 1 : 0; i < inputs.size(); ++i) {
    if (body != nullptr && !read[body->inputs[i + 1]]) continue;
    work.bytes += distinct_bytes(inputs[i]);
  }
  for (const Layout& output : outputs) work.bytes += distinct_bytes(output);
  return work;
}

double flops_of(const Graph& graph, const Node& node, const Bindings& sizes) {
  double flops = 0;
  for (const auto& nested : node.attributes.graphs) {
    for (const Node& inner : nested->nodes) flops += flops_of(*nested, inner, sizes);
  }
  if (!node.attributes.graphs.empty()) return flops;
  const auto layout_of = [&](Value value) {
    return Layout{graph.type(value).dtype, sizes(graph.type(value).shape)};
  };
  std::vector<Layout> inputs(node.inputs.size());
  std::transform(node.inputs.begin(), node.inputs.end(), inputs.begin(), layout_of);
  return rules_of(node.primitive).count_flops(inputs, layout_of(node.outputs[0]), node.attributes);
}

}  // namespace plait::ir
