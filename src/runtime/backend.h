// The seam between the engine and a device. The traced graph says what, and a back end says how.
#pragma once

#include <optional>
#include <span>

#include "core/allocator.h"
#include "core/kernel.h"
#include "plait/compile_options.h"
#include "runtime/instantiate.h"
#include "runtime/operation.h"
#include "runtime/program.h"

namespace plait::runtime {

enum class Direction : uint8_t { ToDevice, ToHost };

/// A device runs its work in the order that it was queued. All of this is safe from any thread.
class Backend {
 public:
  explicit Backend(Device device) : device_(device) {}
  virtual ~Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

  Device device() const { return device_; }
  virtual DeviceInfo info() = 0;
  virtual DeviceStats stats() = 0;

  // Memory

  /// Counted, and freed in the order of the queued work. Throws `MemoryError`.
  virtual Block allocate(int64_t bytes) = 0;
  /// The same for a program's arena, which has its last address again where its size recurs.
  virtual Block allocate_arena(int64_t bytes) { return allocate(bytes); }
  /// A new block with a copy of the host's bytes. The queued work goes on meanwhile.
  virtual Block upload(const std::byte* from, int64_t bytes) = 0;
  /// Copies after the queued work, as `check` would find it, and waits for the copy.
  virtual void transfer(std::byte* to, const std::byte* from, int64_t bytes,
                        Direction direction) = 0;

  // Compiling

  /// Otherwise the node runs on the host, as all that touch strings do.
  virtual bool supports(ir::Primitive primitive) const = 0;
  /// Whether its kernel can be given an input of one element that lies on the host.
  virtual bool takes_host_scalars(ir::Primitive primitive) const = 0;
  /// Adds to `graph` what a Composite computes. Gives nothing unless it knows better than the body.
  virtual std::vector<ir::Value> lower_composite(ir::Graph& graph, const ir::Node& node,
                                                 std::span<const ir::Value> inputs) const = 0;
  /// This device's passes, for a graph with no Composite.
  virtual Program lower(ir::Graph graph, const CompileOptions& options) = 0;

  // Running

  /// For eager ops and programs alike, so they cannot disagree.
  virtual Kernel prepare(const Operation& operation) = 0;
  /// For a node that its own passes made, and whose graphs have the programs `nested`.
  virtual Kernel prepare_loop(const ir::Node& node, std::span<const Program> nested,
                              const Setting& setting) = 0;
  /// A kernel that does what a program's `steps` do, and may replay their launches as one.
  virtual Kernel capture(Kernel steps) = 0;
  /// Makes the prepared kernels ready to run, so that none fails for want of its code.
  virtual void load_prepared() = 0;
  /// Waits for those of this thread's queued kernels that can fail, and throws the first error.
  virtual void check() = 0;
  /// While set, this thread's launches do nothing if one of those has failed. That keeps the
  /// variables as they were without a wait.
  virtual void skip_after_errors(bool skips) = 0;
  /// Call it after queueing a program. It waits if the host is far ahead of the device.
  virtual void pace() = 0;
  /// Waits for all the queued work.
  virtual void finish() = 0;

  // Beside other libraries, whose work runs in streams of their own

  /// The CUstream of the queued work, or null.
  virtual void* stream() = 0;
  /// Has another stream wait for the work that is queued now.
  virtual void precede(void* stream) = 0;
  /// Waits for every library's work.
  virtual void finish_all_streams() noexcept = 0;

  // Timing

  virtual Mark mark() = 0;
  /// Waits for the last of `marks`, and gives each as a value of `now`.
  virtual std::vector<double> seconds_at(std::span<const Mark> marks) = 0;

 private:
  Device device_;
};

// These are defined in backends/devices.cpp, the one file that knows all back ends.

/// Starts the device on first use, and throws `DeviceError` if it cannot.
Backend& backend_of(Device device);
/// Those that this process has started. It loads no driver.
std::vector<Device> gpus_in_use();
/// What `PLAIT_DEVICE` names, or the CPU.
Device unscoped_device();

}  // namespace plait::runtime
