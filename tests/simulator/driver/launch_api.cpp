// The entry points that load modules and launch their kernels.

#include <algorithm>
#include <cstring>

#include "decode/decoder.h"
#include "driver/extensions.h"
#include "driver/launch.h"

using namespace simulator;

namespace {

thread_local Bounds next_bounds;

// Global memory as one launch may use it.
class LaunchMemory final : public GlobalMemory {
 public:
  LaunchMemory(AddressSpace& memory, int device, const Position& position, const Bounds& bounds)
      : memory_(memory), device_(device), position_(position), bounds_(bounds) {}

  Window open(uint64_t address, size_t size, bool writes) override {
    auto [allocation, range] = memory_.open({address, address + size}, writes, device_, position_);
    if (bounds_ && allocation->kind == Allocation::kDevice) {
      const Range bound = find_bound(*bounds_, address, size);
      range = {std::max(range.begin, bound.begin), std::min(range.end, bound.end)};
    }
    return {range.begin, range.end, allocation->range.begin, &allocation->storage()};
  }

  void forget_stamps() override { memory_.forget_stamps(); }

 private:
  static Range find_bound(const std::vector<Range>& bounds, uint64_t address, size_t size) {
    const auto distance = [&](const Range& range) {
      return address < range.begin ? range.begin - address : address + size - range.end;
    };
    const Range* nearest = nullptr;
    for (const Range& range : bounds) {
      if (range.holds(address, size)) return range;
      if (!nearest || distance(range) < distance(*nearest)) nearest = &range;
    }
    if (!nearest) fail(FaultKind::kOverrun, "when the launch was given no values");
    fail(
        FaultKind::kOverrun,
        "which is outside the launch's values: at offset {} of the nearest, number {}, of {} bytes",
        static_cast<int64_t>(address - nearest->begin), nearest - bounds.data(),
        nearest->end - nearest->begin);
  }

  AddressSpace& memory_;
  int device_;
  const Position& position_;
  const Bounds& bounds_;
};

void place_variables(AddressSpace& memory, Module& module, int device) {
  for (auto& [name, variable] : module.variables) {
    if (variable.space != Space::kGlobal && variable.space != Space::kConst) continue;
    const auto kind =
        variable.space == Space::kConst ? Allocation::kConstant : Allocation::kVariable;
    variable.address =
        memory.allocate(kind, std::max<size_t>(variable.size, 1), device).range.begin;
  }
  for (const auto& [name, variable] : module.variables) {
    if (variable.address == 0 || variable.initial.empty()) continue;
    std::byte* data = memory.find(variable.address)->storage().data();
    std::copy(variable.initial.begin(), variable.initial.end(), data);
    for (const Variable::Relocation& relocation : variable.relocations) {
      const auto target = module.variables.find(relocation.variable);
      if (target == module.variables.end()) {
        fail(FaultKind::kInvalidPtx, "{} points to {}, which is no variable", name,
             relocation.variable);
      }
      uint64_t pointer = 0;
      std::memcpy(&pointer, data + relocation.offset, sizeof pointer);
      pointer += target->second.address;
      std::memcpy(data + relocation.offset, &pointer, sizeof pointer);
    }
  }
}

const Kernel& kernel_of(LoadedFunction& loaded) {
  if (!loaded.kernel) loaded.kernel = decode(*loaded.module, *loaded.function);
  const Kernel& kernel = *loaded.kernel;
  if (kernel.parameter_bytes > kMaxParameterBytes) {
    refuse(CUDA_ERROR_INVALID_PTX, "too many argument bytes: kernel {} has {}, and the limit is {}",
           kernel.name, kernel.parameter_bytes, kMaxParameterBytes);
  }
  if (kernel.static_shared_bytes > kDefaultSharedBytes) {
    refuse(CUDA_ERROR_INVALID_PTX,
           "too much shared memory: kernel {} declares {} bytes, and the limit is {}", kernel.name,
           kernel.static_shared_bytes, kDefaultSharedBytes);
  }
  return kernel;
}

void check_dimensions(std::string_view what, const Dim3& size, const unsigned (&limits)[3],
                      std::string_view kernel) {
  for (int axis = 0; axis < 3; ++axis) {
    if (size[axis] > 0 && size[axis] <= limits[axis]) continue;
    refuse(CUDA_ERROR_INVALID_VALUE, "{} {}: kernel {} is launched with ({}, {}, {})",
           size[axis] == 0 ? "empty" : "oversized", what, kernel, size[0], size[1], size[2]);
  }
}

void check_limits(const Launch& launch, const LoadedFunction& loaded) {
  const Kernel& kernel = *launch.kernel;
  check_dimensions("grid", launch.grid_size, kMaxGridSize, kernel.name);
  check_dimensions("block", launch.block_size, kMaxBlockSize, kernel.name);
  const uint64_t threads = launch.block_size[0] * launch.block_size[1] * launch.block_size[2];
  const Function& function = *loaded.function;
  const uint64_t limit = function.max_threads != 0 ? function.max_threads : kMaxThreadsPerBlock;
  if (threads > std::min<uint64_t>(limit, kMaxThreadsPerBlock)) {
    refuse(CUDA_ERROR_INVALID_VALUE, "oversized block: kernel {} has {} threads, and may have {}",
           kernel.name, threads, limit);
  }
  if (function.required_threads != 0 && threads != function.required_threads) {
    refuse(CUDA_ERROR_INVALID_VALUE, "kernel {} has {} threads, and requires {}", kernel.name,
           threads, function.required_threads);
  }
  const size_t allowed =
      loaded.max_dynamic_shared_bytes.value_or(kDefaultSharedBytes - kernel.static_shared_bytes);
  if (launch.dynamic_shared_bytes > allowed) {
    refuse(CUDA_ERROR_INVALID_VALUE,
           "too much shared memory: kernel {} asks for {} dynamic bytes, and may have {} unless "
           "cuFuncSetAttribute allows more",
           kernel.name, launch.dynamic_shared_bytes, allowed);
  }
}

}  // namespace

Bounds simulator::take_bounds() { return std::exchange(next_bounds, std::nullopt); }

BoundLaunch simulator::bind_launch(Driver& driver, const Device& device,
                                   const CUDA_KERNEL_NODE_PARAMS& given, Bounds bounds) {
  LoadedFunction& function = driver.functions[given.func];
  if (function.device != device.index) {
    refuse(CUDA_ERROR_INVALID_HANDLE, "the kernel was loaded on device {}", function.device);
  }
  const Kernel& kernel = kernel_of(function);
  if (given.extra || (!given.kernelParams && !kernel.parameters.empty())) {
    refuse(CUDA_ERROR_INVALID_VALUE, "the simulator takes arguments only as kernelParams");
  }
  Launch launch{&kernel,
                {given.gridDimX, given.gridDimY, given.gridDimZ},
                {given.blockDimX, given.blockDimY, given.blockDimZ},
                given.sharedMemBytes};
  check_limits(launch, function);
  launch.parameters.resize(kernel.parameter_bytes);
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const auto [offset, size] = kernel.parameters[i];
    std::memcpy(launch.parameters.data() + offset, given.kernelParams[i], size);
  }
  return {device.index, std::move(launch), std::move(bounds)};
}

void simulator::enqueue_launch(Driver& driver, Stream& stream, BoundLaunch launch) {
  auto run = [&driver, own = std::move(launch)](const Position& position) {
    LaunchMemory memory(driver.memory, own.device, position, own.bounds);
    driver.interpreter.run(own.launch, memory);
  };
  driver.scheduler.enqueue(stream, std::move(run), /*is_kernel=*/true);
  ++driver.counters.launches;
}

void plaitSimulatorSetBounds(const uint64_t* ranges, int count) {
  std::vector<Range>& bounds = next_bounds.emplace();
  for (int i = 0; i < count; ++i) bounds.push_back({ranges[2 * i], ranges[2 * i + 1]});
}

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return with_device([&](Driver& driver, Device& device) {
    const std::string_view text = static_cast<const char*>(image);
    if (text.starts_with("\177ELF")) {
      refuse(CUDA_ERROR_INVALID_IMAGE, "the simulator runs PTX, and was given a cubin");
    }
    auto module = std::make_unique<Module>(std::string(text));
    if (module->target > driver.settings.card.capability) {
      fail(FaultKind::kInvalidPtx, "the module is for sm_{}, and the device is sm_{}",
           module->target, driver.settings.card.capability);
    }
    place_variables(driver.memory, *module, device.index);
    *handle = reinterpret_cast<CUmodule>(&driver.modules.add({device.index, std::move(module)}));
    ++driver.counters.modules;
  });
}

CUresult cuModuleGetFunction(CUfunction* handle, CUmodule module_handle, const char* name) {
  return with_device([&](Driver& driver, Device&) {
    LoadedModule& loaded = driver.modules[module_handle];
    const auto found = loaded.module->functions.find(name);
    if (found == loaded.module->functions.end() || !found->second.is_entry) {
      refuse(CUDA_ERROR_NOT_FOUND, "the module has no kernel {}", name);
    }
    LoadedFunction*& function = loaded.functions[found->first];
    if (!function) {
      function = &driver.functions.add({loaded.device, loaded.module.get(), &found->second});
    }
    *handle = reinterpret_cast<CUfunction>(function);
  });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return with_device([&](Driver& driver, Device&) {
    LoadedFunction& function = driver.functions[handle];
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) return;  // Only a hint.
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value < 0) {
      refuse(CUDA_ERROR_INVALID_VALUE, "cannot set function attribute {} to {}",
             static_cast<int>(attribute), value);
    }
    const Kernel& kernel = kernel_of(function);
    const size_t limit = driver.settings.card.shared_bytes_per_block;
    if (kernel.static_shared_bytes + value > limit) {
      refuse(CUDA_ERROR_INVALID_VALUE,
             "too much shared memory: kernel {} asks for {} bytes, and the device allows {}",
             kernel.name, kernel.static_shared_bytes + value, limit);
    }
    function.max_dynamic_shared_bytes = value;
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void** arguments, void** extra) {
  Bounds bounds = take_bounds();
  return with_device([&](Driver& driver, Device& device) {
    Stream& stream = driver.own_stream(stream_handle);
    const CUDA_KERNEL_NODE_PARAMS given{handle,  grid_x,  grid_y,       grid_z,    block_x,
                                        block_y, block_z, shared_bytes, arguments, extra};
    enqueue_launch(driver, stream, bind_launch(driver, device, given, std::move(bounds)));
  });
}
