// A program with its kernels for the sizes it last ran at.
#pragma once

#include <mutex>
#include <span>

#include "core/polynomial.h"
#include "cpu/kernels.h"
#include "runtime/probes.h"
#include "runtime/program.h"

namespace plait::runtime {

/// Safe to run from several threads at once.
class Executable {
 public:
  explicit Executable(Program program) : program_(std::move(program)) {}

  const ir::Graph& graph() const { return program_.graph; }

  /// An update is written over its input if that is `writable`, and otherwise to a new array.
  /// If it throws, no input has changed.
  std::vector<Array> run(const Bindings& sizes, std::span<Array> inputs,
                         const std::vector<bool>& writable, Probe probe = {}) const;

  /// What `run` will allocate beside its outputs.
  int64_t arena_bytes(const Bindings& sizes) const;

 private:
  struct Instance {
    Bindings sizes;
    std::vector<Layout> outputs;
    cpu::Kernel kernel;
  };

  struct Instances {
    std::mutex mutex;
    /// The newest first.
    std::vector<std::shared_ptr<const Instance>> kept;
  };

  Instance make_instance(const Bindings& sizes, Probe probe) const;
  std::shared_ptr<const Instance> instance_for(const Bindings& sizes, Probe probe,
                                               Instances& instances) const;

  const Program program_;
  /// Those with probes are the recorder's to keep, so these pay nothing for profiling.
  mutable Instances instances_;
};

}  // namespace plait::runtime
