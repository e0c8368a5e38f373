// One node runs the function, holds its results and gives their sizes. A second gives the results.
#include "plait/callback.h"

#include <cstring>

#include "ir/callee.h"
#include "ir/rules/rules.h"
#include "runtime/evaluate.h"
#include "trace/bind.h"
#include "trace/held_arrays.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait {
namespace {

struct Callback {
  std::function<Tensors(const Tensors&)> function;
  std::vector<CallbackResult> results;

  Tensors run(const Tensors& operands) const {
    const ContextScope eager(nullptr);
    Tensors given = function(operands);
    if (given.size() != results.size()) {
      fail("callback: the function gave {} tensors, not {}.", given.size(), results.size());
    }
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i].dtype() != results[i].dtype || given[i].rank() != std::ssize(results[i].shape)) {
        fail("callback: result {} is {}, but was to be {} with {} axes.", i, type_of(given[i]),
             results[i].dtype, results[i].shape.size());
      }
    }
    return given;
  }
};

void check_result_sizes(size_t index, const Ints& given, const Ints& wanted) {
  if (given != wanted) fail("callback: result {} has the shape {}, not {}.", index, given, wanted);
}

using Layouts = std::span<const Layout>;
/// The token is in neither the layouts nor the operands.
using OrderedStep =
    std::function<void(Layouts inputs, Layouts outputs, Operands from, Operands to)>;

/// Adds a node that runs `step` on every call, in order with the other effects.
Tensors bind_ordered(Tensors operands, std::vector<ir::Type> types, OrderedStep step) {
  const Variable& token = context().trace->effect_token();
  operands.insert(operands.begin(), token);
  types.insert(types.begin(), {token.dtype()});
  // Guards may have changed the sizes by the time that the node is checked.
  const auto infer = [types](ir::InputTypes) {
    std::vector<ir::Type> resolved = types;
    for (ir::Type& type : resolved) {
      for (Dim& size : type.shape) size = resolve(size);
    }
    return resolved;
  };
  const auto prepare = [step = std::move(step)](Layouts in, Layouts out, int) {
    return Kernel{[step, in = std::vector(in.begin() + 1, in.end()),
                   out = std::vector(out.begin() + 1, out.end())](Operands all, std::byte*) {
      *all[in.size() + 1] = *all[0];
      step(in, out, all + 1, all + in.size() + 2);
    }};
  };
  ir::Callee callee{
      .name = std::string(kCallback), .infer = infer, .prepare = prepare, .has_effects = true};
  Tensors outputs = bind_all(ir::Primitive::Call, operands,
                             {.callee = std::make_shared<const ir::Callee>(std::move(callee))});
  token.assign(outputs[0]);
  // No tape is to follow them.
  Tensors results;
  for (const Tensor& x : std::span(outputs).subspan(1)) results.push_back(detached(x));
  return results;
}

/// Gives the sizes that the results' shapes leave open, in order.
Tensors bind_run(const std::shared_ptr<const Callback>& call, const Tensors& operands) {
  size_t open = 0;
  for (const CallbackResult& result : call->results) {
    open += std::ranges::count(result.shape, false, &std::optional<Dim>::has_value);
  }
  const auto run = [call](Layouts inputs, Layouts /*outputs*/, Operands from, Operands to) {
    Tensors copies;
    for (const Layout& layout : inputs) copies.emplace_back(copy_of_operand(*from++, layout));
    std::vector<Array> arrays;
    for (const Tensor& x : call->run(copies)) {
      const auto& shape = call->results[arrays.size()].shape;
      const Array& array = arrays.emplace_back(runtime::contiguous(x.array()));
      for (int axis = 0; axis < x.rank(); ++axis) {
        if (!shape[axis]) *reinterpret_cast<int64_t*>(*to++) = array.sizes()[axis];
      }
    }
    HeldArrays::at(call.get()) = std::move(arrays);
  };
  return bind_ordered(operands, {open, {DType::Int64}}, run);
}

}  // namespace

Tensors callback(std::function<Tensors(const Tensors&)> function,
                 std::vector<CallbackResult> results, const Tensors& operands) {
  const auto call =
      std::make_shared<const Callback>(Callback{std::move(function), std::move(results)});
  if (context().trace == nullptr) {
    Tensors given = call->run(operands);
    for (size_t i = 0; i < given.size(); ++i) {
      Ints wanted = given[i].array().sizes();
      for (int axis = 0; axis < wanted.size(); ++axis) {
        if (const auto& size = call->results[i].shape[axis]) wanted[axis] = specialize(*size);
      }
      check_result_sizes(i, given[i].array().sizes(), wanted);
      given[i] = detached(given[i]);
    }
    return given;
  }

  const Tensors open = bind_run(call, operands);
  if (call->results.empty()) return {};
  auto next_open = open.begin();
  std::vector<ir::Type> types;
  for (const CallbackResult& result : call->results) {
    ir::Type& type = types.emplace_back(ir::Type{result.dtype});
    for (const std::optional<Dim>& size : result.shape) {
      RunTimeSize options{.op = "callback"};
      if (type.rank() < result.usual.size()) options.usual = result.usual[type.rank()];
      options.advice = "State the result's shape, with None for each size that varies.";
      type.shape.push_back(size ? *size : run_time_size(*next_open++, std::move(options)));
    }
  }
  const auto give = [call](Layouts /*inputs*/, Layouts outputs, Operands /*from*/, Operands to) {
    const std::vector<Array>& held = HeldArrays::at(call.get());
    for (size_t i = 0; i < outputs.size(); ++i) {
      check_result_sizes(i, held.at(i).sizes(), outputs[i].sizes);
      if (outputs[i].bytes() > 0) std::memcpy(to[i], held[i].data(), outputs[i].bytes());
    }
  };
  return bind_ordered({}, std::move(types), give);
}

}  // namespace plait
