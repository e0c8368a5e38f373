// The innermost loops, and the table that holds those of one instruction set.
#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <span>
#include <string_view>

#include "backends/cpu/kernels/chain_steps.h"
#include "core/arithmetic.h"
#include "core/opcode.h"

namespace plait::cpu {

inline constexpr int kMaxArity = 3;

/// Rows of adjacent elements. Row strides are in bytes.
struct MapArgs {
  int64_t rows = 0;
  int64_t columns = 0;
  std::byte* out = nullptr;
  int64_t out_stride = 0;
  std::array<const std::byte*, kMaxArity> in{};
  std::array<int64_t, kMaxArity> in_stride{};
  /// Whether the input has one element a row, to be repeated.
  std::array<bool, kMaxArity> repeats{};

  template <class T>
  const T* input(int index, int64_t row) const {
    return reinterpret_cast<const T*>(in[index] + row * in_stride[index]);
  }
  template <class T>
  T* output(int64_t row) const {
    return reinterpret_cast<T*>(out + row * out_stride);
  }
};
using MapLoop = void (*)(const MapArgs&);

/// Combines a matrix into `out`. Strides are in elements, and `out`'s are 0 along reduced axes.
struct ReduceArgs {
  int64_t rows = 0;
  int64_t columns = 0;
  const std::byte* in = nullptr;
  int64_t in_row = 0;
  int64_t in_column = 0;
  std::byte* out = nullptr;
  int64_t out_row = 0;
  int64_t out_column = 0;
};
using ReduceLoop = void (*)(const ReduceArgs&);

class Fetcher;

/// The rows of the result that the micro-kernel keeps in registers.
inline constexpr int kBlockRows = 6;
/// The depth of a block: long enough to repay loading and storing the totals.
inline constexpr int64_t kProductDepth = 256;

/// The columns from which an addend is likely to be a large weight, and to come from memory.
inline constexpr int64_t kWideAddend = 1024;

/// c (m, n) = a (m, k) times b (k, n). Strides are in elements. `b` is read in panels of
/// `panel_width` columns, whose rows must be readable up to a whole number of vectors.
template <class T>
struct ProductArgs {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  const T* a = nullptr;
  int64_t a_row = 0;
  int64_t a_column = 0;
  const T* b = nullptr;
  int64_t b_row = 0;
  int64_t b_panel = 0;
  T* c = nullptr;
  int64_t c_row = 0;
  /// Sums so far, which these are added to. They may be in `c`.
  const T* earlier = nullptr;
  int64_t earlier_row = 0;
  // The epilogue. `addend` and `gate` are laid out as `c` is.
  const T* scale = nullptr;
  const T* bias = nullptr;
  const T* addend = nullptr;
  bool subtracts = false;
  bool relu = false;
  const T* gate = nullptr;
  /// If set, `b` may end anywhere, and each panel is packed here as it is first used. With a
  /// `packed_panel` of 0 they all take one place.
  T* packed = nullptr;
  int64_t packed_panel = 0;
  /// Called on before each block of the result.
  Fetcher* ahead = nullptr;
  /// If set, element (i, j) of `a` is at `a_rows[i] + a_columns[j]`.
  const int64_t* a_rows = nullptr;
  const int64_t* a_columns = nullptr;
  const T* early_bias = nullptr;
  const T* centre = nullptr;
  bool scales_columns = false;
  T ceiling = std::numeric_limits<T>::infinity();
  /// If set, `b` is packed, and each panel is fetched while the one before it is used. This is the
  /// panel that follows the last.
  const T* next_panel = nullptr;
  bool rounds_product = false;
  bool rounds_biased = false;
  bool rounds_sum = false;

  bool has_ceiling() const { return ceiling != std::numeric_limits<T>::infinity(); }
};

template <class T>
struct ProductLoops {
  int64_t lanes = 0;
  int64_t panel_width = 0;
  void (*multiply)(const ProductArgs<T>&) = nullptr;
  /// Copies a (k, n) matrix to (panels, k, panel_width), padded with zeros to whole vectors.
  void (*pack)(const T* b, int64_t row, int64_t column, int64_t k, int64_t n, T* out) = nullptr;
};

struct Area {
  int64_t rows;
  int64_t columns;
};

/// Rows of adjacent elements, `stride` elements apart.
template <class T>
struct Rows {
  T* first;
  int64_t stride;

  T* operator[](int64_t row) const { return first + row * stride; }
};

/// Copies an area, rounded to bfloat16. `to` may be `from`.
using RoundRows = void (*)(Area area, Rows<float> to, Rows<const float> from);

/// The offsets of a term's two factors.
struct TermPlace {
  int64_t pixel;
  int64_t tap;
};

/// Terms that are a fixed step apart.
struct TermRun {
  TermPlace first{};
  int64_t count = 0;
};

/// A line of pixels, each the sum of products over every `outer` place plus every place in its run.
template <class T>
struct LineTerms {
  const T* image;
  const T* filter;
  int64_t channels;
  std::span<const TermPlace> outer;
  std::span<const TermRun> runs;
  TermPlace step;
};

/// A line of a depthwise convolution whose taps along it are adjacent.
struct TapLine {
  const float* image;
  const float* filter;
  std::span<const TermPlace> outer;
  /// The channels of a pixel, and those of them to compute.
  int64_t pixel_size;
  Range channels;
  int64_t pixels;
  int64_t before;
  /// Its positions, as rows of the result.
  Range rows;
};
using TapLineLoop = void (*)(const TapLine&, const ProductArgs<float>& result);

/// Winograd's F(4x4, 3x3) turns a tile of 6 by 6 pixels into 4 by 4.
inline constexpr int kWinogradIn = 6;
inline constexpr int kWinogradOut = 4;
inline constexpr int kWinogradPoints = kWinogradIn * kWinogradIn;
/// It evaluates at 0, at these and their negatives, and at infinity. They round less than 1 and 2.
inline constexpr float kWinogradNear = 0.625F;
inline constexpr float kWinogradFar = 1.5F;

struct WinogradLoops {
  /// `out` has a row for each point, with room for whole vectors.
  void (*transform_input)(const float* const* pixels, int64_t channels, Rows<float> out) = nullptr;
  /// Gives `columns` of the result's pixels in `area`, from `row` on and with lines `width` apart.
  /// Tells whether they can be trusted: all are finite, and no pixel is so much smaller than the
  /// rest of its tile that their rounding errors could be all that it has.
  bool (*transform_output)(Rows<const float> points, const ProductArgs<float>& result,
                           Range columns, int64_t row, int64_t width, Area area) = nullptr;
};

template <class T>
struct WindowLoops {
  void (*copy)(Area, Rows<T> to, Rows<const T> from) = nullptr;
  void (*add)(Area, Rows<T> to, Rows<const T> from) = nullptr;
  void (*maximum)(Area, Rows<T> to, Rows<const T> from) = nullptr;
  /// Moves what is `unrouted` into `to` where `image` has its maximum. `image` is laid out as `to`
  /// is, and `maxima` as `unrouted`.
  void (*route)(Area, Rows<T> to, const T* image, Rows<T> unrouted, const T* maxima) = nullptr;
  void (*sum_products)(const LineTerms<T>&, T* out) = nullptr;
  /// Applies the epilogue to `rows` of the result, where they lie.
  void (*finish)(const ProductArgs<T>&, Range rows) = nullptr;
  /// `totals` is one row.
  void (*add_products)(Area, T* totals, Rows<const T> a, Rows<const T> b) = nullptr;
};

/// Products in bfloat16. Their operands are matrices of words, each a pair of bfloat16 that are
/// neighbours along the sum. An odd one out is paired with zero.
struct PairLoops {
  void (*multiply)(const ProductArgs<float>&) = nullptr;
  // Each rounds an area of floats, and writes whole vectors of words.
  void (*pair_columns)(Area, Rows<float> to, Rows<const float> from) = nullptr;
  void (*pair_rows)(Area, Rows<float> to, Rows<const float> from) = nullptr;
};

/// c (m, n) = a (m, k) times b (k, n), in int8 with int32 sums, where k is taken in fours.
struct IntegerArgs {
  int64_t m = 0;
  int64_t n = 0;
  int64_t quads = 0;
  /// As `IntegerLoops::prepare_row` gives them.
  Rows<const std::byte> a{};
  /// Panels of float32's width. The first row of each is -128 times the sums of its columns, and
  /// each other word is a quad.
  const int32_t* b = nullptr;
  Rows<int32_t> c{};
  /// Whether `c` is really of floats.
  bool gives_floats = false;
};

struct IntegerLoops {
  /// The bytes that an element of `a` takes once it is prepared.
  int64_t element_bytes = 0;
  /// The byte of a word of `b` in which each of its quad lies.
  std::array<int, 4> order{};
  void (*prepare_row)(const int8_t* row, int64_t count, std::byte* out) = nullptr;
  void (*multiply)(const IntegerArgs&) = nullptr;
};

/// So many rows of a panel of codes fill whole vectors of words, for any instruction set.
inline constexpr int64_t kCodeRowStep = 4;

/// Some rows of one panel of a quantised matrix. Take the panel's vectors of codes row by row: each
/// vector of words holds as many as it can, from the lowest bits up.
struct CodePanel {
  const uint32_t* words;
  /// For each row, where its group's zeros and then its scales lie in `tables`.
  const int32_t* places;
  const float* tables;
  int64_t rows;
};
/// Writes those rows as a panel of floats, and perhaps more, up to a multiple of `kCodeRowStep`.
using ExpandLoop = void (*)(const CodePanel&, float* out);
/// Writes a row times the panel, whose rows come in whole steps that each lie in one group.
/// It scales after summing, which may overflow, so it tells whether all the results are finite.
using CodeDotLoop = bool (*)(const CodePanel&, const float* row, float* out);

inline constexpr int64_t kTopGroups = 64;

/// Null entries have no vector loop; the portable one serves.
struct SimdLoops {
  std::string_view name;
  std::array<std::array<MapLoop, kDTypeCount>, kOpcodeCount> elementwise{};
  /// By source dtype, then target.
  std::array<std::array<MapLoop, kDTypeCount>, kDTypeCount> convert{};
  /// By combiner, then dtype. For adjacent inputs, with the output reduced or adjacent along them.
  std::array<std::array<ReduceLoop, kDTypeCount>, static_cast<int>(Combiner::Replace)> reduce{};
  std::array<LongFunction, kOpcodeCount> long_functions{};
  void (*chain)(const ChainArgs&) = nullptr;
  /// See `spin_multiply_adds`.
  int64_t (*spin)(int64_t turns) = nullptr;
  ProductLoops<float> product32;
  ProductLoops<double> product64;
  RoundRows round_rows = nullptr;
  /// Null unless the processor multiplies in bfloat16.
  PairLoops pairs;
  IntegerLoops integers;
  ExpandLoop (*expand_loop)(int bits, bool rounds) = nullptr;
  CodeDotLoop (*code_dot_loop)(int bits) = nullptr;
  WindowLoops<float> window32;
  WindowLoops<double> window64;
  /// `a * a_weight + b * b_weight`, for two rows of an image.
  void (*blend_bytes)(const uint8_t* a, const uint8_t* b, float a_weight, float b_weight,
                      int64_t count, float* out) = nullptr;
  /// Null for any but the usual numbers of taps and strides.
  TapLineLoop (*tap_line_loop)(int64_t taps, int64_t stride) = nullptr;
  WinogradLoops winograd;
  /// The positions of the `k` largest, in order, where k <= kTopGroups <= size. It gives up, and
  /// returns false, on NaN and on many ties. It fetches the line at `next` meanwhile.
  bool (*pick_largest)(const float* line, int64_t size, int64_t k, int64_t* out,
                       const float* next) = nullptr;

  template <class T>
  const WindowLoops<T>& window() const {
    if constexpr (sizeof(T) == 4) {
      return window32;
    } else {
      return window64;
    }
  }

  template <class T>
  const ProductLoops<T>& product() const {
    if constexpr (sizeof(T) == 4) {
      return product32;
    } else {
      return product64;
    }
  }
};

template <class Enum>
constexpr size_t index_of(Enum value) {
  return static_cast<size_t>(value);
}

/// One table for each instruction set that this machine can run, the best first.
std::span<const SimdLoops> runnable_tables();

/// The best table, unless PLAIT_SIMD or a test has chosen another.
const SimdLoops& active_loops();
void set_active_loops(const SimdLoops& table);

// Each fills its entries for the instruction set that Highway has chosen.
void fill_elementwise(SimdLoops& table);
void fill_math(SimdLoops& table);
void fill_chain(SimdLoops& table);
void fill_reduce(SimdLoops& table);
void fill_largest(SimdLoops& table);
void fill_product(SimdLoops& table);
void fill_integer_product(SimdLoops& table);
void fill_expand(SimdLoops& table);
void fill_window(SimdLoops& table);
void fill_depthwise(SimdLoops& table);
void fill_winograd(SimdLoops& table);

MapLoop portable_elementwise(Opcode opcode, DType dtype);
MapLoop portable_convert(DType from, DType to);
/// For any strides.
ReduceLoop portable_reduce(Combiner combiner, DType dtype);

}  // namespace plait::cpu
