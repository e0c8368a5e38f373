#include "trace/placement.h"

#include "trace/bind.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait {

std::optional<Device> committed_device(std::string_view op, std::span<const Tensor> tensors) {
  std::optional<Device> found;
  for (const Tensor& x : tensors) {
    if (!x.data().is_committed) continue;
    const Device device = x.data().array.device();
    if (found && device != *found) {
      fail(
          "{}: one tensor is on {} and another on {}. Move one with plait.asarray(x, device=...), "
          "or name the device to run on with plait.device.",
          op, *found, device);
    }
    found = device;
  }
  return found;
}

void commit(const Tensor& x) {
  // Other threads may be reading the flag of a tensor that has it.
  if (x.data().is_committed || x.dtype() == DType::String) return;
  const_cast<detail::TensorData&>(x.data()).is_committed = true;
}

Tensor beside(const Tensor& x, const Tensor& value) {
  if (context().trace != nullptr || scoped_device() || !x.data().is_committed) return value;
  const bool is_all_on_cpu = x.device() == Device::Cpu && default_device() == Device::Cpu;
  return is_all_on_cpu ? value : to_device(value, x.device());
}

void TracePlacement::meet(Device device, std::string_view what) {
  has_state_ = true;
  if (scope_) {
    copies_state_ |= device != *scope_;
  } else {
    require(device, what);
  }
}

void TracePlacement::require(Device device, std::string_view what) {
  if ((scope_ || found_) && device != this->device()) {
    fail(
        "{} is on {}, but the rest of this traced function is on {}. Keep its tensors and "
        "variables on one device, or call it under plait.device to have them copied there.",
        what, device, this->device());
  }
  has_state_ = true;
  found_ = device;
}

bool TracePlacement::accepts(std::optional<Device> arguments) const {
  if (scoped_device()) return *scoped_device() == device();
  if (copies_state_) return false;
  return arguments ? *arguments == device() : has_state_ || default_device() == device();
}

Device Tensor::device() const {
  if (is_concrete()) return data().array.device();
  if (context().trace == nullptr) fail_on_escaped(*this);
  return device_for(dtype(), context().trace->root().placement.device());
}

Tensor to_device(const Tensor& x, Device device) {
  if (x.dtype() == DType::String) return x;
  if (x.is_concrete() && x.data().is_committed && x.device() == device) return x;
  if (Trace* trace = context().trace) {
    trace->root().placement.require(device, "the result of a move");
    return x;
  }
  return bind(ir::Primitive::Transfer, {x}, {.device = device});
}

}  // namespace plait
