// A program with its kernels for the sizes it last ran at.
#pragma once

#include <mutex>
#include <span>

#include "core/kernel.h"
#include "core/process_mutex.h"
#include "core/sizes/polynomial.h"
#include "runtime/program.h"
#include "runtime/record/probes.h"

namespace plait::runtime {

/// Safe to run from several threads at once.
class Executable {
 public:
  Executable(Program program, Device device);

  const ir::Graph& graph() const { return program_.graph; }

  /// The inputs whose packed copies may outlast a run.
  const std::vector<int>& cached_inputs() const { return cached_inputs_; }

  /// Inputs may lie anywhere. On a GPU the run may not be over when this returns, but cannot fail.
  /// An update is written over its input if that is `writable`, and otherwise to a new array.
  /// If it throws, no input has changed. Packed weights are reused while `version` is unchanged.
  /// `claim` is called once before the first update is written, and may clear entries of
  /// `writable`.
  std::vector<Array> run(const Bindings& sizes, std::span<Array> inputs,
                         const std::vector<bool>& writable, Probe probe = {},
                         std::optional<uint64_t> version = {},
                         const std::function<void()>& claim = {}) const;

  /// What `run` will allocate beside its outputs.
  int64_t arena_bytes(const Bindings& sizes) const;

 private:
  struct Instance {
    Bindings sizes;
    std::vector<Layout> outputs;
    /// No other instance has had it, or will.
    uint64_t serial = 0;
    bool uses_tf32 = false;
    Kernel kernel;
  };

  struct Instances {
    ProcessMutex<std::mutex> mutex;
    /// The newest first.
    std::vector<std::shared_ptr<const Instance>> kept;
  };

  Instance make_instance(const Bindings& sizes, Probe probe) const;
  std::shared_ptr<const Instance> instance_for(const Bindings& sizes, Probe probe,
                                               Instances& instances) const;

  Device device_of(ir::Value value) const { return graph().on_host(value) ? Device::Cpu : device_; }
  void run_on_gpu(const Kernel& kernel, Operands operands) const;

  const Program program_;
  const Device device_;
  std::vector<int> cached_inputs_;
  /// Those with probes are the recorder's to keep, so these pay nothing for profiling.
  mutable Instances instances_;
};

}  // namespace plait::runtime
