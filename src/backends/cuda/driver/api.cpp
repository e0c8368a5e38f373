#include "backends/cuda/driver/api.h"

#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "backends/cuda/driver/shared_library.h"
#include "core/fail.h"

namespace plait::cuda::api {
namespace {

std::atomic<bool> was_forked = false;

std::string describe(const Driver& loaded, Result result) {
  const char* name = nullptr;
  const char* text = nullptr;
  loaded.error_name(result, &name);
  loaded.error_string(result, &text);
  if (name == nullptr || text == nullptr) return fmt::format("error {}", result);
  return fmt::format("{} ({})", text, name);
}

Driver load_driver() {
  // libcuda.so may be the toolkit's stub.
  const char* named = std::getenv("PLAIT_CUDA_DRIVER");
  const SharedLibrary library(named != nullptr && *named != '\0' ? named : "libcuda.so.1");
  if (!library) {
    fail<DeviceError>("there is no CUDA driver: {}. Install NVIDIA's driver, or use the CPU.",
                      library.error());
  }
  Driver loaded;
  library.require(loaded.driver_version, "cuDriverGetVersion");
  loaded.driver_version(&loaded.version);
  if (loaded.version < kOldestDriver) {
    fail<DeviceError>(
        "the driver is for CUDA {}.{}, and plait needs {}.0 or later. Update NVIDIA's driver.",
        loaded.version / 1000, loaded.version % 1000 / 10, kOldestDriver / 1000);
  }
#define PLAIT_LOAD(ours, symbol, ...) library.require(loaded.ours, #symbol);
  PLAIT_CUDA_FUNCTIONS(PLAIT_LOAD)
#undef PLAIT_LOAD
  library.find(loaded.set_bounds, "plaitSimulatorSetBounds");

  Result result = loaded.init(0);
  if (result == kSuccess) result = loaded.device_count(&loaded.devices);
  if (result != kSuccess) {
    fail<DeviceError>("the CUDA driver did not start: {}.", describe(loaded, result));
  }
  if (loaded.devices == 0) fail<DeviceError>("the CUDA driver finds no GPU.");
  pthread_atfork(nullptr, nullptr, [] { was_forked = true; });
  return loaded;
}

}  // namespace

bool is_forked() { return was_forked.load(std::memory_order_relaxed); }

const Driver& driver() {
  if (is_forked()) {
    fail<DeviceError>(
        "CUDA cannot be used in a process that was forked after its first use. Start workers with "
        "the 'spawn' method, or give them NumPy arrays and have them use the CPU.");
  }
  static const Driver loaded = load_driver();
  return loaded;
}

void check(Result result, std::string_view doing) {
  if (result == kSuccess) return;
  const std::string text =
      fmt::format("CUDA failed while {}: {}.", doing, describe(driver(), result));
  if (result == kOutOfMemory) throw MemoryError(text);
  throw DeviceError(text);
}

}  // namespace plait::cuda::api
