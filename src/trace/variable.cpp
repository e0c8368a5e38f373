#include "plait/variable.h"

#include "core/tracing_error.h"
#include "core/variable_state.h"
#include "ir/rules/rules.h"
#include "runtime/evaluate.h"
#include "trace/bind.h"
#include "trace/conversion.h"
#include "trace/journal.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait {
namespace {

Array storable(const Array& array, Device device) {
  return array.is_borrowed() ? runtime::copy_as(array, array.dtype(), device)
                             : runtime::contiguous(array, device);
}

Array initial_array(const Tensor& initial) {
  const Trace* trace = context().trace;
  if (trace == nullptr && !initial.is_concrete()) fail_on_escaped(initial);
  const auto value = trace == nullptr ? initial.array() : trace->evaluate_now(initial);
  if (!value) {
    fail<TracingError>(
        "Variable: the initial {} depends on the function's arguments. Start from zeros and assign "
        "to it, or make the variable outside the function.",
        type_of(initial));
  }
  const bool stays =
      !scoped_device() && (initial.data().is_committed || value->device() != Device::Cpu);
  return storable(*value, stays ? value->device() : default_device());
}

Tensor in_dtype_of(const Variable& variable, std::string_view op, const Tensor& value) {
  if (!converts_implicitly(value.dtype(), variable.dtype())) {
    fail<TypeError>("{}: cannot put {} into a variable of {}.", op, type_of(value),
                    variable.dtype());
  }
  return convert_exactly(op, value, variable.dtype());
}

void update(const Variable& variable, std::string_view op, Opcode opcode, const Tensor& change) {
  const DType wide = is_half(variable.dtype()) ? DType::Float32 : variable.dtype();
  const Shape shape = variable.shape();
  if (!ir::decide_equal(ir::broadcast_shapes(op, shape, change.shape()), shape)) {
    fail("{}: cannot change a variable of shape {} by {}.", op, shape, change.shape());
  }
  const Tensor step = convert(in_dtype_of(variable, op, change), wide);
  variable.assign(bind(ir::Primitive::Elementwise, {convert(variable.value(), wide), step},
                       {.opcode = opcode}));
}

}  // namespace

Variable::Variable(const Tensor& initial, bool trainable, std::string name)
    : state_(std::make_shared<VariableState>(initial_array(initial), trainable, std::move(name))) {}

DType Variable::dtype() const { return state_->layout().dtype; }
Shape Variable::shape() const { return to_shape(state_->layout().sizes); }
Device Variable::device() const { return state_->device(); }
const std::string& Variable::name() const { return state_->name(); }
bool Variable::trainable() const { return state_->trainable(); }
void Variable::set_trainable(bool trainable) const { state_->set_trainable(trainable); }

Tensor Variable::value() const { return context().read(*this); }

void Variable::assign(const Tensor& value) const {
  if (!ir::decide_equal(value.shape(), shape())) {
    fail("assign: cannot put {} into a variable of shape {}.", value.shape(), shape());
  }
  const Tensor converted = in_dtype_of(*this, "assign", value);
  if (Trace* trace = context().trace) {
    // A branch is differentiated from its graph, which must then show that the flow ends here.
    const Tensor ended = bind(ir::Primitive::StopGradient, {converted});
    trace->assign(*this, identical(ended.shape(), shape())
                             ? ended
                             : bind(ir::Primitive::Reshape, {ended}, {.shape = shape()}));
  } else {
    if (!converted.is_concrete()) fail_on_escaped(converted);
    Journal::note(state_, true);
    state_->store(storable(converted.array(), device()));
  }
}

void Variable::assign_add(const Tensor& change) const {
  update(*this, "assign_add", Opcode::Add, change);
}

void Variable::assign_sub(const Tensor& change) const {
  update(*this, "assign_sub", Opcode::Subtract, change);
}

}  // namespace plait
