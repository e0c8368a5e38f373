// Rules of the primitives that hold graphs or call out of them.
#include <algorithm>

#include "core/sizes/polynomial.h"
#include "ir/graph.h"
#include "ir/rules/rules.h"

namespace plait::ir {
namespace {

/// The inputs from `first`, less the last `skipped`, must be what the graph takes.
void check_inputs(std::string_view op, InputTypes in, int first, const Types& wanted,
                  int skipped = 0) {
  if (in.size() - first - skipped != std::ssize(wanted)) {
    fail("{}: its graph takes {} values, not {}.", op, wanted.size(), in.size() - first - skipped);
  }
  for (int i = first; i < in.size() - skipped; ++i) {
    if (!decide_equal(in[i], wanted[i - first])) {
      fail("{}: its graph takes {}, not {}.", op, wanted[i - first], in[i]);
    }
  }
}

void check_scalar(std::string_view op, const Type& type, DType dtype) {
  if (type.dtype != dtype || type.rank() != 0)
    fail<TypeError>("{}: needs a {} scalar, not {}.", op, dtype, type);
}

void check_state(std::string_view op, InputTypes in, const Types& next, int count) {
  for (int i = 0; i < count; ++i) {
    if (!decide_equal(in[i], next.at(i))) {
      fail("{}: a value enters the body as {} and leaves it as {}.", op, in[i], next[i]);
    }
  }
}

Types infer_while(InputTypes in, const Attributes& with) {
  const Graph& body = *with.graphs.at(0);
  Types out = body.types(body.outputs);
  check_inputs("while_loop", in, 0, body.types(body.inputs), 1);
  check_scalar("while_loop", in[in.size() - 1], DType::Bool);
  check_scalar("while_loop", out.at(with.loop.state), DType::Bool);
  check_state("while_loop", in, out, with.loop.state);
  out.back().dtype = DType::Int64;
  return out;
}

Types infer_scan(InputTypes in, const Attributes& with) {
  const Graph& body = *with.graphs.at(0);
  const auto stack = [&](Type& row) { row.shape.insert(row.shape.begin(), with.starts.at(0)); };
  Types wanted = body.types(body.inputs);
  Types out = body.types(body.outputs);
  std::for_each_n(wanted.begin() + with.loop.state, with.loop.sequences, stack);
  check_shape("scan", with.starts);
  check_inputs("scan", in, 0, wanted);
  check_state("scan", in, out, with.loop.state);
  std::for_each(out.begin() + with.loop.state, out.end(), stack);
  return out;
}

Types infer_with_size(InputTypes in, const Attributes& with) {
  const Graph& body = *with.graphs.at(0);
  check_inputs("with_size", in, 0, body.types(body.inputs), 1);
  check_scalar("with_size", in[in.size() - 1], DType::Int64);
  Types out = body.types(body.outputs);
  for (const Type& type : out) {
    if (mentions(type.bytes(), *as_symbol(with.starts.at(0)))) {
      fail("with_size: the result {} has a size that is known only inside.", type);
    }
  }
  return out;
}

Types infer_effect(InputTypes in, const Attributes& /*with*/) { return {in[0]}; }

Types infer_cond(InputTypes in, const Attributes& with) {
  check_scalar("cond", in[0], DType::Bool);
  std::vector<Types> results;
  for (const auto& branch : with.graphs) {
    check_inputs("cond", in, 1, branch->types(branch->inputs));
    results.push_back(branch->types(branch->outputs));
  }
  const Types& if_true = results.at(0);
  const Types& if_false = results.at(1);
  if (if_true.size() != if_false.size()) {
    fail("cond: one branch gives {} tensors and the other {}.", if_true.size(), if_false.size());
  }
  for (size_t i = 0; i < if_true.size(); ++i) {
    if (!decide_equal(if_true[i], if_false[i])) {
      fail("cond: one branch gives {} where the other gives {}.", if_true[i], if_false[i]);
    }
  }
  return if_true;
}

Types infer_tiled(InputTypes in, const Attributes& with) {
  const Graph& body = *with.graphs.at(0);
  const Tiling& tiling = *with.tiling;
  const auto whole = [&](Types types) {
    for (Type& type : types) {
      for (Dim& size : type.shape) {
        size = substitute(size, [&](SymbolId symbol) {
          return symbol == as_symbol(tiling.rows) ? std::optional(tiling.extent) : std::nullopt;
        });
      }
    }
    return types;
  };
  check_inputs("tiled loop", in, 0,
               whole(body.types({body.inputs.begin() + 1, body.inputs.end()})));
  Types out = whole(body.types(body.outputs));
  for (size_t i = 0; i < out.size(); ++i) {
    if (tiling.gives_partials(i)) out[i].shape.insert(out[i].shape.begin(), *tiling.blocks);
  }
  return out;
}

Types infer_composite(InputTypes in, const Attributes& with) {
  const Graph& body = *with.graphs.at(0);
  check_inputs(with.name, in, 0, body.types(body.inputs));
  return body.types(body.outputs);
}

/// On the CPU, a loop over a size that may be large polls for interrupts.
bool tiled_may_throw(const Type& /*out*/, const Attributes& with) {
  return !with.is_generated_loop() && !with.tiling->extent.is_constant();
}

bool impure(const Attributes& /*with*/) { return false; }

}  // namespace

const Rules kCondRules = {infer_cond, opaque, Output::Computed, never_throws, pure, no_flops};
const Rules kWhileRules = {infer_while, opaque, Output::Computed, can_throw, pure, no_flops};
const Rules kScanRules = {infer_scan, opaque, Output::Computed, can_throw, pure, no_flops};
const Rules kWithSizeRules = {infer_with_size, opaque, Output::Computed, can_throw, pure, no_flops};
const Rules kEffectRules = {infer_effect, opaque, Output::Computed, can_throw, impure, no_flops};
const Rules kCompositeRules = {infer_composite, opaque, Output::Computed,
                               never_throws,    pure,   no_flops};
const Rules kTiledRules = {infer_tiled, opaque, Output::Computed, tiled_may_throw, pure, no_flops};

}  // namespace plait::ir
