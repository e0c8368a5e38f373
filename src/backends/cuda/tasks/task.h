// A node as generated code that some of a launch's blocks run, so that several can share a launch.
#pragma once

#include <optional>
#include <string>

#include "backends/cuda/kernels/kernels.h"
#include "runtime/program.h"

namespace plait::cuda {

/// A kernel's parameters have 4 KiB, and these are not all of them.
inline constexpr int kMostWords = 480;

/// Its arguments are words of 64 bits: the node's operands, its sizes, and two for each fault.
struct Task {
  struct Extent {
    int64_t blocks = 0;
    std::vector<int64_t> sizes;
  };

  /// Statements on the `task` of device/task.cuh, and on `shared` memory.
  std::string body;
  /// The files of device/ that they need.
  std::vector<std::string_view> headers;
  int operands = 0;
  int sizes = 0;
  std::vector<std::shared_ptr<const FaultSite>> faults;
  int64_t shared_bytes = 0;
  /// Gives nothing at sizes where the node's own kernel does better.
  std::function<std::optional<Extent>(const runtime::Operation&)> measure;
  /// Whether there are such sizes.
  bool may_decline = false;
  /// Whether its output must begin as a copy of its first input.
  bool updates_first_input = false;

  /// With its entry in the launch's list.
  int words() const { return 1 + operands + sizes + 2 * static_cast<int>(faults.size()); }
};

/// What is known of a graph's inputs: those of a nested one may have any strides.
enum class Inputs : uint8_t { Contiguous, Strided };

/// Empty for a node that has only a kernel of its own. `graph` obeys `runtime::Program`'s rules.
std::optional<Task> task_of(const ir::Graph& graph, const ir::Node& node, Inputs inputs);

/// For a Tiled node.
Task tiled_task(const ir::Graph& graph, const ir::Node& node);

/// Writes the kernels of a program's shared launches and fused loops.
void generate_kernels(Gpu& gpu, runtime::Program& program, Inputs inputs = Inputs::Contiguous);

}  // namespace plait::cuda
