// Which device an op or a function runs on: that of a `DeviceScope`, else that of its committed
// tensors, which must agree, else the default.
#pragma once

#include <span>

#include "core/device.h"
#include "plait/tensor.h"

namespace plait {

/// Throws `ValueError` if they are committed to two devices.
std::optional<Device> committed_device(std::string_view op, std::span<const Tensor> tensors);

/// Makes a concrete tensor, and all copies of it, hold to the device that it lies on.
void commit(const Tensor& x);

/// `value`, on the device of `x` if that is where an op on `x` would run. It is for a result that
/// takes only its type from `x`.
Tensor beside(const Tensor& x, const Tensor& value);

/// The device of one trace, as far as its arguments and the state that it has met show it.
class TracePlacement {
 public:
  explicit TracePlacement(std::optional<Device> arguments = std::nullopt) : found_(arguments) {}

  Device device() const { return scope_ ? *scope_ : found_ ? *found_ : default_device(); }
  /// Whether the trace was begun under a `DeviceScope` for this device.
  bool is_scoped_to(Device device) const { return scope_ == device; }

  /// For a variable or a committed tensor that the trace uses. Throws if it has met another device.
  void meet(Device device, std::string_view what);
  /// As `meet`, for a request that copying cannot satisfy.
  void require(Device device, std::string_view what);
  /// Ends the trace, after which `device` no longer depends on the default.
  void settle() { found_ = device(); }

  /// Whether a call made now, with arguments committed to that device, should run where this does.
  bool accepts(std::optional<Device> arguments) const;

 private:
  std::optional<Device> scope_ = scoped_device();
  std::optional<Device> found_;
  bool has_state_ = false;
  /// Whether some of its state lies elsewhere, and is copied because of the scope.
  bool copies_state_ = false;
};

}  // namespace plait
