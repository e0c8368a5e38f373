// The micro-kernel of int8 products. Each way of adding up a quad is exact, and so all agree.
#include <algorithm>

#include "backends/cpu/simd/loops.h"
#include "core/allocator.h"

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/integer_product.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

using Sums = Vector<int32_t>;
constexpr int64_t kWidth = kPanelWidth<float>;
constexpr int64_t kLineWords = kAlignment / sizeof(int32_t);
constexpr int64_t kFetchedWords = 32 * kLineWords;

// A way has the `Element` that `a` is widened to. A quad of those is `sizeof(Element)` words, and
// `add` multiplies one of them by the `part` of a word of `b` that goes with it.

struct ByMultiplying {
  using Element = int32_t;
  static constexpr int kRows = 4;
  static constexpr int kOffset = 0;
  static constexpr std::array<int, 4> kOrder = {0, 1, 2, 3};

  static HWY_INLINE Sums part(Sums b, int index) {
    return hn::ShiftRight<24>(hn::ShiftLeftSame(b, 24 - 8 * index));
  }
  static HWY_INLINE Sums add(Sums a, Sums b, Sums total) {
    // Only unsigned sums may wrap.
    const Tag<uint32_t> d;
    return hn::BitCast(Tag<int32_t>(),
                       hn::Add(hn::BitCast(d, total), hn::BitCast(d, hn::Mul(a, b))));
  }
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
/// AVX2's instruction for bytes saturates, so this one takes 16-bit pairs.
struct ByPairs {
  using Element = int16_t;
  static constexpr int kRows = 4;
  static constexpr int kOffset = 0;
  static constexpr std::array<int, 4> kOrder = {0, 2, 1, 3};

  static HWY_INLINE Sums part(Sums b, int index) {
    const auto halves = hn::BitCast(Tag<int16_t>(), b);
    return hn::BitCast(Tag<int32_t>(),
                       hn::ShiftRight<8>(index == 0 ? hn::ShiftLeft<8>(halves) : halves));
  }
  static HWY_INLINE Sums add(Sums a, Sums b, Sums total) {
    const Tag<int16_t> d;
    Sums unused = total;
    return hn::ReorderWidenMulAccumulate(Tag<int32_t>(), hn::BitCast(d, a), hn::BitCast(d, b),
                                         total, unused);
  }
};
#endif

#if HWY_TARGET == HWY_AVX3 || (HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR)
/// VNNI, or Arm's dot product. Intrinsics would need a target of their own.
struct ByQuads {
  using Element = int8_t;
  static constexpr int kRows = kBlockRows;
  /// VNNI takes `a` for unsigned. The first row of a panel makes up for it.
  static constexpr int kOffset = HWY_ARCH_X86 ? 128 : 0;
  static constexpr std::array<int, 4> kOrder = {0, 1, 2, 3};

  static HWY_INLINE Sums part(Sums b, int /*index*/) { return b; }
  static HWY_INLINE Sums add(Sums a, Sums b, Sums total) {
#if HWY_ARCH_X86
    asm("vpdpbusd %2, %1, %0" : "+v"(total.raw) : "v"(a.raw), "v"(b.raw));
#else
    asm(".arch armv8.2-a+crypto+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(total.raw)
        : "w"(a.raw), "w"(b.raw));
#endif
    return total;
  }
};
#endif

template <class Way>
void prepare_row(const int8_t* row, int64_t count, std::byte* out) {
  using Element = typename Way::Element;
  auto* to = reinterpret_cast<Element*>(out);
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<Element>(row[i] + Way::kOffset);
  std::fill(to + count, to + round_up(count, 4), Element{0});
}

HWY_INLINE void store_sums(const IntegerArgs& args, Sums sums, int64_t row, int64_t column) {
  const Tag<int32_t> d;
  if (args.gives_floats) sums = hn::BitCast(d, hn::ConvertTo(Tag<float>(), sums));
  if (column + kLanes<float> <= args.n) return hn::StoreU(sums, d, args.c[row] + column);
  if (column < args.n) store_first(sums, d, args.c[row] + column, args.n - column);
}

template <class Way, int rows>
HWY_NOINLINE void multiply_block(const IntegerArgs& args, const int32_t* b, int64_t row,
                                 int64_t column) {
  const Tag<int32_t> d;
  constexpr int kParts = sizeof(typename Way::Element);
  Sums totals[rows][kPanelVectors];
  const std::byte* a[rows];
  PLAIT_UNROLL
  for (int i = 0; i < rows; ++i) {
    a[i] = args.a[row + i];
    PLAIT_UNROLL
    for (int j = 0; j < kPanelVectors; ++j) {
      totals[i][j] = Way::kOffset != 0 ? hn::LoadU(d, b + j * kLanes<float>) : hn::Zero(d);
    }
  }
  const int64_t quads = args.quads;
  _Pragma("GCC unroll 2") for (int64_t quad = 0; quad < quads; ++quad) {
    b += kWidth;
    // So few rows wait on memory, and the processor's own fetching stops at each page.
    if constexpr (rows <= 2) {
      PLAIT_UNROLL
      for (int64_t i = 0; i < kWidth; i += kLineWords) __builtin_prefetch(b + kFetchedWords + i);
    }
    PLAIT_UNROLL
    for (int part = 0; part < kParts; ++part) {
      Sums right[kPanelVectors];
      PLAIT_UNROLL
      for (int j = 0; j < kPanelVectors; ++j) {
        right[j] = Way::part(hn::LoadU(d, b + j * kLanes<float>), part);
      }
      PLAIT_UNROLL
      for (int i = 0; i < rows; ++i) {
        int32_t word = 0;
        hwy::CopyBytes<sizeof(word)>(a[i] + (quad * kParts + part) * sizeof(word), &word);
        const Sums left = hn::Set(d, word);
        PLAIT_UNROLL
        for (int j = 0; j < kPanelVectors; ++j)
          totals[i][j] = Way::add(left, right[j], totals[i][j]);
      }
    }
  }
  PLAIT_UNROLL
  for (int i = 0; i < rows; ++i) {
    PLAIT_UNROLL
    for (int j = 0; j < kPanelVectors; ++j) {
      store_sums(args, totals[i][j], row + i, column + j * kLanes<float>);
    }
  }
}

template <class Way, int rows>
HWY_INLINE void multiply_panel(const IntegerArgs& args, const int32_t* b, int64_t row,
                               int64_t column) {
  for (; row + rows <= args.m; row += rows) multiply_block<Way, rows>(args, b, row, column);
  if constexpr (rows > 1) multiply_panel<Way, rows - 1>(args, b, row, column);
}

template <class Way>
void multiply(const IntegerArgs& args) {
  for (int64_t column = 0; column < args.n; column += kWidth) {
    multiply_panel<Way, Way::kRows>(args, args.b + column * (args.quads + 1), 0, column);
  }
}

template <class Way>
IntegerLoops loops_of() {
  return {sizeof(typename Way::Element), Way::kOrder, prepare_row<Way>, multiply<Way>};
}

void fill(SimdLoops& table) {
#if HWY_TARGET == HWY_AVX3
  table.integers = __builtin_cpu_supports("avx512vnni") ? loops_of<ByQuads>() : loops_of<ByPairs>();
#elif HWY_TARGET == HWY_AVX2
  table.integers = loops_of<ByPairs>();
#elif HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR
  const bool has_dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  table.integers = has_dot ? loops_of<ByQuads>() : loops_of<ByMultiplying>();
#else
  table.integers = loops_of<ByMultiplying>();
#endif
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {
HWY_EXPORT(fill);
void fill_integer_product(SimdLoops& table) { HWY_DYNAMIC_DISPATCH(fill)(table); }
}  // namespace plait::cpu
#endif
