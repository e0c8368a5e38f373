#include <algorithm>
#include <map>
#include <set>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/narrow_ops.h"
#include "backends/cpu/packed.h"
#include "backends/cpu/passes/passes.h"
#include "compile/frozen.h"
#include "compile/rewriter.h"
#include "compile/tile_axes.h"
#include "core/arithmetic.h"
#include "core/machine.h"

namespace plait::cpu {
namespace {

using namespace compile;
using ir::Primitive;
using ir::Value;

/// By matrix, and whether it is in bfloat16.
using PackedMatrices = std::map<std::pair<Value, bool>, Value>;

void copy_as_packed(const ir::Graph& old, ir::Node product, Value panels, Rewriter& rewriter) {
  product.primitive = Primitive::Native;
  product.attributes.native = product.attributes.rounds_operands ? &kPairMatmul : &kPackedMatmul;
  product.attributes.shape = old.type(product.outputs[0]).shape;
  std::vector<Value> inputs = rewriter[product.inputs];
  inputs[1] = panels;
  rewriter.copy(product, std::move(inputs), product.attributes);
}

/// Gives the loop a packed copy of each whole matrix that its body multiplies by.
void pack_for_loop(const ir::Node& loop, Rewriter& outer) {
  const ir::Graph& old = *loop.attributes.graphs[0];
  ir::Tiling tiling = *loop.attributes.tiling;
  std::vector<Value> operands = outer[loop.inputs];
  Rewriter body(old);
  PackedMatrices packed;

  const auto pack = [&](const ir::Node& product) -> std::optional<Value> {
    const Value matrix = product.inputs[1];
    const auto position =
        std::find(old.inputs.begin(), old.inputs.end(), matrix) - old.inputs.begin() - 1;
    const ir::Type& type = old.type(matrix);
    if (old.producer(matrix) != nullptr || type.rank() != 2 || !is_float(type.dtype) ||
        tiling.input_axes[position] != ir::kNoAxis) {
      return std::nullopt;
    }
    const auto [entry, is_new] = packed.try_emplace({matrix, product.attributes.rounds_operands});
    if (is_new) {
      operands.push_back(add_pack(outer.graph(), operands[position], product));
      tiling.input_axes.push_back(ir::kNoAxis);
      entry->second = body.graph().add_input(outer.graph().type(operands.back()));
    }
    return entry->second;
  };

  for (const ir::Node& node : old.nodes) {
    const auto panels = node.primitive == Primitive::Matmul ? pack(node) : std::nullopt;
    if (panels) {
      copy_as_packed(old, node, *panels, body);
    } else {
      body.copy(node);
    }
  }
  outer.copy(loop, std::move(operands),
             {.graphs = {std::make_shared<const ir::Graph>(std::move(body).finish())},
              .tiling = std::make_shared<const ir::Tiling>(std::move(tiling))});
}

/// By value, whether it is a frozen matrix that is better packed once for all calls.
std::vector<bool> choose_frozen_weights(const ir::Graph& graph, const Frozen& frozen) {
  std::map<Value, std::set<Value>> matrices_by_source;
  for (const ir::Node& node : graph.nodes) {
    if (node.primitive != Primitive::Matmul || !frozen(node.inputs[1]) || frozen(node.inputs[0])) {
      continue;
    }
    const ir::Type& type = graph.type(node.inputs[1]);
    if (type.rank() == 2 && is_float(type.dtype)) {
      matrices_by_source[frozen.source(node.inputs[1])].insert(node.inputs[1]);
    }
  }
  std::vector<bool> chosen(graph.values.size());
  // A model that only just fits the machine must still run.
  int64_t room = memory_limit() / 4;
  for (const auto& [source, matrices] : matrices_by_source) {
    int64_t elements = 0;
    for (const Value matrix : matrices) elements += *product(graph.type(matrix).shape).constant();
    // A weight that is also used transposed is being differentiated. It may change after each call,
    // and would need two copies.
    const bool is_used_twice =
        elements > *product(graph.type(source).shape).constant() && matrices.size() > 1;
    for (const Value matrix : matrices) {
      const ir::Type& type = graph.type(matrix);
      const int64_t bytes = *type.bytes().constant();
      const int64_t packed = *type.shape[0].constant() * size_of(type.dtype) *
                             round_up(*type.shape[1].constant(), panel_width(type.dtype));
      chosen[matrix] = frozen.is_worth_keeping(matrix) && is_modest_copy(packed, bytes) &&
                       packed <= room && (!is_used_twice || bytes < kLeastGradientBytes);
      if (chosen[matrix]) room -= packed;
    }
  }
  return chosen;
}

ir::Graph pack_frozen(const ir::Graph& graph, const Frozen& frozen) {
  const std::vector<bool> chosen = choose_frozen_weights(graph, frozen);
  Rewriter rewriter(graph);
  PackedMatrices packed;
  for (const ir::Node& node : graph.nodes) {
    if (node.is_loop()) {
      const auto pass = [&](const ir::Graph& body) {
        return pack_frozen(body, Frozen(node, frozen));
      };
      rewriter.copy(node, pass);
      continue;
    }
    if (node.primitive != Primitive::Matmul || !chosen[node.inputs[1]] || frozen(node.inputs[0])) {
      rewriter.copy(node);
      continue;
    }
    const auto [entry, is_new] =
        packed.try_emplace({node.inputs[1], node.attributes.rounds_operands});
    if (is_new) entry->second = add_pack(rewriter.graph(), rewriter[node.inputs[1]], node);
    copy_as_packed(graph, node, entry->second, rewriter);
  }
  return std::move(rewriter).finish();
}

}  // namespace

ir::Graph pack_frozen_weights(const ir::Graph& graph) { return pack_frozen(graph, Frozen(graph)); }

ir::Graph pack_weights(const ir::Graph& graph) {
  Rewriter rewriter(graph);
  for (const ir::Node& node : graph.nodes) {
    if (node.primitive == Primitive::Tiled) {
      pack_for_loop(node, rewriter);
    } else {
      rewriter.copy(node, pack_weights);
    }
  }
  return std::move(rewriter).finish();
}

}  // namespace plait::cpu
