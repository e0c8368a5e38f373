// Gradients of branches and loops. Each runs its graph again under a tape, so the forward pass
// keeps nothing for them.
#include "ops/gradients.h"
#include "plait/autodiff.h"
#include "plait/control_flow.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "trace/bind.h"
#include "trace/subtrace.h"

namespace plait::ops {
namespace {

using ir::Primitive;
using Mask = std::vector<bool>;

template <class T>
std::vector<T> part(const std::vector<T>& all, size_t first, size_t count) {
  const auto start = all.begin() + static_cast<int64_t>(first);
  return {start, start + static_cast<int64_t>(count)};
}

template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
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

/// The gradients for the `wanted` inputs of a graph, as zeros where they do not matter.
Tensors pull_back(const ir::Graph& graph, Tensors inputs, const Mask& wanted,
                  const Tensors& gradients) {
  GradientTape tape(false);
  tape.start();
  std::vector<GradientTape::Source> sources;
  for (size_t i = 0; i < inputs.size(); ++i) {
    // One tensor may be given for two inputs, whose gradients must stay apart.
    inputs[i] = bind(Primitive::Broadcast, {inputs[i]}, {.shape = inputs[i].shape()});
    if (wanted[i]) tape.watch(sources.emplace_back(inputs[i]));
  }
  const Tensors outputs = replay(graph, inputs);
  tape.stop();
  const Mask given = has_values(gradients);
  Tensors results = tape.gradient(chosen(outputs, given), sources, chosen(gradients, given));
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].has_value()) results[i] = zeros_like(std::get<Tensor>(sources[i]));
  }
  return results;
}

/// Scans forward to keep each turn's state, then back through the turns.
Tensors loop_gradients(const TapeEntry& entry, const Dim& length, const Mask& wanted,
                       const Tensors& gradients) {
  const ir::Graph& body = *entry.attributes.graphs[0];
  const size_t carried = entry.attributes.loop.state;
  const size_t sliced = entry.attributes.loop.sequences;
  const bool reverse = entry.attributes.loop.reverse;
  const size_t fixed = body.inputs.size() - carried - sliced;
  const Tensors state = part(entry.inputs, 0, carried);
  const Tensors sequences = part(entry.inputs, carried, sliced);
  const Tensors captured = part(entry.inputs, carried + sliced, fixed);
  const auto forward = [&](const Tensors& now, const Tensors& rows) {
    return ScanResult{part(replay(body, joined(joined(now, rows), captured)), 0, carried), now};
  };
  const Tensors history = scan(forward, state, sequences, length, reverse).rows;

  // Any float in the state may carry a gradient from one turn to another.
  Mask is_real;
  Tensors totals;
  for (size_t i = 0; i < carried; ++i) {
    is_real.push_back(is_float(state[i].dtype()));
    if (is_real[i])
      totals.push_back(gradients[i].has_value() ? gradients[i] : zeros_like(state[i]));
  }
  const size_t reals = totals.size();
  const Mask wanted_rows = part(wanted, carried, sliced);
  const Mask wanted_captured = part(wanted, carried + sliced, fixed);
  for (const Tensor& x : chosen(captured, wanted_captured)) totals.push_back(zeros_like(x));
  const size_t sums = totals.size() - reals;
  const Tensors row_gradients = part(gradients, carried, gradients.size() - carried);
  const Mask has_row_gradient = has_values(row_gradients);

  const auto backward = [&](const Tensors& now, const Tensors& rows) {
    const size_t saved = carried + sliced;
    const Tensors found =
        pull_back(body, joined(part(rows, 0, saved), captured),
                  joined(joined(is_real, wanted_rows), wanted_captured),
                  joined(spread(now, is_real),
                         spread(part(rows, saved, rows.size() - saved), has_row_gradient)));
    ScanResult result{part(found, 0, reals), part(found, reals, found.size() - reals - sums)};
    for (size_t i = 0; i < sums; ++i)
      result.state.push_back(now[reals + i] + found[found.size() - sums + i]);
    return result;
  };
  const auto [last, rows] = scan(
      backward, totals, joined(joined(history, sequences), chosen(row_gradients, has_row_gradient)),
      length, !reverse);
  return joined(joined(chosen(spread(last, is_real), part(wanted, 0, carried)), rows),
                part(last, reals, sums));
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
    case Primitive::Scan:
      return loop_gradients(entry, entry.attributes.starts[0], wanted, gradients);
    case Primitive::While:
      return with_size(entry.outputs.back(), [&](const Dim& turns) {
        return loop_gradients(entry, turns, wanted, gradients);
      });
    default: {
      Subtrace body;
      Tensors results = [&] {
        const ContextScope scope(&body);
        return through(0, 0);
      }();
      return bind_with_size(entry.inputs.back(), entry.attributes.starts[0], body,
                            std::move(results));
    }
  }
}

}  // namespace

Tensors nested_gradients(const TapeEntry& entry, const Mask& wanted, const Tensors& gradients) {
  return spread(wanted_gradients(entry, wanted, gradients), wanted);
}

}  // namespace plait::ops
