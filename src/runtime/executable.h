// A program with its kernels for the sizes it last ran at.
#pragma once

#include <mutex>
#include <span>

#include "core/arithmetic.h"
#include "core/kernel.h"
#include "core/process_mutex.h"
#include "core/sizes/polynomial.h"
#include "core/variable_state.h"
#include "runtime/program.h"
#include "runtime/record/probes.h"

namespace plait::runtime {

/// Safe to run from several threads at once.
class Executable {
 public:
  Executable(Program program, Device device);

  const ir::Graph& graph() const { return program_.graph; }

  /// A derived node, of the program or of its general form.
  struct Derivation {
    const ir::Node* node = nullptr;
    /// The positions of its inputs among the program's.
    std::vector<int> inputs;
    std::shared_ptr<const Executable> recipe;
  };
  const std::vector<Derivation>& derivations() const { return derivations_; }

  /// `derived` has an entry for each derivation. Computes those that a run at `sizes` needs and
  /// that are null, and tells whether there were any.
  bool derive(const Bindings& sizes, std::span<const Array> inputs,
              std::span<DerivedArrays> derived, Probe probe = {}) const;

  /// Inputs may lie anywhere. On a GPU the run may not be over when this returns, but cannot fail,
  /// except under `BackToBack`.
  /// An update is written over its input if that is `writable`, and otherwise to a new array.
  /// If it throws, no input has changed. `derived` is as `derive` leaves it. `claim` is called once
  /// before the first update is written, and may clear entries of `writable`.
  std::vector<Array> run(const Bindings& sizes, std::span<Array> inputs,
                         const std::vector<bool>& writable, Probe probe = {},
                         std::span<const DerivedArrays> derived = {},
                         const std::function<void()>& claim = {}) const;

  /// What `derive` and `run` will allocate beside the outputs.
  int64_t temporary_bytes(const Bindings& sizes) const;

 private:
  struct Instance {
    Bindings sizes;
    std::vector<Layout> outputs;
    Range derivations;
    bool uses_tf32 = false;
    Kernel kernel;
  };

  struct Instances {
    ProcessMutex<std::mutex> mutex;
    /// The newest first.
    std::vector<std::shared_ptr<const Instance>> kept;
  };

  bool needs_general(const Bindings& sizes) const;
  Range derivations_at(const Bindings& sizes) const;
  Instance make_instance(const Bindings& sizes, Probe probe) const;
  std::shared_ptr<const Instance> instance_for(const Bindings& sizes, Probe probe,
                                               Instances& instances) const;

  Device device_of(ir::Value value) const { return graph().on_host(value) ? Device::Cpu : device_; }
  void run_on_gpu(const Kernel& kernel, Operands operands) const;

  const Program program_;
  const Device device_;
  std::vector<Derivation> derivations_;
  /// Where those of the general form begin.
  int64_t own_derivations_ = 0;
  /// Those with probes are the recorder's to keep, so these pay nothing for profiling.
  mutable Instances instances_;
};

}  // namespace plait::runtime
