// Names the devices, and finds the back end of each.
#include <atomic>
#include <charconv>
#include <cstdlib>

#include "backends/cpu/backend.h"
#include "backends/cuda/backend.h"
#include "core/device.h"

namespace plait {
namespace {

std::optional<int> whole_number(std::string_view text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_whole = error == std::errc() && end == text.data() + text.size() && number >= 0;
  return is_whole ? std::optional(number) : std::nullopt;
}

/// The place of this process among those that an MPI launcher started on this machine.
int local_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}) {
    if (const char* text = std::getenv(name)) return whole_number(text).value_or(0);
  }
  return 0;
}

Device device_from_environment() {
  const char* name = std::getenv("PLAIT_DEVICE");
  if (name == nullptr || *name == '\0') return Device::Cpu;
  try {
    return device_from_name(name);
  } catch (const ValueError& error) {
    fail("PLAIT_DEVICE: {}", error.what());
  } catch (const DeviceError& error) {
    fail<DeviceError>("PLAIT_DEVICE is {}, but {}", name, error.what());
  }
}

std::atomic<bool>& tf32_switch() {
  static std::atomic<bool> enabled = [] {
    const char* given = std::getenv("PLAIT_TF32");
    const std::string_view text = given != nullptr ? given : "";
    if (!text.empty() && text != "0" && text != "1")
      fail("PLAIT_TF32 must be 0 or 1, not '{}'.", text);
    return text != "0";
  }();
  return enabled;
}

}  // namespace

runtime::Backend& runtime::backend_of(Device device) {
  return device == Device::Cpu ? cpu::backend() : cuda::backend(index_of(device) - 1);
}

Device cuda_device(int index) {
  if (index < 0 || index >= kMaxDevices - 1) fail("there is no device cuda:{}.", index);
  return static_cast<Device>(index_of(Device::Cuda) + index);
}

std::string to_string(Device device) {
  return device == Device::Cpu ? "cpu" : fmt::format("cuda:{}", index_of(device) - 1);
}

Device device_from_name(std::string_view name) {
  std::string kind(name.substr(0, name.find(':')));
  std::ranges::transform(kind, kind.begin(), [](unsigned char c) { return std::tolower(c); });
  const bool has_index = kind.size() < name.size();
  const auto index = has_index ? whole_number(name.substr(kind.size() + 1)) : 0;
  if (kind == "cpu" && index == 0) return Device::Cpu;
  if ((kind != "cuda" && kind != "gpu") || !index) {
    fail("'{}' is not a device. Name one as 'cpu', 'cuda' or 'cuda:1'.", name);
  }
  // Where ranks outnumber the GPUs that they can see, they share them.
  return cuda::backend(has_index ? *index : local_rank() % cuda::require_device_count()).device();
}

std::vector<Device> devices() {
  std::vector<Device> all = {Device::Cpu};
  for (int i = 0, count = cuda::device_count(); i < count; ++i) all.push_back(cuda_device(i));
  return all;
}

Device runtime::unscoped_device() {
  static const Device chosen = device_from_environment();
  return chosen;
}

Device default_device() { return scoped_device() ? *scoped_device() : runtime::unscoped_device(); }

DeviceScope::DeviceScope(Device device) : outer_(scoped_device()) {
  scoped_device() = runtime::backend_of(device).device();
}

DeviceScope::~DeviceScope() { scoped_device() = outer_; }

std::vector<Device> runtime::gpus_in_use() { return cuda::started_devices(); }

void synchronize() {
  for (const Device device : runtime::gpus_in_use()) runtime::backend_of(device).finish();
}

void* stream_of(Device device) { return runtime::backend_of(device).stream(); }

bool tf32_enabled() { return tf32_switch().load(std::memory_order_relaxed); }
void set_tf32_enabled(bool enabled) { tf32_switch() = enabled; }

DeviceInfo device_info(Device device) { return runtime::backend_of(device).info(); }
DeviceStats device_stats(Device device) { return runtime::backend_of(device).stats(); }

}  // namespace plait
