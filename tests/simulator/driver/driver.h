// The state behind the driver's entry points, and what each of them does first.
//
// One lock covers it all, and is held while kernels are interpreted.
#pragma once

#include <cuda.h>

#include <deque>
#include <memory>
#include <mutex>
#include <new>
#include <unordered_map>

#include "driver/address_space.h"
#include "driver/error.h"
#include "driver/settings.h"
#include "driver/streams.h"
#include "machine/interpreter.h"
#include "ptx/module.h"

namespace simulator {

// Only its accounts are kept: every allocation has addresses of its own.
struct Pool {
  int device;
  uint64_t release_threshold = 0;
  uint64_t used = 0;
  uint64_t reserved = 0;
};

// A device and its primary context, which is the only kind.
struct Device {
  int index;
  StickyError error;
  Stream* legacy_stream = nullptr;
  uint64_t taken_bytes = 0;  // By plain allocations and by what pools reserve.
};

struct LoadedFunction {
  int device;
  const Module* module;
  const Function* function;
  std::optional<size_t> max_dynamic_shared_bytes;  // If it has opted in.
  std::unique_ptr<Kernel> kernel;                  // Decoded when first needed.
};

struct LoadedModule {
  int device;
  std::unique_ptr<Module> module;
  std::unordered_map<std::string_view, LoadedFunction*> functions;
};

using Bounds = std::optional<std::vector<Range>>;

struct BoundLaunch {
  int device;
  Launch launch;
  Bounds bounds;
};

struct GraphNode {
  size_t index;
};

// Instantiating one copies it.
struct Graph {
  int device;
  std::vector<CUgraphNode> nodes;
  std::vector<BoundLaunch> launches;
};

struct Counters {
  int64_t launches = 0;
  int64_t synchronizations = 0;
  int64_t bytes_to_device = 0;
  int64_t bytes_to_host = 0;
  int64_t allocations = 0;
  int64_t live_bytes = 0;
  int64_t modules = 0;
  int64_t overlapped_uploads = 0;
  int64_t library_products = 0;
  int64_t graphs = 0;
  int64_t graph_launches = 0;
  int64_t graph_updates = 0;
  int64_t launches_in_graphs = 0;
};

// Owns objects whose addresses are the caller's handles, and refuses a handle that is stale.
template <class T>
class Handles {
 public:
  T& add(T value) {
    auto object = std::make_unique<T>(std::move(value));
    const void* handle = object.get();
    return *(objects_[handle] = std::move(object));
  }
  T& operator[](const void* handle) const {
    const auto found = objects_.find(handle);
    if (found == objects_.end())
      refuse(CUDA_ERROR_INVALID_HANDLE, "no object has handle {}", handle);
    return *found->second;
  }
  void remove(const void* handle) { objects_.erase(&(*this)[handle]); }

  auto begin() const { return objects_.begin(); }
  auto end() const { return objects_.end(); }

 private:
  std::unordered_map<const void*, std::unique_ptr<T>> objects_;
};

struct Driver {
  explicit Driver(const Settings& settings);

  Device& device(CUdevice ordinal);
  // The device of this thread's context. Throws its sticky error, if it has one.
  Device& current_device();
  // Also takes the handles of the legacy and per-thread streams, as the current device's.
  Stream& stream(CUstream handle);
  // Likewise, but refuses another device's stream.
  Stream& own_stream(CUstream handle);

  // Follows each wait of the host for a device. Throws the device's sticky error, if it has one.
  void finish_synchronization(Device& device);
  void trim(Pool& pool, uint64_t bytes_to_keep);

  const Settings settings;
  std::deque<Device> devices;
  Scheduler scheduler;
  AddressSpace memory;
  Interpreter interpreter;
  Handles<Event> events;
  Handles<Pool> pools;
  Handles<LoadedModule> modules;
  Handles<LoadedFunction> functions;
  Handles<Graph> graphs;
  Handles<Graph> executables;
  Handles<GraphNode> graph_nodes;
  Counters counters;
};

// This thread's stack of contexts.
std::vector<Device*>& context_stack();

// Makes the driver, once. It is never destroyed, since calls may come while the process exits.
void initialise();
// Throws in a child that was forked after cuInit, where another thread may have held the lock.
std::unique_lock<std::mutex> lock_driver();
// Null before cuInit. The caller holds the lock.
Driver* existing_driver();

// Runs the body of an entry point, and turns what it throws into a code.
CUresult guarded(const std::function<void()>& body);
// Likewise, under the lock and after cuInit.
CUresult with_driver(const std::function<void(Driver&)>& body);
// Likewise, with a context current whose device has had no fault.
CUresult with_device(const std::function<void(Driver&, Device&)>& body);

}  // namespace simulator
