// One node runs the function, holds its results and gives their sizes. A second gives the results.
// Where a gradient replays them, the results of every run are held, and the first only looks them
// up.
#include "trace/callback.h"

#include <cstring>

#include "ir/rules/rules.h"
#include "runtime/evaluate.h"
#include "trace/bind.h"
#include "trace/conversion.h"
#include "trace/effect.h"
#include "trace/held_arrays.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait {
namespace {

struct Callback {
  std::function<Tensors(const Tensors&)> function;
  std::vector<CallbackResult> results;
  std::function<void()> before_replay;
  /// Set while the function is traced, and so before it ever runs.
  bool is_replayed = false;

  /// `number` is a node's operand, which counts the callbacks before this run.
  std::vector<Array>& held(const std::byte* number) const {
    return HeldArrays::at(this, is_replayed ? *reinterpret_cast<const int64_t*>(number) : 0);
  }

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

ir::Callee replayed_as_it_is(const ir::Callee& callee) {
  ir::Callee copy = callee;
  copy.replayed = [callee] {
    return std::make_shared<const ir::Callee>(replayed_as_it_is(callee));
  };
  return copy;
}

/// Gives the sizes that the results' shapes leave open, in order. The first operand is the number.
Tensors bind_run(const std::shared_ptr<Callback>& call, const Tensors& operands) {
  size_t open = 0;
  for (const CallbackResult& result : call->results) {
    open += std::ranges::count(result.shape, false, &std::optional<Dim>::has_value);
  }
  const auto give_sizes = [call](Layouts, Layouts, Operands from, Operands to) {
    for (size_t i = 0; i < call->results.size(); ++i) {
      const Ints& sizes = call->held(from[0]).at(i).sizes();
      for (int axis = 0; axis < sizes.size(); ++axis) {
        if (!call->results[i].shape[axis]) *reinterpret_cast<int64_t*>(*to++) = sizes[axis];
      }
    }
  };
  const auto run = [call, give_sizes](Layouts inputs, Layouts outputs, Operands from, Operands to) {
    Tensors copies;
    for (size_t i = 1; i < inputs.size(); ++i) {
      copies.emplace_back(copy_of_operand(from[i], inputs[i]));
    }
    std::vector<Array> arrays;
    for (const Tensor& x : call->run(copies)) arrays.push_back(runtime::contiguous(x.array()));
    call->held(from[0]) = std::move(arrays);
    give_sizes(inputs, outputs, from, to);
  };
  const std::vector<ir::Type> types(open, {DType::Int64});
  ir::Callee callee = ordered_callee("callback", types, run);
  callee.replayed = [call,
                     again = replayed_as_it_is(ordered_callee("callback", types, give_sizes))] {
    if (call->before_replay) call->before_replay();
    call->is_replayed = true;
    return std::make_shared<const ir::Callee>(again);
  };
  return bind_ordered(std::move(callee), operands);
}

}  // namespace

Tensors callback(std::function<Tensors(const Tensors&)> function,
                 std::vector<CallbackResult> results, const Tensors& operands) {
  return callback(std::move(function), std::move(results), operands, nullptr);
}

Tensors callback(std::function<Tensors(const Tensors&)> function,
                 std::vector<CallbackResult> results, const Tensors& operands,
                 std::function<void()> before_replay) {
  const auto call = std::make_shared<Callback>(
      Callback{std::move(function), std::move(results), std::move(before_replay)});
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

  const Variable& count = context().trace->callback_count();
  const Tensor number = count;
  count.assign(bind(ir::Primitive::Elementwise, {number, convert(1, DType::Int64)},
                    {.opcode = Opcode::Add}));
  Tensors numbered = operands;
  numbered.insert(numbered.begin(), number);
  const Tensors open = bind_run(call, numbered);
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
  const auto give = [call](Layouts /*inputs*/, Layouts outputs, Operands from, Operands to) {
    const std::vector<Array>& held = call->held(from[0]);
    for (size_t i = 0; i < outputs.size(); ++i) {
      check_result_sizes(i, held.at(i).sizes(), outputs[i].sizes);
      if (outputs[i].bytes() > 0) std::memcpy(to[i], held[i].data(), outputs[i].bytes());
    }
  };
  return bind_ordered(replayed_as_it_is(ordered_callee("callback", std::move(types), give)),
                      {number});
}

}  // namespace plait
