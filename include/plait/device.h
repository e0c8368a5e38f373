// Where arrays lie and ops run, and what a device can tell of itself.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace plait {

/// `Cuda` is the first GPU. `cuda_device` names the others.
enum class Device : uint8_t { Cpu, Cuda };
/// The CPU, and 32 GPUs.
inline constexpr int kMaxDevices = 33;

/// Throws `ValueError` for an index that no machine has.
Device cuda_device(int index);

/// "cpu" or "cuda:1".
std::string to_string(Device device);

/// From "cpu", "cuda" or "cuda:1"; "gpu" is "cuda". Under an MPI launcher "cuda" is the GPU of the
/// local rank. Throws `DeviceError`, with the cause, unless the device can be used.
Device device_from_name(std::string_view name);

/// The CPU, then each GPU that the driver has.
std::vector<Device> devices();

/// That of this thread's innermost `DeviceScope`, else what `PLAIT_DEVICE` names, else the CPU.
Device default_device();

/// While one lives, this thread's ops run on `device`, and operands elsewhere are copied there.
class DeviceScope {
 public:
  /// Throws `DeviceError` unless the device can be used.
  explicit DeviceScope(Device device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  std::optional<Device> outer_;
};

/// Waits for the work that is queued on every device in use.
void synchronize();

/// The CUstream in which plait queues its work on a GPU, or null for the CPU. Work that you queue
/// there may use the `data()` of an array on that GPU.
void* stream_of(Device device);

/// Whether float32 products on a GPU may round their operands to TF32's 10 bits. They may, unless
/// `PLAIT_TF32` is 0.
bool tf32_enabled();
void set_tf32_enabled(bool enabled);

struct DeviceInfo {
  std::string name;
  /// Whether the driver is the tests' simulator, whose times mean nothing.
  bool is_simulated = false;
  /// Such as 90 for 9.0. This and the versions are 0 for the CPU.
  int compute_capability = 0;
  /// Such as 13000 for CUDA 13.0.
  int driver_version = 0;
  int nvrtc_version = 0;
};

DeviceInfo device_info(Device device);

struct DeviceStats {
  /// Bytes of tensor data, arenas and scratch space now allocated there.
  int64_t live_bytes = 0;
  /// The most that `live_bytes` has been since `reset_peak`.
  int64_t peak_bytes = 0;
  int64_t total_bytes = 0;

  // The rest are 0 for the CPU.
  /// What the driver says all processes use, as nvidia-smi does. It includes the driver's own.
  int64_t driver_bytes = 0;
  /// Kernels that NVRTC compiled, and that came from the cache on disk.
  int64_t kernels_compiled = 0;
  int64_t kernels_cached = 0;
  int64_t launches = 0;
  int64_t bytes_to_device = 0;
  int64_t bytes_to_host = 0;
};

/// Waits for the device first.
DeviceStats device_stats(Device device);
/// As `reset_peak`, for one device.
void reset_device_peak(Device device);

}  // namespace plait
