#include "trace/trace.h"

#include <algorithm>
#include <atomic>

#include "compile/rewriter.h"
#include "core/strides.h"
#include "core/tracing_error.h"
#include "core/variable_state.h"
#include "ir/rules/rules.h"
#include "runtime/evaluate.h"
#include "runtime/interpret.h"
#include "trace/conversion.h"
#include "trace/journal.h"
#include "trace/tensor_data.h"

namespace plait {
namespace {

/// The compiler reads small constants, so those come to the host.
Array as_constant(const Array& array) {
  constexpr int64_t kMostFetched = int64_t{1} << 16;
  if (array.is_borrowed()) return runtime::copy_as(array, array.dtype());
  const bool is_small =
      array.device() != Device::Cpu && without_repeats(array.layout()).count() <= kMostFetched;
  return is_small ? runtime::fetch(array) : array;
}

}  // namespace

Context& context() {
  thread_local Context current;
  return current;
}

bool Context::is_taping() const {
  return std::any_of(tapes.begin(), tapes.end(), [](const auto& tape) { return tape->open; });
}

Tensor Context::read(const Variable& variable) const {
  if (trace == nullptr) Journal::note(variable.state(), false);
  // Each read is a tensor of its own, so that no gradient flows back through an assignment.
  Tensor value = trace != nullptr ? detached(trace->current_value(variable))
                                  : Tensor(variable.state()->load());
  if (trace == nullptr) {
    commit(value);
    mark_as_stateful(value);
  }
  for (const auto& tape : tapes) {
    if (tape->open) tape->record_read(variable, value);
  }
  return value;
}

Trace::Trace() : Trace(Context{}) { is_branch_ = false; }

Trace::Trace(Context outer) : outer_(std::move(outer)) {
  static std::atomic<uint64_t> next_id = 1;
  id_ = next_id++;
}

Tensor Trace::tensor_of(ir::Value value, bool weak) const {
  return Tensor(std::make_shared<detail::TensorData>(
      detail::TensorData{graph_.type(value), {}, id_, value, weak}));
}

ir::Value Trace::value_of(const Tensor& x) {
  const detail::TensorData& data = x.data();
  if (data.trace == id_) return data.value;
  if (const auto found = known_.find(&data); found != known_.end()) return found->second;
  if (!is_branch() && !x.is_concrete()) fail_on_escaped(x);
  captured_.push_back(x);
  // Even a concrete tensor is a branch's input, since an outer tape may be following it.
  if (is_branch()) return known_[&data] = graph_.add_input(data.type);
  if (data.is_committed) placement.meet(data.array.device(), "a tensor from outside");
  return known_[&data] = graph_.add_constant(as_constant(data.array));
}

int Trace::load(const Variable& variable) {
  Slot& slot = slots_[variable.state()];
  if (slot.loaded < 0) {
    slot.loaded = static_cast<int>(loaded_.size());
    const auto is = [&](const std::optional<Variable>& own) {
      return own && variable.state() == own->state();
    };
    const bool is_token = is(effect_token_) || is(callback_count_);
    if (!is_token && variable.dtype() != DType::String) {
      placement.meet(variable.device(), variable.name().empty()
                                            ? "a variable"
                                            : fmt::format("the variable '{}'", variable.name()));
    }
    const ir::Value input = graph_.add_input({variable.dtype(), variable.shape()}, is_token);
    loaded_.emplace_back(variable, input);
    if (!slot.assigned) slot.value = tensor_of(input);
  }
  return slot.loaded;
}

Trace* Trace::maker_of(const Tensor& x) {
  if (x.data().trace == id_) return this;
  return outer_.trace != nullptr ? outer_.trace->maker_of(x) : nullptr;
}

bool Trace::is_followed_outside(const Tensor& x) const {
  const auto follows = [&](const auto& tape) { return tape->open && tape->follows(x); };
  return std::any_of(outer_.tapes.begin(), outer_.tapes.end(), follows) ||
         (outer_.trace != nullptr && outer_.trace->is_followed_outside(x));
}

std::optional<Array> Trace::evaluate_now(const Tensor& x) const {
  if (x.is_concrete()) return x.array();
  if (x.data().trace != id_) {
    return outer_.trace != nullptr ? outer_.trace->evaluate_now(x) : std::nullopt;
  }
  ir::Graph needed = graph_;
  needed.outputs = {x.data().value};
  needed = compile::without_dead_nodes(std::move(needed));
  const std::vector<int> uses = needed.count_uses();
  std::vector<Array> inputs(graph_.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (uses[needed.inputs[i]] == 0) continue;
    std::optional<Array> known;
    for (const auto& [variable, input] : loaded_) {
      if (input == graph_.inputs[i]) known = variable.state()->load();
    }
    for (const Tensor& outer : captured_) {
      if (is_branch() && known_.at(&outer.data()) == graph_.inputs[i]) known = evaluate_now(outer);
    }
    if (!known) return std::nullopt;
    inputs[i] = *known;
  }
  return runtime::interpret(needed, runtime::Evaluator(root().placement.device()), {}, inputs)[0];
}

Tensor Trace::add_supplied(ir::Type type) {
  return tensor_of(supplied_.emplace_back(graph_.add_input(std::move(type), true)));
}

const Variable& Trace::effect_token() {
  if (outer_.trace != nullptr) return root().effect_token();
  if (!effect_token_) {
    const DeviceScope host(Device::Cpu);
    effect_token_.emplace(Tensor(false), false);
  }
  return *effect_token_;
}

const Variable& Trace::callback_count() {
  if (outer_.trace != nullptr) return root().callback_count();
  if (!callback_count_) {
    const DeviceScope host(Device::Cpu);
    const ContextScope eager(nullptr);
    callback_count_.emplace(convert(0, DType::Int64), false);
  }
  return *callback_count_;
}

Tensor Trace::entry_read(const Variable& variable) {
  Slot& slot = slots_[variable.state()];
  if (!slot.entry_read.has_value()) {
    slot.entry_read = outer_.read(variable);
    read_on_entry_.push_back(variable);
  }
  return slot.entry_read;
}

bool Trace::is_assigned_since(int64_t serial, int64_t count) const {
  const auto& last = root().last_assignments_;
  const auto found = last.find(serial);
  return found != last.end() && found->second > count;
}

Tensor Trace::current_value(const Variable& variable) {
  Slot& slot = slots_[variable.state()];
  if (slot.value.has_value()) return slot.value;
  if (is_branch()) {
    slot.value = tensor_of(value_of(entry_read(variable)));
  } else {
    load(variable);
  }
  return slot.value;
}

void Trace::assign(const Variable& variable, const Tensor& value) {
  Slot& slot = slots_[variable.state()];
  if (!slot.assigned) assigned_.push_back(variable);
  slot.assigned = true;
  root().last_assignments_[variable.state()->serial()] = ++root().assignment_count;
  slot.value = value.is_concrete() ? value : tensor_of(value_of(value));
}

void fail_on_escaped(const Tensor& x) {
  fail<TracingError>(
      "this {} was traced in a function or a branch, and cannot be used outside it. Return it "
      "instead of storing it.",
      type_of(x));
}

}  // namespace plait
