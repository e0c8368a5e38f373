// Gradients of the nodes that hold graphs. Each but a convolution runs its graph again under a
// tape.
#include <algorithm>

#include "ir/rules/product.h"
#include "ir/walk.h"
#include "ops/nn/convolution.h"
#include "plait/autodiff.h"
#include "plait/control_flow.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "trace/bind.h"
#include "trace/subtrace.h"
#include "transforms/gradients.h"

namespace plait::ops {
namespace {

using ir::Primitive;
using Mask = std::vector<bool>;

template <class T>
std::vector<T> part(const std::vector<T>& all, size_t first, size_t count) {
  const auto start = all.begin() + static_cast<int64_t>(first);
  return {start, start + static_cast<int64_t>(count)};
}

Mask has_values(const Tensors& tensors) {
  Mask mask;
  for (const Tensor& x : tensors) mask.push_back(x.has_value());
  return mask;
}

Tensors chosen(const Tensors& all, const Mask& mask) {
  Tensors some;
  for (size_t i = 0; i < mask.size(); ++i) {
    if (mask[i]) some.push_back(all[i]);
  }
  return some;
}

/// The inverse of `chosen`.
Tensors spread(const Tensors& some, const Mask& mask) {
  Tensors all(mask.size());
  for (size_t i = 0, next = 0; i < mask.size(); ++i) {
    if (mask[i]) all[i] = some[next++];
  }
  return all;
}

Tensor convolution_gradient(const TapeEntry& entry, size_t index, const Tensor& g) {
  const ir::Attributes& where = entry.attributes;
  const Tensors& in = entry.inputs;
  if (where.name == ir::kConvolution) {
    return index == 0 ? convolve_for_image(g, in[1], in[0].shape(), where)
                      : convolve_for_filter(in[0], g, where);
  }
  if (where.name == ir::kConvolutionFilter) {
    return index == 0 ? convolve_for_image(in[1], g, in[0].shape(), where)
                      : convolve(in[0], g, where);
  }
  return index == 0 ? convolve(g, in[1], where) : convolve_for_filter(g, in[0], where);
}

/// One node gives those of the query, the key and the value, of which no more may be wanted.
Tensors attention_gradients(const TapeEntry& entry, const Mask& wanted, const Tensor& gradient) {
  const ir::Attributes& with = entry.attributes;
  Tensors operands = part(entry.inputs, 0, with.attention.operands());
  operands.push_back(gradient);
  Mask three(wanted.size());
  std::fill_n(three.begin(), 3, true);
  const Tensors all =
      composite({.attention = with.attention, .name = ir::kAttentionGradients}, operands,
                [&] { return pull_back(*with.graphs[0], entry.inputs, three, {gradient}); });
  return chosen(all, part(wanted, 0, 3));
}

Tensors composite_gradients(const TapeEntry& entry, const Mask& wanted, const Tensors& gradients) {
  if (entry.attributes.name == ir::kAttention &&
      std::find(wanted.begin() + 3, wanted.end(), true) == wanted.end()) {
    return attention_gradients(entry, wanted, gradients[0]);
  }
  if (!entry.attributes.window) {
    return composite({.name = "gradient"}, {}, [&] {
      return pull_back(*entry.attributes.graphs[0], entry.inputs, wanted, gradients);
    });
  }
  Tensors results;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i]) results.push_back(convolution_gradient(entry, i, gradients[0]));
  }
  return results;
}

/// A replayed callback looks up what the first run gave, and so must come after it. The effect
/// token is among the node's bool inputs, and its newest value changes none of them.
TapeEntry after_its_effects(TapeEntry entry) {
  const Tensor token = context().trace->effect_token();
  for (Tensor& x : entry.inputs) {
    if (x.dtype() == DType::Bool && x.rank() == 0) x = x | token;
  }
  return entry;
}

bool holds_callback(const TapeEntry& entry) {
  return std::ranges::any_of(entry.attributes.graphs, [](const auto& graph) {
    return ir::any_node(*graph, [](const ir::Graph& /*owner*/, const ir::Node& node) {
      return node.attributes.callee && node.attributes.callee->replayed;
    });
  });
}

Tensors wanted_gradients(const TapeEntry& entry, const Mask& wanted, const Tensors& gradients) {
  const auto& graphs = entry.attributes.graphs;
  const size_t count = entry.inputs.size() - 1;
  const auto through = [&](int graph, size_t first) {
    return pull_back(*graphs[graph], part(entry.inputs, first, count), part(wanted, first, count),
                     gradients);
  };
  switch (entry.primitive) {
    case Primitive::Cond:
      return cond(
          entry.inputs[0], [&] { return through(0, 1); }, [&] { return through(1, 1); });
    case Primitive::Composite: return composite_gradients(entry, wanted, gradients);
    case Primitive::Scan:
      return loop_gradients(entry, entry.attributes.starts[0], wanted, gradients);
    case Primitive::While:
      return with_size(entry.outputs.back(), [&](const Dim& iterations) {
        return loop_gradients(entry, iterations, wanted, gradients);
      });
    default: {
      Subtrace body;
      Tensors results = body.run([&] { return through(0, 0); });
      return bind_with_size(entry.inputs.back(), entry.attributes.starts[0], body,
                            std::move(results));
    }
  }
}

}  // namespace

Tensors pull_back(const ir::Graph& graph, Tensors inputs, const Mask& wanted,
                  const Tensors& gradients, const std::function<void(const Tensors&)>& between) {
  GradientTape tape(false);
  tape.start();
  std::vector<GradientTape::Source> sources;
  for (size_t i = 0; i < inputs.size(); ++i) {
    // One tensor may be given for two inputs, whose gradients must stay apart.
    inputs[i] = new_identity(inputs[i]);
    if (wanted[i]) tape.watch(sources.emplace_back(inputs[i]));
  }
  const Tensors outputs = replay(graph, inputs);
  tape.stop();
  if (between) between(outputs);

  const Mask given = has_values(gradients);
  Tensors results = tape.gradient(chosen(outputs, given), sources, chosen(gradients, given));
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].has_value()) results[i] = zeros_like(std::get<Tensor>(sources[i]));
  }
  return results;
}

Tensors nested_gradients(const TapeEntry& entry, const Mask& wanted, const Tensors& gradients) {
  return spread(
      wanted_gradients(holds_callback(entry) ? after_its_effects(entry) : entry, wanted, gradients),
      wanted);
}

}  // namespace plait::ops
