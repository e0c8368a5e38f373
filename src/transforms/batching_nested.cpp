// Batching rules of the nodes that hold a graph or a callee. They are written with the public
// branches and loops, which are plain statements outside a trace.
#include <algorithm>

#include "core/sizes/polynomial.h"
#include "ir/rules/product.h"
#include "ops/call.h"
#include "ops/nn/convolution.h"
#include "ops/support.h"
#include "plait/autodiff.h"
#include "plait/control_flow.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"
#include "plait/transforms.h"
#include "trace/conversion.h"
#include "trace/subtrace.h"
#include "transforms/batching.h"

namespace plait::batching {
namespace {

/// The graph's outputs without tensors, each marked if it may depend on a marked input.
Values marks_of_outputs(const ir::Graph& graph, std::span<const Batched> inputs) {
  std::vector<bool> marks(graph.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) marks[graph.inputs[i]] = inputs[i].has_axis;
  for (const ir::Node& node : graph.nodes) {
    const bool any = std::ranges::any_of(node.inputs, [&](ir::Value x) { return marks[x]; });
    for (const ir::Value output : node.outputs) marks[output] = any;
  }
  Values outputs;
  for (const ir::Value output : graph.outputs) outputs.push_back({{}, marks[output]});
  return outputs;
}

/// Marks the loop's state that differs between examples in any iteration. Gives the body's marks.
Values mark_state(const ir::Graph& body, std::span<Batched> inputs, int state) {
  while (true) {
    Values outputs = marks_of_outputs(body, inputs);
    bool has_changed = false;
    for (int i = 0; i < state; ++i) {
      has_changed |= outputs[i].has_axis && !inputs[i].has_axis;
      outputs[i].has_axis = inputs[i].has_axis |= outputs[i].has_axis;
    }
    if (!has_changed) return outputs;
  }
}

/// `values` with other tensors in the first places.
Values holding(Values values, const Tensors& tensors) {
  for (size_t i = 0; i < std::min(values.size(), tensors.size()); ++i) {
    values[i].tensor = tensors[i];
  }
  return values;
}

/// Each example from `a` if it is `chosen`, and else from `b`.
Tensor choose_examples(const Tensor& chosen, const Tensor& a, const Tensor& b) {
  const Shape along = ops::joined(chosen.shape(), Shape(a.rank() - 1, 1));
  return where(reshape(chosen, along), convert(a, a.dtype()), convert(b, b.dtype()));
}

/// An example that is not `chosen` must not raise, loop for ever or put a NaN into a gradient. So
/// it takes the inputs of the first that is, of which there must be one.
Values only_for(const Tensor& chosen, Values inputs) {
  const Tensor first = sum(astype(cumsum(astype(chosen, DType::Int64), 0) == 0, DType::Int64));
  for (Batched& x : inputs) {
    if (!x.has_axis) continue;
    x.tensor = choose_examples(chosen, x.tensor, stop_gradient(take(x.tensor, first, 0)));
  }
  return inputs;
}

/// The gradient rule of an identity whose inputs all have a batch axis, from that of one example.
ops::GradientRule for_each_example(ops::GradientRule rule) {
  return [rule = std::move(rule)](const TapeEntry& call, const std::vector<bool>& wanted,
                                  const Tensors& given) {
    Tensors arguments = call.inputs;
    for (size_t i = 0; i < given.size(); ++i) {
      arguments.push_back(given[i].has_value() ? given[i] : zeros_like(call.outputs[i]));
    }
    std::vector<size_t> found;
    const auto of_one = [&](const Tensors& all) {
      const auto split = all.end() - std::ssize(given);
      const TapeEntry entry{call.primitive,
                            call.attributes,
                            {all.begin(), split},
                            {all.begin(), all.begin() + std::ssize(given)}};
      const Tensors gradients = rule(entry, wanted, {split, all.end()});
      Tensors results;
      found.clear();
      for (size_t i = 0; i < gradients.size(); ++i) {
        if (!wanted[i] || !gradients[i].has_value()) continue;
        found.push_back(i);
        results.push_back(gradients[i]);
      }
      return results;
    };
    const Tensors results = vmap(of_one, arguments);
    Tensors gradients(call.inputs.size());
    for (size_t i = 0; i < found.size(); ++i) gradients[found[i]] = results[i];
    return gradients;
  };
}

}  // namespace

Values Batcher::cond(const ir::Node& node, const Values& in) const {
  const auto& graphs = node.attributes.graphs;
  const Values operands(in.begin() + 1, in.end());
  if (!in[0].has_axis) {
    Values marks = marks_of_outputs(*graphs[0], operands);
    const Values others = marks_of_outputs(*graphs[1], operands);
    for (size_t i = 0; i < marks.size(); ++i) marks[i].has_axis |= others[i].has_axis;
    const auto branch = [&](int which) {
      return [&, which] { return with_axes_of(run(*graphs[which], operands), marks); };
    };
    return holding(marks, plait::cond(in[0].tensor, branch(0), branch(1)));
  }
  const auto taken_by = [&](const Tensor& chosen, const ir::Graph& branch) {
    const auto unused = [&] {
      Tensors blanks;
      for (const ir::Value output : branch.outputs) {
        const ir::Type& type = branch.type(output);
        blanks.push_back(zeros(ops::joined({size_}, type.shape), type.dtype));
      }
      return blanks;
    };
    return plait::cond(
        any(chosen), [&] { return with_axis(run(branch, only_for(chosen, operands))); }, unused);
  };
  const Tensor& chosen = in[0].tensor;
  Tensors results = taken_by(chosen, *graphs[0]);
  const Tensors others = taken_by(~chosen, *graphs[1]);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = choose_examples(chosen, results[i], others[i]);
  }
  return marked(results, true);
}

Values Batcher::while_loop(const ir::Node& node, const Values& in) const {
  const ir::Graph& body = *node.attributes.graphs[0];
  const int count = node.attributes.loop.state;
  Values inputs(in.begin(), in.end() - 1);
  Values marks = mark_state(body, inputs, count);
  // Then each example stops in its own time, and keeps its state while the others go on.
  const bool diverges = marks.back().has_axis || in.back().has_axis;
  if (diverges) {
    for (Batched& x : marks) x.has_axis = true;
    for (Batched& x : std::span(inputs).first(count)) x.has_axis = true;
  }
  // The state is followed by whether to go on, and by the number of iterations.
  Tensors state = with_axes_of(in, std::span(marks).first(count));
  state.push_back(diverges ? with_axis(in.back()) : in.back().tensor);
  state.push_back(zeros(state.back().shape(), DType::Int64));
  const auto step = [&](const Tensors& now) {
    const Tensor& goes_on = now[count];
    const Values given = holding(inputs, {now.begin(), now.begin() + count});
    Tensors next = with_axes_of(run(body, diverges ? only_for(goes_on, given) : given), marks);
    for (size_t i = 0; diverges && i < next.size(); ++i) {
      next[i] = choose_examples(goes_on, next[i], now[i]);
    }
    next.push_back(now.back() + astype(goes_on, DType::Int64));
    return next;
  };
  state = plait::while_loop([&](const Tensors& now) { return any(now[count]); }, step, state);
  state.erase(state.begin() + count);
  return holding(marks, state);
}

Values Batcher::scan(const ir::Node& node, const Values& in) const {
  const ir::Graph& body = *node.attributes.graphs[0];
  const ir::Loop& loop = node.attributes.loop;
  Values inputs = in;
  const Values marks = mark_state(body, inputs, loop.state);
  Tensors sequences;
  for (const Batched& x : std::span(in).subspan(loop.state, loop.sequences)) {
    sequences.push_back(x.has_axis ? swapaxes(x.tensor, 0, 1) : x.tensor);
  }
  const auto step = [&](Tensors now, const Tensors& rows) {
    now.insert(now.end(), rows.begin(), rows.end());
    const Tensors all = with_axes_of(run(body, holding(inputs, now)), marks);
    const auto split = all.begin() + loop.state;
    return ScanResult{{all.begin(), split}, {split, all.end()}};
  };
  auto [results, rows] = plait::scan(step, with_axes_of(in, std::span(marks).first(loop.state)),
                                     sequences, node.attributes.starts[0], loop.reverse);
  for (const Tensor& x : rows) {
    results.push_back(marks[results.size()].has_axis ? swapaxes(x, 0, 1) : x);
  }
  return holding(marks, results);
}

Values Batcher::with_size(const ir::Graph& graph, const ir::Node& node, const Values& in) const {
  if (in.back().has_axis) return one_by_one(graph, node, in);
  const ir::Graph& body = *node.attributes.graphs[0];
  const Dim& symbol = node.attributes.starts[0];
  const Values operands(in.begin(), in.end() - 1);
  if (context().trace == nullptr) {
    const auto value_of = [&](SymbolId id) {
      return id == as_symbol(symbol) ? std::optional<Dim>(in.back().tensor.item<int64_t>())
                                     : std::nullopt;
    };
    return run(map_sizes(body, [&](const Dim& size) { return substitute(size, value_of); }),
               operands);
  }
  Subtrace trace;
  const Values results = trace.run([&] { return run(body, operands); });
  return holding(results, bind_with_size(in.back().tensor, symbol, trace, tensors_of(results)));
}

Values Batcher::composite(const ir::Graph& graph, const ir::Node& node, const Values& in) const {
  const ir::Attributes& with = node.attributes;
  const bool is_forward = with.name == ir::kConvolution;
  if ((!is_forward && with.name != ir::kConvolutionImage) || !in[0].has_axis || in[1].has_axis) {
    return run(*with.graphs[0], in);
  }
  // With one filter for all, the examples are more images, and the convolution stays whole.
  const Shape& out = graph.type(node.outputs[0]).shape;
  const Shape images = ops::joined({size_ * out[0]}, ops::tail(out, 1));
  const Tensor all = is_forward
                         ? ops::convolve(merged(in[0]), in[1].tensor, with)
                         : ops::convolve_for_image(merged(in[0]), in[1].tensor, images, with);
  return {{unmerged(all, out), true}};
}

Values Batcher::call(const ir::Graph& graph, const ir::Node& node, const Values& in) const {
  const ir::Callee& callee = *node.attributes.callee;
  if (callee.is_identity) {
    return marked(ops::call_for_gradient(node.outputs.size(), with_axis(in),
                                         for_each_example(callee.gradient)),
                  true);
  }
  if (callee.mapped_axes == 0) return one_by_one(graph, node, in);
  Tensors operands;
  for (const Batched& x : in) operands.push_back(merged(x));
  Tensors results = bind_all(node.primitive, operands, node.attributes);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = unmerged(results[i], graph.type(node.outputs[i]).shape);
  }
  return marked(results, true);
}

Values Batcher::one_by_one(const ir::Graph& graph, const ir::Node& node, const Values& in) const {
  Tensors sequences;
  for (const Batched& x : in) {
    if (x.has_axis) sequences.push_back(x.tensor);
  }
  const auto step = [&](const Tensors& /*state*/, const Tensors& rows) {
    Values example = in;
    auto row = rows.begin();
    for (Batched& x : example) {
      if (x.has_axis) x = {*row++, false};
    }
    return ScanResult{{}, tensors_of(run_node(graph, node, example))};
  };
  return marked(plait::scan(step, {}, sequences).rows, true);
}

}  // namespace plait::batching
