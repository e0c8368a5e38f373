// What the host passes to kernels, each of which takes one of these structs. Every size is an
// argument, so no batch size compiles a kernel again. They have no padding, so that a graph can
// compare their bytes. Both sides include this file.
#pragma once

#include <cstddef>
#include <cstdint>

namespace plait::cuda {

inline constexpr int kMostAxes = 12;
/// In a block of any kernel but a product.
inline constexpr int kThreads = 256;
inline constexpr int kWarpSize = 32;

/// Loops, the innermost first, with a stride in bytes for each.
struct Axes {
  int64_t rank;
  int64_t sizes[kMostAxes];
  int64_t strides[kMostAxes];
};

struct Fault {
  /// 0 until a kernel has failed.
  int site;
  int call;
  int64_t first;
  int64_t second;
};

struct Reporter {
  Fault* fault;
  int site;
  /// As `runtime::BackToBack` numbers them.
  int call;
};

// Maps

struct MapOperand {
  /// An address, or the bits of a scalar that came from the host.
  std::byte* data;
  int64_t strides[kMostAxes];
};

/// Loops, the innermost first, that all operands share. A kernel with fewer operands takes a
/// prefix.
template <int kOperands>
struct MapArguments {
  int64_t count;
  int64_t rank;
  int64_t sizes[kMostAxes];
  /// A bit for each operand that is a scalar from the host.
  uint32_t immediates;
  /// Chooses among what the kernel can do.
  int selector;
  /// Of the axis that indices pick from.
  int64_t length;
  int64_t stride;
  Reporter reporter;
  MapOperand operands[kOperands];
};

/// Selectors of an elementwise kernel, after the opcodes. A dtype is added to `kSelectConvert`.
inline constexpr int kSelectIota = 128;
inline constexpr int kSelectConvert = 129;

// Reductions and scans

/// How threads share `results` reductions of `length` elements each.
struct ReducePlan {
  int64_t results;
  int64_t length;
  /// The threads of a block that work on one result: a power of two.
  int lanes;
  /// Whether those are neighbours. Otherwise neighbours work on different results.
  int lanes_are_adjacent;
  /// The blocks that work on one result. If several, each leaves a partial total.
  int64_t splits;
  std::byte* partials;
  std::byte* out;
};

struct ReduceArguments {
  ReducePlan plan;
  const std::byte* in;
  Axes kept;
  Axes reduced;
};

/// The lines along the last axis of an array.
struct Lines {
  const std::byte* data;
  Axes starts;
  int64_t count;
  int64_t length;
  int64_t stride;
};

struct ScanArguments {
  Lines in;
  int64_t lanes;
  std::byte* out;
};

// Sorting

/// Ordered by key, and then by position.
struct SortEntry {
  uint64_t key;
  int64_t position;
};

/// The length of the runs that are sorted before any is merged.
inline constexpr int64_t kFirstRun = 16;

/// One pass of a merge sort that keeps only the first `kept` entries of each run.
struct SortArguments {
  Lines in;
  int64_t is_descending;
  int64_t kept;
  /// The length of the runs that the pass makes, or that it merges in pairs.
  int64_t run;
  /// Each has a place for every element of `in`.
  const SortEntry* from;
  SortEntry* to;
  /// The last pass writes `kept` positions for each line here instead.
  int64_t* out;
};

/// Indices, grouped by the row of the table that they pick.
struct GroupArguments {
  int64_t count;
  /// By position, the row that is picked, or -1.
  const int64_t* rows;
  /// The positions, in the order of their rows and then their own.
  const int64_t* order;
  std::byte* out;
  // For a scatter.
  int64_t columns;
  const std::byte* updates;
  Axes update_rows;
  Axes update_columns;
};

// Generated kernels

/// Which blocks and words of a launch are one task's, and which code it runs.
struct TaskEntry {
  int32_t end_block;
  int16_t first_word;
  int16_t kind;
};

/// The columns of a table's row that each lane of a searching warp updates.
inline constexpr int kScatteredByLane = 4;

// Windows and products

struct WindowAxis {
  int image;
  int positions;
  int taps;
  int stride;
  int dilation;
  int before;
};

/// A window on contiguous images.
struct WindowGeometry {
  WindowAxis axes[kMostAxes - 2];
  int64_t batch;
  int64_t channels;
  /// Products over the axes.
  int64_t positions;
  int64_t taps;
};

struct WindowArguments {
  WindowGeometry window;
  const std::byte* in[3];
  /// Only a filter's gradient is a reduction. The others use `results` and `out`.
  ReducePlan plan;
};

/// A block of `kProductThreads` makes a square tile of a product, a slab of the depth at a time.
inline constexpr int kTile = 64;
inline constexpr int kSlab = 16;
inline constexpr int kProductThreads = 128;

/// One side of a product. Its "lines" are the rows of the left side or the columns of the right.
struct Factor {
  const std::byte* data;
  Axes batch;
  int64_t line_stride;
  int64_t depth_stride;
  /// Whether neighbours in memory are along the depth.
  int64_t is_depth_inner;
};

/// As `plait::Epilogue`. An operand that it does not have is null.
struct EpilogueArguments {
  const std::byte* scale;
  const std::byte* bias;
  const std::byte* addend;
  const std::byte* gate;
  int subtracts;
  int relu;
};

struct ProductArguments {
  Factor left;
  Factor right;
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  /// The blocks that share a tile's depth, and the depth of each. If several, they leave partial
  /// sums.
  int64_t splits;
  int64_t split_depth;
  std::byte* partials;
  std::byte* out;
  EpilogueArguments epilogue;
  /// For a convolution.
  WindowGeometry window;
};

/// A block selects from this many rows of a product, so many columns at a time.
inline constexpr int kTopRows = 32;
inline constexpr int kTopPanel = 128;

struct TopArguments {
  Factor left;
  Factor right;
  /// May be null.
  const std::byte* bias;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t kept;
  /// The blocks that share a row, each of which leaves `kept` leaders.
  int64_t splits;
  uint64_t* leaders;
  int64_t bytes_of_column;
  std::byte* out_columns;
  std::byte* out_scores;
};

/// The elements from one line of a product's operand in shared memory to the next.
constexpr int64_t pitch_of_operand(int64_t width) { return (width + 23) / 16 * 16 - 8; }

// Attention

/// Four axes, with strides in bytes. It is null if there is no such operand.
struct Strided {
  const std::byte* data;
  int64_t strides[4];
};

/// The floats that the gradients keep of each query's softmax.
inline constexpr int kStatistics = 3;

struct AttentionArguments {
  /// Each is (batch, length, heads, width).
  Strided query;
  Strided key;
  Strided value;
  Strided gradient;
  /// Each is (batch, heads, queries, keys).
  Strided bias;
  Strided mask;
  const std::byte* scale;
  int64_t batch;
  int64_t queries;
  int64_t keys;
  int64_t heads;
  /// The heads of the query that share one of the key.
  int64_t group;
  int is_causal;
  /// The bits of a float.
  uint32_t unseen_score;
  std::byte* statistics;
  std::byte* outs[3];
};

}  // namespace plait::cuda
