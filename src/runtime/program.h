// What the compiler makes: a graph to run in order, and a place in memory for each of its values.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "core/kernel.h"
#include "core/sizes/polynomial.h"
#include "ir/graph.h"
#include "runtime/operation.h"

namespace plait::runtime {

/// The name of a Composite whose inputs are variables that the program does not assign. Its results
/// are computed before the other nodes, and kept for later runs.
inline constexpr std::string_view kDerived = "derived";

inline bool is_derived(const ir::Node& node) { return node.attributes.name == kDerived; }

struct Place {
  enum class Kind : uint8_t {
    /// Inputs, constants and views lie where their definition says.
    Given,
    Output,
    /// A buffer of the arena.
    Buffer,
    /// In a program for a GPU, a buffer on the host.
    HostBuffer,
    /// One of the results of the derived nodes, counted through all of them.
    Derived,
  };
  Kind kind = Kind::Given;
  int index = 0;
};

/// The node at `first`, and those after it that share its launch.
std::span<const ir::Node> launch_at(const ir::Graph& graph, int first);

/// Prepares the code that a back end wrote for the nodes of one launch. The kernel's operands are
/// those of each node in turn.
using GeneratedKernel = std::function<Kernel(std::span<const Operation> nodes)>;

/// The graph obeys what kernels need, so running it takes no decisions:
/// - every reshape is a view, and the operands of epilogues and transfers are contiguous;
/// - each output is the whole of a value that a kernel writes, and no other output is;
/// - an update may be given its input's memory.
struct Program {
  ir::Graph graph;
  /// By value.
  std::vector<Place> places;
  /// The bytes of each buffer, as a formula in the symbols.
  std::vector<Dim> buffers;
  std::vector<Dim> host_buffers;
  /// By node, the programs of the graphs that it holds.
  std::vector<std::vector<Program>> nested;
  /// Nodes before this index write no variable, so a failure there changes nothing.
  int commit = 0;
  /// A program for small batches is right at any size, but where one of these fails its memory
  /// would grow, and the general one should run.
  std::vector<Condition> conditions;
  std::shared_ptr<const Program> general;
  /// By the first node of a launch.
  std::map<int, GeneratedKernel> generated;
  /// Whether its kernel goes through `Backend::capture`.
  bool is_captured = false;
  /// As in `CompileOptions`.
  bool waits_at_end = false;
};

/// By node, the bytes of the arena's buffers that hold a value while it runs.
std::vector<int64_t> buffers_in_use(const Program& program, const Bindings& sizes);

}  // namespace plait::runtime
