// What the whole engine needs to know of devices, short of using one.
#pragma once

#include <optional>

#include "core/fail.h"
#include "plait/device.h"

namespace plait {

/// The device of this thread's innermost `DeviceScope`.
inline std::optional<Device>& scoped_device() {
  thread_local std::optional<Device> device;
  return device;
}

constexpr int index_of(Device device) { return static_cast<int>(device); }

/// Where a value of `dtype` lies in work on `device`.
constexpr Device device_for(DType dtype, Device device) {
  return dtype == DType::String ? Device::Cpu : device;
}

}  // namespace plait

template <>
struct fmt::formatter<plait::Device> : plait::ToStringFormatter<plait::Device> {};
