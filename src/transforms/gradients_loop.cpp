// The gradient of a loop: one scan forward that keeps what each iteration's gradient needs, and one
// back. The compiler lets the first of them stand in for the loop itself.
#include <algorithm>
#include <numeric>

#include "compile/rewriter.h"
#include "ir/walk.h"
#include "plait/control_flow.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linalg.h"
#include "plait/ops/shape.h"
#include "trace/bind.h"
#include "trace/subtrace.h"
#include "transforms/gradients.h"

namespace plait::ops {
namespace {

using ir::Value;

bool is_pure(const ir::Graph& graph) {
  return !ir::any_node(graph, [](const ir::Graph& /*owner*/, const ir::Node& node) {
    return node.attributes.effect || node.attributes.callee;
  });
}

class LoopGradient {
 public:
  LoopGradient(const TapeEntry& entry, Dim length, const std::vector<bool>& wanted,
               const Tensors& gradients)
      : entry_(entry),
        body_(*entry.attributes.graphs[0]),
        length_(std::move(length)),
        state_(entry.attributes.loop.state),
        varying_(state_ + entry.attributes.loop.sequences),
        wanted_(wanted.begin(), wanted.begin() + std::ssize(body_.inputs)),
        gradients_(gradients) {
    gradients_.resize(entry.primitive == ir::Primitive::Scan ? body_.outputs.size() : state_);
    // Any float in the state may carry a gradient from one iteration to another.
    for (size_t i = 0; i < state_; ++i) {
      wanted_[i] = is_float(entry.inputs[i].dtype());
      if (wanted_[i] && !gradients_[i].has_value()) gradients_[i] = zeros_like(entry.inputs[i]);
    }
  }

  /// By input of the body.
  Tensors run() && {
    trace_iteration();
    plan_results();
    find_saved();
    return go_back(go_forward());
  }

 private:
  /// How the gradient of one input comes out of the iterations.
  struct Result {
    enum class Kind : uint8_t { Carried, Stacked, Summed, Product };
    size_t input;
    Kind kind;
    /// In `iteration_`. A weight's gradient is the sum of aᵀ·b, which is one product of their
    /// stacks.
    std::vector<Value> values;
  };

  /// `iteration_` takes the body's inputs, the gradients of its outputs, and then constants.
  void trace_iteration() {
    Subtrace trace;
    Tensors inputs;
    for (const Value input : body_.inputs) inputs.push_back(trace.add_parameter(body_.type(input)));
    Tensors given(body_.outputs.size());
    for (size_t i = 0; i < gradients_.size(); ++i) {
      if (gradients_[i].has_value()) given[i] = trace.add_parameter(body_.type(body_.outputs[i]));
    }
    Tensors results;
    {
      const ContextScope scope(&trace);
      const Tensors found = pull_back(body_, inputs, wanted_, given, [&](const Tensors& outputs) {
        results = outputs;
        results.resize(gradients_.size());
        forward_nodes_ = static_cast<int>(trace.graph().nodes.size());
      });
      results.insert(results.end(), found.begin(), found.end());
    }
    for (const Tensor& result : results) trace.value_of(result);
    constants_ = trace.captured();
    inputs = trace.parameters();
    inputs.insert(inputs.end(), constants_.begin(), constants_.end());
    iteration_ = *trace.finish(inputs, results);
  }

  /// `value` without the reshapes that change nothing.
  Value plain(Value value) const {
    const ir::Node* node = iteration_.producer(value);
    const bool is_same =
        node != nullptr &&
        (node->primitive == ir::Primitive::Reshape ||
         node->primitive == ir::Primitive::Broadcast) &&
        identical(iteration_.type(node->inputs[0]).shape, iteration_.type(value).shape);
    return is_same ? plain(node->inputs[0]) : value;
  }

  void plan_results() {
    using enum Result::Kind;
    auto next = iteration_.outputs.begin() + std::ssize(gradients_);
    for (size_t i = 0; i < wanted_.size(); ++i) {
      if (!wanted_[i]) continue;
      Result& result = results_.emplace_back(Result{i,
                                                    i < state_     ? Carried
                                                    : i < varying_ ? Stacked
                                                                   : Summed,
                                                    {plain(*next++)}});
      const ir::Node* product = iteration_.producer(result.values[0]);
      if (result.kind != Summed || product == nullptr ||
          product->primitive != ir::Primitive::Matmul || product->attributes.is_exact ||
          entry_.inputs[i].rank() != 2) {
        continue;
      }
      const ir::Node* flip = iteration_.producer(plain(product->inputs[0]));
      if (flip != nullptr && flip->primitive == ir::Primitive::Transpose &&
          flip->attributes.axes == Ints{1, 0}) {
        result = {i, Product, {plain(flip->inputs[0]), plain(product->inputs[1])}};
      }
    }
  }

  /// Views, and what is the same on every iteration, are made again. The rest is saved.
  void find_saved() {
    std::vector<bool> varies(iteration_.values.size());
    for (size_t i = 0; i < varying_; ++i) varies[iteration_.inputs[i]] = true;
    for (const ir::Node& node : iteration_.nodes) {
      const bool any = std::ranges::any_of(node.inputs, [&](Value v) { return varies[v]; });
      for (const Value output : node.outputs) varies[output] = any;
    }
    std::vector<bool> needed(iteration_.values.size());
    for (const Result& result : results_) {
      for (const Value value : result.values) needed[value] = true;
    }
    runs_back_.resize(iteration_.nodes.size());
    for (int i = static_cast<int>(iteration_.nodes.size()) - 1; i >= 0; --i) {
      const ir::Node& node = iteration_.nodes[i];
      const bool saves = i < forward_nodes_ && !ir::is_view(node.primitive);
      for (const Value output : node.outputs) {
        if (needed[output] && saves && varies[output]) {
          saved_.push_back(output);
        } else if (needed[output]) {
          runs_back_[i] = true;
        }
      }
      for (const Value input : node.inputs) needed[input] = needed[input] || runs_back_[i];
    }
    for (size_t i = 0; i < state_; ++i) {
      if (needed[iteration_.inputs[i]]) saved_.push_back(iteration_.inputs[i]);
    }
  }

  /// By value of `iteration_`, its stack over all iterations, if there is one.
  Tensors go_forward() const {
    ir::Graph forward = iteration_;
    forward.outputs.resize(gradients_.size());
    forward.outputs.insert(forward.outputs.end(), saved_.begin(), saved_.end());
    // A constant in the body has become an input of `iteration_`.
    const ir::Graph live = compile::without_dead_nodes(forward);
    const std::vector<int> uses = live.count_uses();
    Tensors operands(entry_.inputs.begin(), entry_.inputs.begin() + std::ssize(body_.inputs));
    forward.inputs.resize(body_.inputs.size());
    for (size_t i = 0, at = iteration_.inputs.size() - constants_.size(); i < constants_.size();
         ++i) {
      if (uses[live.inputs[at + i]] == 0) continue;
      forward.inputs.push_back(iteration_.inputs[at + i]);
      operands.push_back(constants_[i]);
    }
    ir::Loop loop = entry_.attributes.loop;
    loop.extends = is_pure(body_) ? loop.name : 0;
    loop.name = name_a_scan();
    const Tensors outputs = bind_all(
        ir::Primitive::Scan, operands,
        {.starts = {length_},
         .graphs = {std::make_shared<const ir::Graph>(compile::without_dead_nodes(forward))},
         .loop = loop});
    Tensors stacks(iteration_.values.size());
    for (size_t i = 0; i < saved_.size(); ++i) stacks[saved_[i]] = outputs[gradients_.size() + i];
    for (size_t i = state_; i < varying_; ++i) stacks[iteration_.inputs[i]] = entry_.inputs[i];
    return stacks;
  }

  Tensors go_back(Tensors stacks) const {
    using enum Result::Kind;
    Tensors known(iteration_.values.size());
    for (size_t i = varying_; i < body_.inputs.size(); ++i)
      known[iteration_.inputs[i]] = entry_.inputs[i];
    auto input = iteration_.inputs.begin() + std::ssize(body_.inputs);
    std::vector<Value> carried;
    Tensors totals;
    for (size_t i = 0; i < gradients_.size(); ++i) {
      if (!gradients_[i].has_value()) continue;
      if (i >= state_) {
        stacks[*input++] = gradients_[i];
        continue;
      }
      carried.push_back(*input++);
      totals.push_back(gradients_[i]);
    }
    for (const Tensor& constant : constants_) known[*input++] = constant;

    std::vector<Value> read;
    std::vector<Value> written;
    Tensors sequences;
    for (Value value = 0; value < std::ssize(stacks); ++value) {
      if (!stacks[value].has_value()) continue;
      read.push_back(value);
      sequences.push_back(stacks[value]);
    }
    for (const Result& result : results_) {
      if (result.kind == Summed) totals.push_back(zeros_like(entry_.inputs[result.input]));
      if (result.kind != Stacked && result.kind != Product) continue;
      std::ranges::copy_if(result.values, std::back_inserter(written), [&](Value value) {
        return !stacks[value].has_value() && std::ranges::count(written, value) == 0;
      });
    }

    const auto step = [&](const Tensors& now, const Tensors& rows) {
      for (size_t i = 0; i < carried.size(); ++i) known[carried[i]] = now[i];
      for (size_t i = 0; i < read.size(); ++i) known[read[i]] = rows[i];
      for (size_t i = 0; i < iteration_.nodes.size(); ++i) {
        if (runs_back_[i]) replay(iteration_.nodes[i], known);
      }
      ScanResult next;
      for (const Result& result : results_) {
        const Tensor& found = known[result.values[0]];
        if (result.kind == Carried) next.state.push_back(found);
        if (result.kind == Summed) next.state.push_back(now[next.state.size()] + found);
      }
      for (const Value value : written) next.rows.push_back(known[value]);
      return next;
    };
    const auto [last, rows] =
        scan(step, totals, sequences, length_, !entry_.attributes.loop.reverse);
    for (size_t i = 0; i < written.size(); ++i) stacks[written[i]] = rows[i];
    return collect(last, stacks);
  }

  Tensors collect(const Tensors& totals, const Tensors& stacks) const {
    const auto all_rows = [&](Value value) {
      const Shape& shape = stacks[value].shape();
      return reshape(stacks[value], {shape[0] * shape[1], shape[2]});
    };
    Tensors found(body_.inputs.size());
    auto total = totals.begin();
    for (const auto& [input, kind, values] : results_) {
      if (kind == Result::Kind::Product) {
        found[input] = matmul(swapaxes(all_rows(values[0]), 0, 1), all_rows(values[1]));
      } else {
        found[input] = kind == Result::Kind::Stacked ? stacks[values[0]] : *total++;
      }
    }
    return found;
  }

  const TapeEntry& entry_;
  const ir::Graph& body_;
  Dim length_;
  /// Of the body's inputs, how many are state, and how many are state or rows.
  size_t state_;
  size_t varying_;
  std::vector<bool> wanted_;
  /// By output of the body, for the state and the rows.
  Tensors gradients_;

  /// One iteration forward and back. It gives those outputs, then the wanted gradients.
  ir::Graph iteration_;
  int forward_nodes_ = 0;
  Tensors constants_;
  std::vector<Result> results_;
  std::vector<Value> saved_;
  std::vector<bool> runs_back_;
};

}  // namespace

Tensors loop_gradients(const TapeEntry& entry, const Dim& length, const std::vector<bool>& wanted,
                       const Tensors& gradients) {
  const Tensors all = LoopGradient(entry, length, wanted, gradients).run();
  Tensors some;
  for (size_t i = 0; i < all.size(); ++i) {
    if (wanted[i]) some.push_back(all[i]);
  }
  return some;
}

}  // namespace plait::ops
