#include "runtime/interpret.h"

#include <algorithm>

#include "core/fail.h"
#include "core/host.h"
#include "runtime/operation.h"
#include "runtime/record/op_log.h"

namespace plait::runtime {
namespace {

using Arrays = std::vector<Array>;
using ir::Primitive;

template <class T>
T read_scalar(const Array& scalar) {
  return *fetch(scalar).data_as<T>();
}

Array row_at(const Array& array, int64_t index) {
  return array.view(row_of(array.layout()), index * array.layout().strides[0]);
}

class Interpreter {
 public:
  Interpreter(const Evaluator& evaluator, const Bindings& sizes, Probe probe)
      : evaluator_(evaluator), sizes_(sizes), probe_(probe) {}

  Arrays run(const ir::Graph& graph, std::span<const Array> inputs) const {
    Arrays arrays(graph.values.size());
    std::vector<int> uses = graph.count_uses();
    const auto take = [&](const std::vector<ir::Value>& values) {
      Arrays taken;
      taken.reserve(values.size());
      for (const ir::Value value : values) {
        taken.push_back(--uses[value] == 0 ? std::move(arrays[value]) : arrays[value]);
      }
      return taken;
    };
    for (size_t i = 0; i < inputs.size(); ++i) arrays[graph.inputs[i]] = inputs[i];
    for (const ir::Node& node : graph.nodes) {
      Arrays results = run_node(graph, node, take(node.inputs));
      for (size_t i = 0; i < results.size(); ++i) {
        if (uses[node.outputs[i]] > 0) arrays[node.outputs[i]] = std::move(results[i]);
      }
      poll_interrupt();
    }
    return take(graph.outputs);
  }

 private:
  Arrays allocate(const ir::Graph& graph, std::span<const ir::Value> values) const {
    Arrays arrays;
    for (const ir::Value value : values) {
      const ir::Type& type = graph.type(value);
      arrays.push_back(evaluator_.allocate(type.dtype, sizes_(type.shape)));
    }
    return arrays;
  }

  /// A later iteration holds the state that the last one made, where the first holds the caller's.
  void rehearse_later_iteration(const ir::Graph& graph, const ir::Node& loop, Arrays& given) const {
    const auto state = std::span(loop.outputs).first(loop.attributes.loop.state);
    std::ranges::move(allocate(graph, state), given.begin());
  }

  Arrays run_cond(const ir::Node& node, const Arrays& inputs) const {
    const auto branch = [&](bool taken) {
      return run(*node.attributes.graphs[taken ? 0 : 1], std::span(inputs).subspan(1));
    };
    if (!evaluator_.is_rehearsing()) return branch(read_scalar<bool>(inputs[0]));
    branch(false);
    return branch(true);
  }

  Arrays run_while(const ir::Graph& graph, const ir::Node& node, Arrays inputs) const {
    const int state = node.attributes.loop.state;
    const bool is_real = !evaluator_.is_rehearsing();
    bool continues = !is_real || read_scalar<bool>(inputs.back());
    inputs.pop_back();
    if (!is_real) rehearse_later_iteration(graph, node, inputs);
    const Array count = Array::empty(DType::Int64, {});
    for (*count.data_as<int64_t>() = 0; continues; ++*count.data_as<int64_t>(), poll_interrupt()) {
      const Arrays next = run(*node.attributes.graphs[0], inputs);
      std::copy_n(next.begin(), state, inputs.begin());
      continues = is_real && read_scalar<bool>(next.back());
    }
    inputs.resize(state);
    inputs.push_back(count);
    return inputs;
  }

  Arrays run_scan(const ir::Graph& graph, const ir::Node& node, const Arrays& inputs) const {
    const ir::Loop& loop = node.attributes.loop;
    int64_t length = sizes_(node.attributes.starts[0]);
    const Arrays stacks = allocate(graph, std::span(node.outputs).subspan(loop.state));
    Arrays given = inputs;
    if (evaluator_.is_rehearsing() && length > 1) {
      length = 1;
      rehearse_later_iteration(graph, node, given);
    }
    for (int64_t i = 0; i < length; ++i, poll_interrupt()) {
      const int64_t at = loop.reverse ? length - 1 - i : i;
      for (int k = loop.state; k < loop.state + loop.sequences; ++k)
        given[k] = row_at(inputs[k], at);
      const Arrays next = run(*node.attributes.graphs[0], given);
      std::copy_n(next.begin(), loop.state, given.begin());
      for (size_t k = 0; k < stacks.size(); ++k) {
        evaluator_.copy_into(next[loop.state + k], row_at(stacks[k], at));
      }
    }
    given.resize(loop.state);
    given.insert(given.end(), stacks.begin(), stacks.end());
    return given;
  }

  Arrays run_with_size(const ir::Graph& graph, const ir::Node& node, const Arrays& inputs) const {
    if (evaluator_.is_rehearsing()) return allocate(graph, node.outputs);
    const Bindings sizes =
        with_size_set(sizes_, node.attributes, read_scalar<int64_t>(inputs.back()));
    return Interpreter(evaluator_, sizes, probe_)
        .run(*node.attributes.graphs[0], std::span(inputs).first(inputs.size() - 1));
  }

  Arrays run_op(const ir::Graph& graph, const ir::Node& node, const Arrays& inputs) const {
    std::vector<const Array*> operands;
    for (const Array& input : inputs) operands.push_back(&input);
    if (node.primitive == Primitive::Call) {
      return evaluator_.call(*node.attributes.callee, sizes_, operands, graph.types(node.outputs));
    }
    const ir::Type& type = graph.type(node.outputs[0]);
    OpTimer timer(probe_, evaluator_.device(), node.primitive, operands, type, sizes_);
    Array result = evaluator_.evaluate(node.primitive, node.attributes, sizes_, operands, type);
    if (timer.stop()) timer.report(node, &node, operands, result);
    if (OpLog* log = OpLog::current(); log != nullptr && !evaluator_.is_rehearsing())
      log->add(node, result);
    return {std::move(result)};
  }

  Arrays run_node(const ir::Graph& graph, const ir::Node& node, Arrays inputs) const {
    switch (node.primitive) {
      case Primitive::Cond: return run_cond(node, inputs);
      case Primitive::While: return run_while(graph, node, std::move(inputs));
      case Primitive::Scan: return run_scan(graph, node, inputs);
      case Primitive::WithSize: return run_with_size(graph, node, inputs);
      case Primitive::Composite: return run(*node.attributes.graphs[0], inputs);
      default: break;
    }
    try {
      return run_op(graph, node, inputs);
    } catch (const Error&) {
      rethrow_with_origin(node.attributes.origin.get());
    }
  }

  const Evaluator& evaluator_;
  const Bindings& sizes_;
  Probe probe_;
};

}  // namespace

Arrays interpret(const ir::Graph& graph, const Evaluator& evaluator, const Bindings& sizes,
                 std::span<const Array> inputs, Probe probe) {
  return Interpreter(evaluator, sizes, probe).run(graph, inputs);
}

}  // namespace plait::runtime
