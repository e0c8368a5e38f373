// The body of a gradient computes again what it needs of its op. So equal nodes of the bodies are
// shared, which leaves the graph that tracing the parts would have given.
#include <algorithm>
#include <map>

#include "compile/passes.h"
#include "compile/rewriter.h"
#include "ir/walk.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using ir::Value;

bool is_identity_call(const ir::Node& node) {
  return node.attributes.callee && node.attributes.callee->is_identity;
}

class Inliner {
 public:
  Inliner(const ir::Graph& old, const runtime::Backend* backend)
      : old_(old), backend_(backend), rewriter_(old), graph_(rewriter_.graph()) {}

  ir::Graph run() && {
    for (const ir::Node& node : old_.nodes) {
      std::vector<Value> values = rewriter_[node.inputs];
      if (node.primitive == Primitive::Composite) {
        values = add_composite(node, values);
      } else if (!is_identity_call(node)) {
        const auto pass = [&](const ir::Graph& held) { return inline_composites(held, backend_); };
        rewriter_.copy(node, std::move(values), with_nested(node.attributes, pass));
        continue;
      }
      for (size_t i = 0; i < node.outputs.size(); ++i) rewriter_.map(node.outputs[i], values[i]);
    }
    return std::move(rewriter_).finish();
  }

 private:
  std::vector<Value> add_composite(const ir::Node& node, const std::vector<Value>& inputs) {
    if (backend_ != nullptr && node.attributes.device != Device::Cpu) {
      std::vector<Value> values = backend_->lower_composite(graph_, node, inputs);
      if (!values.empty()) return values;
    }
    const ir::Graph body =
        without_dead_nodes(inline_composites(*node.attributes.graphs[0], backend_));
    std::vector<Value> mapped(body.values.size());
    const auto map_all = [&](std::vector<Value> values) {
      for (Value& value : values) value = mapped[value];
      return values;
    };
    for (size_t i = 0; i < inputs.size(); ++i) mapped[body.inputs[i]] = inputs[i];
    for (const ir::Node& inner : body.nodes) {
      mapped[inner.outputs[0]] =
          add_shared(inner, map_all(inner.inputs), body.type(inner.outputs[0]));
    }
    return map_all(body.outputs);
  }

  Value add_shared(const ir::Node& node, const std::vector<Value>& inputs, const ir::Type& type) {
    // Gradient rules give each input a view of its own, which would hide that two nodes are equal.
    if (node.primitive == Primitive::Broadcast &&
        identical(graph_.type(inputs[0]).shape, type.shape)) {
      return inputs[0];
    }
    std::vector<Value>& similar = added_[{node.primitive, inputs}];
    for (const Value value : similar) {
      if (same_attributes(graph_.producer(value)->attributes, node.attributes)) return value;
    }
    return similar.emplace_back(
        graph_.add_node(node.primitive, inputs, node.attributes, {type}).outputs[0]);
  }

  const ir::Graph& old_;
  const runtime::Backend* backend_;
  Rewriter rewriter_;
  ir::Graph& graph_;
  std::map<std::pair<Primitive, std::vector<Value>>, std::vector<Value>> added_;
};

}  // namespace

ir::Graph inline_composites(ir::Graph graph, const runtime::Backend* backend) {
  const bool has_any = ir::any_node(graph, [](const ir::Graph& /*owner*/, const ir::Node& node) {
    return node.primitive == Primitive::Composite || is_identity_call(node);
  });
  return has_any ? Inliner(graph, backend).run() : std::move(graph);
}

}  // namespace plait::compile
