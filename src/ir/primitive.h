// The operations that graphs are made of. Each states its shape rule and how its axes relate.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/opcode.h"
#include "core/window.h"
#include "plait/array.h"
#include "plait/dim.h"

namespace plait {
struct Formula;
}

namespace plait::ir {

struct Type {
  DType dtype = DType::Float32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  Dim bytes() const { return product(shape) * size_of(dtype); }
};

inline bool is_constant(const Shape& shape) {
  return std::ranges::all_of(shape, &Dim::is_constant);
}

/// "float32(batch, 64)".
std::string to_string(const Type& type);

// X(primitive): its inputs; the attributes it reads.
#define PLAIT_PRIMITIVES(X)                                                                      \
  X(Constant)     /* none; constant */                                                           \
  X(Size)         /* none; starts = {the size}, which it gives as an int64 scalar */             \
  X(Iota)         /* an int64 scalar to count from; shape */                                     \
  X(Elementwise)  /* operands, which broadcast as in NumPy; opcode */                            \
  X(Chain)        /* the formula's inputs, which broadcast to every result; formula, shape */    \
  X(Convert)      /* x; dtype. It always makes a contiguous copy */                              \
  X(StopGradient) /* x */                                                                        \
  X(Broadcast)    /* x; shape */                                                                 \
  X(Transpose)    /* x; axes */                                                                  \
  X(Reshape)      /* x; shape */                                                                 \
  X(Slice)        /* x; starts, steps, shape */                                                  \
  X(Pad)          /* x, to be that slice of zeros; starts, steps, shape */                       \
  X(Concatenate)  /* parts; axes = {axis} */                                                     \
  X(Reduce)       /* x; combiner, axes */                                                        \
  X(ArgReduce)    /* x, along its last axis; combiner */                                         \
  X(Argsort)      /* x, along its last axis */                                                   \
  X(ArgLargest)   /* x, along its last axis; starts = {how many} */                              \
  X(Cumulative)   /* x, along its last axis; combiner */                                         \
  X(Gather)       /* table, int64 indices; axes = {the axis indexed, after batch axes} */        \
  X(Scatter)      /* table, int64 indices, updates; axes as for Gather, combiner */              \
  X(LastEqual)    /* indices, each to the position of the last for its row; starts = {rows} */   \
  X(Unfold)       /* This and the next six are those of Slide, in core/window.h; */              \
  X(Fold)         /* window, starts = the padding before each of its axes, */                    \
  X(WindowMax)    /* and shape, unless the inputs imply it */                                    \
  X(WindowRoute)                                                                                 \
  X(WindowDot)                                                                                   \
  X(WindowSpread)                                                                                \
  X(WindowFilter)                                                                                \
  X(Matmul)    /* a, b, of one rank, then the epilogue's operands; epilogue, is_exact */         \
  X(Call)      /* what the callee takes; callee */                                               \
  X(Cond)      /* a bool scalar, then the inputs of both graphs; graphs = {then, else} */        \
  X(While)     /* state, captured values, whether to start; graphs = {body}, loop */             \
  X(Scan)      /* state, sequences, captured values; graphs = {body}, loop, starts = {length} */ \
  X(WithSize)  /* captured values, an int64 scalar; graphs, starts = {the symbol for it} */      \
  X(Effect)    /* a token, which it passes on, then what the effect is given; effect */          \
  X(Composite) /* its graph's inputs; graphs = {body}, name, and what that name needs */         \
  X(Transfer)  /* x; device. In a program: from the host to the device, or back */               \
  X(Native)    /* one back end's own op; native, and what that needs */                          \
  X(Tiled)     /* the body's inputs but its first; graphs = {body}, tiling */

enum class Primitive : uint8_t {
#define PLAIT_ENUMERATOR(primitive) primitive,
  PLAIT_PRIMITIVES(PLAIT_ENUMERATOR)
#undef PLAIT_ENUMERATOR
};

struct Callee;
struct Graph;
struct NativeOp;

inline constexpr int kNoAxis = -1;

/// How a Tiled node cuts [0, extent) into tiles. Its body takes the tile's first index, then the
/// inputs; every cut axis is a multiple of `rows` there, and the same multiple of `extent` outside.
struct Tiling {
  struct Output {
    /// The axis that the tiles are joined along, or `kNoAxis` if they are combined.
    int axis = kNoAxis;
    Combiner combiner = Combiner::Sum;
  };

  Dim extent;
  /// The symbol for the length of a tile.
  Dim rows;
  /// The axis that is cut, or `kNoAxis` for an input that every tile sees whole.
  std::vector<int> input_axes;
  std::vector<Output> outputs;
  /// A tile length chosen by the user or for a generated kernel, or 0.
  int64_t forced_rows = 0;
  /// Only where the loop is one generated kernel of a GPU: the blocks that share its tiles. Its
  /// body is then final, and its inputs are contiguous.
  std::optional<Dim> blocks;

  /// Whether an output has each block's own total, along a new first axis.
  bool gives_partials(size_t output) const { return blocks && outputs[output].axis == kNoAxis; }
};

/// How a node runs its graphs, the stages, on a few lines of an image at a time. Lines are the
/// indices of the axis after the batch. Each stage takes the node's inputs, but for the first, in
/// whose place it gets the lines that it needs of the stage before it.
struct Banding {
  struct Stage {
    /// Of its whole result.
    Dim lines;
    /// Line i of that needs `reach` lines, from i * stride - before on. Any beyond the image are
    /// padding.
    Dim before;
    int64_t stride = 1;
    int64_t reach = 1;
  };

  // The symbols in which each stage's graph states what one run of it takes and gives. An input
  // whose shape has `images` or `output_lines` is cut to match.
  Dim images;
  Dim input_lines;
  Dim output_lines;
  Dim before;
  std::vector<Stage> stages;
  /// The lines of a band if the user chose them, or 0.
  int64_t forced_lines = 0;
};

/// A loop's body gives its next state first. While's then gives whether to go on, and its node the
/// number of iterations; Scan's gives rows, which its node stacks.
struct Loop {
  int state = 0;
  /// Inputs that a Scan's body gets one row of at a time.
  int sequences = 0;
  bool reverse = false;
  /// Names a Scan's body. A Scan that `extends` that name gives the same outputs first, then more.
  uint32_t name = 0;
  uint32_t extends = 0;
};

/// How small integers stand for a matrix of floats. An element is (code - zero) * scale, where each
/// row belongs to a group, and each group has a zero and a scale for every column.
struct Coding {
  /// 4 or 8. The codes lie from `lowest` to `lowest + 2^bits - 1`.
  int bits = 0;
  int lowest = 0;
  int64_t groups = 0;
  /// Whether each element is then rounded to bfloat16.
  bool rounds = false;
  /// Whether a product is with the transpose of the matrix.
  bool is_transposed = false;

  bool operator==(const Coding&) const = default;
};

/// What attention takes after its query, key, value and scale, and what it hides.
struct Attention {
  bool has_bias = false;
  bool has_mask = false;
  bool is_causal = false;

  size_t operands() const { return 4 + size_t{has_bias} + size_t{has_mask}; }
  bool operator==(const Attention&) const = default;
};

/// The arrays are valid during the call alone.
using Effect = std::function<void(std::span<const Array>)>;

/// What in the user's program made a node. Either may be empty.
struct Origin {
  /// "file:line".
  std::string location;
  std::string layer;
};

/// Plain data, the same for all primitives, so that printing and comparing are written once.
struct Attributes {
  Opcode opcode{};
  Combiner combiner{};
  DType dtype{};
  Epilogue epilogue;
  /// Whether a product must keep all the digits of its operands, even where TF32 is allowed.
  bool is_exact = false;
  /// Whether a float32 product first rounds its operands to bfloat16.
  bool rounds_operands = false;
  Attention attention;
  Coding coding;
  Ints axes;
  /// If set, always the shape of the output.
  Shape shape;
  Shape starts;
  Ints steps;
  std::shared_ptr<const Array> constant;
  std::vector<std::shared_ptr<const Graph>> graphs;
  std::shared_ptr<const Tiling> tiling;
  std::shared_ptr<const Banding> banding;
  std::shared_ptr<const Window> window;
  std::shared_ptr<const Formula> formula;
  Loop loop;
  std::shared_ptr<const Effect> effect;
  std::shared_ptr<const Callee> callee;
  /// A string literal, which says what a Composite computes.
  std::string_view name;
  const NativeOp* native = nullptr;
  /// Where a Transfer goes. Any other node has it only if the user asked for the host.
  std::optional<Device> device;
  /// In a GPU's program, whether it runs in one launch with the node before it.
  bool shares_launch = false;
  /// No part of the node's meaning.
  std::shared_ptr<const Origin> origin;

  bool is_generated_loop() const { return tiling && tiling->blocks; }
};

/// Whether two nodes that hold no graphs give the same from the same inputs.
bool same_attributes(const Attributes& a, const Attributes& b);

/// The types of a node's inputs.
class InputTypes {
 public:
  explicit InputTypes(std::span<const Type* const> types) : types_(types) {}
  int size() const { return static_cast<int>(types_.size()); }
  const Type& operator[](int i) const { return *types_[i]; }

 private:
  std::span<const Type* const> types_;
};

/// One direction along which a node's work is independent, or is only combined. Cutting each of
/// these axes at the same fraction of its length gives the same node on less data. An axis that
/// appears in no link is opaque.
struct AxisLink {
  /// For each input its axis, or `kNoAxis` if it does not vary along the link.
  std::vector<int> inputs;
  /// `kNoAxis` if the link is reduced, with `combiner`.
  int output = kNoAxis;
  Combiner combiner = Combiner::Sum;
};

/// The output types. Throws if the inputs do not suit, and guards what it needs of their sizes.
using Infer = std::vector<Type> (*)(InputTypes inputs, const Attributes& attributes);
/// Uses only proofs.
using Link = std::vector<AxisLink> (*)(InputTypes inputs, const Type& output,
                                       const Attributes& attributes);
/// Floating-point operations. A multiply-add is two, and any elementwise function one.
using CountFlops = double (*)(std::span<const Layout> inputs, const Layout& output,
                              const Attributes& attributes);
using MayThrow = bool (*)(const Type& output, const Attributes& attributes);
using IsPure = bool (*)(const Attributes& attributes);

enum class Output : uint8_t {
  Computed,
  /// Its input's memory under other strides, at least when that is contiguous.
  View,
};

/// All that passes know of a primitive. Nothing has a default, so a new one must answer each. The
/// traits of a node that holds graphs leave out the nodes in them.
struct Rules {
  constexpr Rules(Infer infer, Link link, Output output, MayThrow may_throw, IsPure is_pure,
                  CountFlops count_flops)
      : infer(infer),
        link(link),
        output(output),
        may_throw(may_throw),
        is_pure(is_pure),
        count_flops(count_flops) {}

  Infer infer;
  Link link;
  Output output;
  /// Whether a run can end in it, by an error or an interrupt.
  MayThrow may_throw;
  /// Whether it does nothing but give its outputs, or throw.
  IsPure is_pure;
  CountFlops count_flops;
};

const Rules& rules_of(Primitive primitive);
std::string_view name_of(Primitive primitive);

inline bool is_view(Primitive primitive) { return rules_of(primitive).output == Output::View; }

/// Empty unless the primitive slides a window.
std::optional<Slide> slide_of(Primitive primitive);

/// A batch of products, each of (rows, depth) by (depth, columns).
struct ProductSizes {
  Dim batch;
  Dim rows;
  Dim depth;
  Dim columns;
};

/// An op that one back end's passes make for its kernels. It is pure, and cannot throw, unless it
/// only ever runs in a derived node.
struct NativeOp {
  std::string_view name;
  Infer infer;
  CountFlops count_flops;
  /// Null unless it multiplies matrices.
  ProductSizes (*product_sizes)(InputTypes inputs, const Type& output,
                                const Attributes& attributes);
  /// Whether its result is a matrix that an `Epilogue` can finish.
  bool takes_epilogue;
  /// Null if it is opaque.
  Link link = nullptr;
  /// Whether its result must not be written over its addend.
  bool rereads_addend = false;
};

/// The shape that operands of `op` broadcast to. Equal symbolic sizes unify, even when both are 1.
Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b);

}  // namespace plait::ir
