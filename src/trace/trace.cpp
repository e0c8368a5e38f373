#include "trace/trace.h"

#include <algorithm>
#include <atomic>

#include "core/variable_state.h"
#include "ir/rules.h"
#include "runtime/evaluate.h"
#include "trace/tensor_data.h"

namespace plait {

Context& context() {
  thread_local Context current;
  return current;
}

bool Context::is_taping() const {
  return std::any_of(tapes.begin(), tapes.end(), [](const auto& tape) { return tape->open; });
}

Tensor Context::read(const Variable& variable) const {
  // Each read is a tensor of its own, so that no gradient flows back through an assignment.
  Tensor value = trace != nullptr ? detached(trace->current_value(variable))
                                  : Tensor(variable.state()->load());
  for (const auto& tape : tapes) {
    if (tape->open) tape->record_read(variable, value);
  }
  return value;
}

Trace::Trace() : Trace(Context{}) {}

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
  const Array& array = data.array;
  return known_[&data] = graph_.add_constant(
             array.is_borrowed() ? runtime::copy_as(array, array.dtype()) : array);
}

int Trace::load(const Variable& variable) {
  Slot& slot = slots_[variable.state()];
  if (slot.loaded < 0) {
    slot.loaded = static_cast<int>(loaded_.size());
    loaded_.push_back(variable);
    const ir::Value input = graph_.add_input({variable.dtype(), variable.shape()});
    if (!slot.assigned) slot.value = tensor_of(input);
  }
  return slot.loaded;
}

Tensor Trace::current_value(const Variable& variable) {
  Slot& slot = slots_[variable.state()];
  if (slot.value.has_value()) return slot.value;
  if (is_branch()) {
    slot.value = tensor_of(value_of(outer_.read(variable)));
  } else {
    load(variable);
  }
  return slot.value;
}

void Trace::assign(const Variable& variable, const Tensor& value) {
  Slot& slot = slots_[variable.state()];
  if (!slot.assigned) assigned_.push_back(variable);
  slot.assigned = true;
  slot.value = value.is_concrete() ? value : tensor_of(value_of(value));
}

void fail_on_escaped(const Tensor& x) {
  fail<TypeError>(
      "this {} was traced in a function or a branch, and cannot be used outside it. Return it "
      "instead of storing it.",
      type_of(x));
}

}  // namespace plait
