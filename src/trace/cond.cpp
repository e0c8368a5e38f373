#include <algorithm>
#include <array>

#include "ir/rules.h"
#include "plait/control_flow.h"
#include "trace/bind.h"
#include "trace/conversion.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait {
namespace {

struct TracedBranch {
  explicit TracedBranch(const Branch& branch) : trace(context()) {
    const ContextScope scope(&trace);
    results = branch();
  }

  Trace trace;
  Tensors results;
};

/// A number in one branch takes the dtype of the tensor in its place in the other.
void settle_weak_results(TracedBranch& branch, const TracedBranch& other) {
  const ContextScope scope(&branch.trace);
  for (size_t i = 0; i < branch.results.size(); ++i) {
    Tensor& result = branch.results[i];
    const DType dtype = other.results[i].dtype();
    if (is_weak(result) && converts_implicitly(result.dtype(), dtype))
      result = convert(result, dtype);
  }
}

/// Gives the graph one input for each of `operands`, in that order, whether it uses them or not.
std::shared_ptr<const ir::Graph> finish(Trace& trace, const Tensors& operands) {
  std::vector<ir::Value> inputs;
  for (const Tensor& operand : operands) inputs.push_back(trace.value_of(operand));
  trace.graph().inputs = std::move(inputs);
  return std::make_shared<const ir::Graph>(std::move(trace.graph()));
}

Tensors trace_cond(const Tensor& predicate, const Branch& if_true, const Branch& if_false) {
  std::array<TracedBranch, 2> branches = {TracedBranch(if_true), TracedBranch(if_false)};
  const size_t count = branches[0].results.size();
  if (branches[1].results.size() != count) {
    fail("cond: one branch gives {} tensors and the other {}.", count, branches[1].results.size());
  }
  settle_weak_results(branches[0], branches[1]);
  settle_weak_results(branches[1], branches[0]);

  // A variable that either branch assigns is an extra result of both.
  std::vector<Variable> assigned;
  std::unordered_set<const void*> seen;
  for (const TracedBranch& branch : branches) {
    for (const Variable& variable : branch.trace.assigned()) {
      if (seen.insert(variable.state().get()).second) assigned.push_back(variable);
    }
  }
  Tensors operands;
  for (auto& [trace, results] : branches) {
    for (const Variable& variable : assigned) results.push_back(trace.current_value(variable));
    for (const Tensor& result : results) trace.graph().outputs.push_back(trace.value_of(result));
    for (const Tensor& x : trace.captured()) {
      if (seen.insert(&x.data()).second) operands.push_back(x);
    }
  }
  const ir::Attributes attributes{
      .graphs = {finish(branches[0].trace, operands), finish(branches[1].trace, operands)}};
  operands.insert(operands.begin(), predicate);
  Tensors outputs = bind_all(ir::Primitive::Cond, operands, attributes);
  for (size_t i = 0; i < assigned.size(); ++i) assigned[i].assign(outputs[count + i]);
  outputs.resize(count);
  return outputs;
}

}  // namespace

Tensors cond(const Tensor& predicate, const Branch& if_true, const Branch& if_false) {
  if (!decide(product(predicate.shape()) == 1)) {
    fail("cond: the predicate must have one element, not the shape {}.", predicate.shape());
  }
  if (predicate.is_concrete()) return predicate.item<bool>() ? if_true() : if_false();
  if (context().trace == nullptr) fail_on_escaped(predicate);
  return trace_cond(bind(ir::Primitive::Reshape, {convert(predicate, DType::Bool)}), if_true,
                    if_false);
}

}  // namespace plait
