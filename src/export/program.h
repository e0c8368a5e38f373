// An exported function in memory, and the steps between it, a trace and a file.
//
// A stored graph has no types. They are inferred when it is loaded, and again for each trace of the
// loaded function, so a file is never believed about what a kernel may read or write.
#pragma once

#include <functional>

#include "core/sizes/size_scope.h"
#include "export/callees.h"
#include "export/container.h"
#include "ir/graph.h"
#include "plait/export.h"

namespace plait {
class TracedFunction;
}

namespace plait::stored {

/// Passes recurse over nested graphs, and over the terms of a size.
inline constexpr int kMostDepth = 64;
inline constexpr int64_t kMostWeight = 4096;

/// How many terms and factors it takes to write `size` out.
int64_t weight_of(const Dim& size);

struct Graph;

struct Node {
  ir::Primitive primitive{};
  /// Each is an input of the graph, or an output of an earlier node.
  std::vector<ir::Value> inputs;
  size_t output_count = 0;
  /// With no graphs and no callee.
  ir::Attributes attributes;
  std::vector<Graph> graphs;
  CalleeMaker callee;
  /// An earlier node, or -1.
  int extends = -1;
};

struct Graph {
  size_t input_count = 0;
  std::vector<Node> nodes;
  std::vector<ir::Value> outputs;
};

struct Program {
  /// For messages.
  std::string name;
  std::vector<LoadedFunction::Port> arguments;
  std::vector<LoadedFunction::Port> results;
  /// The symbol of each free axis of the arguments, in order, and its value in the trace.
  std::vector<std::pair<Dim, int64_t>> free_sizes;
  std::vector<Guard> guards;
  std::vector<Variable> variables;
  /// The variable that each output after the results is assigned to.
  std::vector<size_t> updates;
  Graph graph;
  std::string nesting;
};

/// What a file says of a function beside its graph.
struct Description {
  ExportOptions options;
  std::string nesting;
};

struct Encoded {
  std::vector<std::byte> program;
  /// Those that are not strings, contiguous.
  std::vector<Array> arrays;
};

/// `traced` must not have been compiled. Throws `NotImplementedError` for what no file can hold.
Encoded encode(const TracedFunction& traced, const Description& description);

/// Gives the elements of each array in turn.
using ArraySource = std::function<Array(DType, const Ints&)>;

/// Checks every index, count and word. The results' specs are left for `verify`.
Program decode(Bytes bytes, const ArraySource& next_array);

/// The graph for arguments of these types, which fit the program's. It checks the guards, the
/// attributes and the shape rules, with `decide`.
ir::Graph build(const Program& program, std::vector<ir::Type> arguments);

/// Builds it for the traced sizes, and so finds the results' specs.
void verify(Program& program);

/// Tensors for a trace to take its types from. They hold no memory.
Tensors stand_ins(const std::vector<TensorSpec>& signature, const ExportOptions& options);

/// Encodes `traced`, checks that it will load, and writes it.
void save(const TracedFunction& traced, const Description& description, const std::string& path);

}  // namespace plait::stored
