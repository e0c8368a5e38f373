#include "ir/work.h"

#include <algorithm>

#include "core/formula.h"

namespace plait::ir {
namespace {

/// In double, because a shape that was only asked about may hold more than 64 bits can count.
double count_of(const Layout& layout) {
  double count = 1;
  for (const int64_t size : layout.sizes) count *= static_cast<double>(size);
  return count;
}

double count_flops(Primitive primitive, const Attributes& with, std::span<const Layout> inputs,
                   const Layout& out) {
  using enum Primitive;
  if (inputs.empty()) return 0;
  if (primitive == Chain) {
    const auto computes = [](const Formula::Term& term) {
      return !term.is_copy() && info(term.opcode).takes(DType::Float32);
    };
    return count_of(out) *
           static_cast<double>(std::ranges::count_if(with.formula->terms, computes));
  }
  const Layout& data = primitive == Elementwise ? inputs.back() : inputs.front();
  if (!is_float(data.dtype)) return 0;
  const auto taps = static_cast<double>(with.window ? product(with.window->sizes) : 0);
  switch (primitive) {
    case Elementwise: return count_of(out);
    case Reduce:
    case ArgReduce:
    case ArgLargest:
    case Fold:
    case Cumulative: return count_of(data);
    case Scatter: return with.combiner == Combiner::Replace ? 0 : count_of(inputs[2]);
    case WindowMax: return count_of(out) * taps;
    case WindowRoute: return count_of(inputs[1]) * taps;
    case WindowDot: return 2 * count_of(out) * taps;
    case WindowSpread: return 2 * count_of(data) * taps;
    case WindowFilter: return 2 * count_of(inputs[1]) * taps;
    case ConvolveBack: return count_of(data) * 2 * taps * static_cast<double>(out.sizes.back());
    case Matmul:
    case PackedMatmul:
    case Convolve:
    case ConvolveFilter: {
      const int64_t depth = inputs[1].sizes[inputs[1].rank() - 2];
      const int extra = with.epilogue.input_count() - 2 + int{with.epilogue.relu};
      return count_of(out) * static_cast<double>(2 * depth + extra);
    }
    default: return 0;
  }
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

std::optional<ProductSizes> product_sizes(const Graph& graph, const Node& node) {
  using enum Primitive;
  if (node.primitive != Matmul && node.primitive != PackedMatmul && !convolves(node.primitive)) {
    return std::nullopt;
  }
  const Shape& a = graph.type(node.inputs[0]).shape;
  const Shape& b = graph.type(node.inputs[1]).shape;
  const Shape& out = graph.type(node.outputs[0]).shape;
  if (node.primitive == ConvolveBack) {
    return {{1, a[0], a[1], product(node.attributes.window->sizes) * out.back()}};
  }
  // Packed or not, the right operand has the depth as its last axis but one.
  return {{product(Shape(out.begin(), out.end() - 2)), out[out.size() - 2], b[b.size() - 2],
           out.back()}};
}

double distinct_bytes(Layout layout) {
  for (int axis = 0; axis < layout.strides.size(); ++axis) {
    if (layout.strides[axis] == 0) layout.sizes[axis] = std::min<int64_t>(layout.sizes[axis], 1);
  }
  return count_of(layout) * static_cast<double>(size_of(layout.dtype));
}

Work work_of(Primitive primitive, const Attributes& attributes, std::span<const Layout> inputs,
             std::span<const Layout> outputs) {
  if (is_view(primitive) || primitive == Primitive::Constant) return {};
  Work work{count_flops(primitive, attributes, inputs, outputs[0])};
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
  return count_flops(node.primitive, node.attributes, inputs, layout_of(node.outputs[0]));
}

}  // namespace plait::ir
