// Turns a program, at concrete sizes, into one kernel. Programs nest because kernels do.
#pragma once

#include <span>

#include "core/kernel.h"
#include "core/sizes/polynomial.h"
#include "runtime/program.h"
#include "runtime/record/probes.h"

namespace plait::runtime {

/// The circumstances that a program or a node runs in.
struct Setting {
  Device device = Device::Cpu;
  Bindings sizes;
  std::span<const Layout> inputs;
  /// Contiguous, except where a copy writes them.
  std::span<const Layout> outputs;
  int workers = 1;
  bool interruptible = false;
  Probe probe;
  /// Whether its updates are of variables, so that the device's errors must be known before them.
  bool is_outermost = false;
};

/// The kernel's operands are the program's inputs, then its outputs; its scratch is the arena.
/// An outermost program has more operands: a `std::function<void()>` that it calls before it writes
/// any update, and then the results of its derived nodes.
/// It refers to the program's constants, so the program must outlive it.
Kernel instantiate(const Program& program, const Setting& setting);

/// The kernel of a node that holds graphs, whose programs are `nested`.
Kernel instantiate_nested(const ir::Node& node, std::span<const Program> nested,
                          const Setting& setting);

}  // namespace plait::runtime
