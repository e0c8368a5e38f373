// Vector loops for the elementwise opcodes and conversions that training spends its time in.
#include "backends/cpu/simd/plain_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/opcodes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

/// One row of an input. A repeated element is spread over a buffer that the reader never leaves,
/// so that one loop serves every mix of repeated and adjacent inputs.
template <class T>
class Reader {
 public:
  HWY_INLINE Reader(const MapArgs& args, int input, int64_t row, T* buffer)
      : at_(args.input<T>(input, row)), step_(args.repeats[input] ? 0 : kLanes<T>) {
    if (step_ == 0) {
      hn::Store(hn::Set(Tag<T>(), *at_), Tag<T>(), buffer);
      at_ = buffer;
    }
  }
  HWY_INLINE Vector<T> next() { return hn::LoadU(Tag<T>(), std::exchange(at_, at_ + step_)); }
  HWY_INLINE Vector<T> last(int64_t count) const { return load_first(Tag<T>(), at_, count); }

 private:
  const T* at_;
  int64_t step_;
};

template <Opcode op, class T, class... Readers>
HWY_INLINE void compute_row(T* out, int64_t count, Readers... in) {
  for (; count >= 2 * kLanes<T>; count -= 2 * kLanes<T>, out += 2 * kLanes<T>) {
    const Vector<T> first = compute<op>(in.next()...);
    const Vector<T> second = compute<op>(in.next()...);
    hn::StoreU(first, Tag<T>(), out);
    hn::StoreU(second, Tag<T>(), out + kLanes<T>);
  }
  for (; count >= kLanes<T>; count -= kLanes<T>, out += kLanes<T>) {
    hn::StoreU(compute<op>(in.next()...), Tag<T>(), out);
  }
  if (count > 0) store_first(compute<op>(in.last(count)...), Tag<T>(), out, count);
}

template <Opcode op, class T>
void vector_loop(const MapArgs& shared) {
  // A copy, so that the compiler knows that the stores leave it alone.
  const MapArgs args = shared;
  HWY_ALIGN T buffers[2][kLanes<T>];
  for (int64_t row = 0; row < args.rows; ++row) {
    const Reader<T> first(args, 0, row, buffers[0]);
    if constexpr (info(op).arity == 1) {
      compute_row<op>(args.output<T>(row), args.columns, first);
    } else {
      compute_row<op>(args.output<T>(row), args.columns, first,
                      Reader<T>(args, 1, row, buffers[1]));
    }
  }
}

/// Loops that change the element's width are left to the compiler, which does them well.
template <Opcode op, class T>
void mixed_loop(const MapArgs& args) {
  plain_binary<op, T>(args);
}

using Words = Vector<uint32_t>;
constexpr int kSideBySide = 4;

template <int rotation>
HWY_INLINE void mix(Words (&x)[kSideBySide], Words (&y)[kSideBySide]) {
  for (int i = 0; i < kSideBySide; ++i) {
    x[i] = hn::Add(x[i], y[i]);
    y[i] = hn::Xor(hn::RotateRight<32 - rotation>(y[i]), x[i]);
  }
}

/// `threefry` of the counters whose halves are `low` and `high`. The results replace `low`.
HWY_INLINE void threefry_block(uint64_t key, uint32_t* low, const uint32_t* high) {
  const Tag<uint32_t> d;
  const auto keys = threefry_keys(key);
  Words x[kSideBySide];
  Words y[kSideBySide];
  const auto inject = [&](uint32_t count) HWY_ATTR {
    for (Words& word : x) word = hn::Add(word, hn::Set(d, keys[count % 3]));
    for (Words& word : y) word = hn::Add(word, hn::Set(d, keys[(count + 1) % 3] + count));
  };
  for (int i = 0; i < kSideBySide; ++i) {
    x[i] = hn::LoadU(d, low + i * kLanes<uint32_t>);
    y[i] = hn::LoadU(d, high + i * kLanes<uint32_t>);
  }
  for (uint32_t count = 0; count < 5; ++count) {
    inject(count);
    if (count % 2 == 0) {
      mix<13>(x, y), mix<15>(x, y), mix<26>(x, y), mix<6>(x, y);
    } else {
      mix<17>(x, y), mix<29>(x, y), mix<16>(x, y), mix<24>(x, y);
    }
  }
  inject(5);
  for (int i = 0; i < kSideBySide; ++i) hn::StoreU(x[i], d, low + i * kLanes<uint32_t>);
}

/// Threefry has one long chain, so several vectors go through it side by side.
void random_loop(const MapArgs& args) {
  constexpr int64_t kBlock = kSideBySide * kLanes<uint32_t>;
  if (!args.repeats[0] || args.repeats[1]) return mixed_loop<Opcode::RandomBits, uint64_t>(args);
  for (int64_t row = 0; row < args.rows; ++row) {
    const uint64_t key = *args.input<uint64_t>(0, row);
    const uint64_t* counters = args.input<uint64_t>(1, row);
    uint32_t* out = args.output<uint32_t>(row);
    int64_t i = 0;
    for (; i + kBlock <= args.columns; i += kBlock) {
      uint32_t x[kBlock];
      uint32_t y[kBlock];
      for (int64_t k = 0; k < kBlock; ++k) {
        x[k] = static_cast<uint32_t>(counters[i + k]);
        y[k] = static_cast<uint32_t>(counters[i + k] >> 32U);
      }
      threefry_block(key, x, y);
      std::copy_n(x, kBlock, out + i);
    }
    for (; i < args.columns; ++i) out[i] = threefry(key, counters[i]);
  }
}

template <class From, class To>
void convert_loop(const MapArgs& args) {
  plain_unary<From, To, convert<To, From>>(args);
}

/// Formulas read their masks through this, and the compiler's own loop is slow.
void bools_to_floats(const MapArgs& args) {
  if (args.repeats[0]) return convert_loop<bool, float>(args);
  const Tag<int32_t> words;
  const hn::Rebind<uint8_t, Tag<int32_t>> bytes;
  const int64_t count = args.columns;
  for (int64_t row = 0; row < args.rows; ++row) {
    const auto* in = args.input<uint8_t>(0, row);
    auto* out = args.output<float>(row);
    int64_t i = 0;
    for (; i + kLanes<float> <= count; i += kLanes<float>) {
      const auto bits = hn::Min(hn::PromoteTo(words, hn::LoadU(bytes, in + i)), hn::Set(words, 1));
      hn::StoreU(hn::ConvertTo(Tag<float>(), bits), Tag<float>(), out + i);
    }
    for (; i < count; ++i) out[i] = in[i] != 0 ? 1 : 0;
  }
}

template <class T, bool a_repeats, bool b_repeats>
HWY_INLINE void select_row(const uint8_t* mask, const T* a, const T* b, T* out, int64_t count) {
  const T first_a = *a;
  const T first_b = *b;
  for (int64_t i = 0; i < count; ++i) {
    const T if_true = a_repeats ? first_a : a[i];
    const T if_false = b_repeats ? first_b : b[i];
    out[i] = mask[i] != 0 ? if_true : if_false;
  }
}

template <class T>
void select_loop(const MapArgs& args) {
  for (int64_t row = 0; row < args.rows; ++row) {
    const auto* mask = args.input<uint8_t>(0, row);
    const T* a = args.input<T>(1, row);
    const T* b = args.input<T>(2, row);
    T* out = args.output<T>(row);
    if (args.repeats[0]) {
      const int chosen = *mask != 0 ? 1 : 2;
      MapArgs copy{1, args.columns, args.output<std::byte>(row)};
      copy.in[0] = args.input<std::byte>(chosen, row);
      copy.repeats[0] = args.repeats[chosen];
      convert_loop<T, T>(copy);
    } else if (args.repeats[1] && args.repeats[2]) {
      select_row<T, true, true>(mask, a, b, out, args.columns);
    } else if (args.repeats[1]) {
      select_row<T, true, false>(mask, a, b, out, args.columns);
    } else if (args.repeats[2]) {
      select_row<T, false, true>(mask, a, b, out, args.columns);
    } else {
      select_row<T, false, false>(mask, a, b, out, args.columns);
    }
  }
}

template <class T>
MapLoop& entry(SimdLoops& table, Opcode op) {
  return table.elementwise[index_of(op)][index_of(dtype_of<T>())];
}

template <class T, Opcode... op>
void add_vector_loops(SimdLoops& table) {
  ((entry<T>(table, op) = vector_loop<op, T>), ...);
}

template <class T, Opcode... op>
void add_mixed_loops(SimdLoops& table) {
  ((entry<T>(table, op) = mixed_loop<op, T>), ...);
}

/// A choice only moves bits, so integers of one width share a loop.
template <class Moved, class... T>
void add_selects(SimdLoops& table) {
  ((entry<T>(table, Opcode::Select) = select_loop<Moved>), ...);
}

template <class To, class... From>
void add_conversions(SimdLoops& table) {
  ((table.convert[index_of(dtype_of<From>())][index_of(dtype_of<To>())] = convert_loop<From, To>),
   ...);
}

template <class Half>
void add_half_conversions(SimdLoops& table, DType half) {
  table.convert[index_of(half)][index_of(DType::Float32)] = convert_loop<Half, float>;
  table.convert[index_of(DType::Float32)][index_of(half)] = convert_loop<float, Half>;
}

template <class T>
void add_arithmetic(SimdLoops& table) {
  using enum Opcode;
  add_vector_loops<T, Negative, Abs, Sqrt, Rsqrt, Relu, Add, Subtract, Multiply, Divide, Minimum,
                   Maximum, Gate>(table);
}

void fill(SimdLoops& table) {
  using enum Opcode;
  add_arithmetic<float>(table);
  add_arithmetic<double>(table);
  add_vector_loops<float, Sign, Round, RoundBFloat16, RoundFloat16>(table);
  add_mixed_loops<float, Equal, NotEqual, Less, LessEqual>(table);
  add_mixed_loops<int32_t, Equal, NotEqual>(table);
  add_mixed_loops<int64_t, Equal, NotEqual>(table);
  add_mixed_loops<uint32_t, ShiftRight, Less, LessEqual>(table);
  entry<uint64_t>(table, RandomBits) = random_loop;
  add_selects<float, float>(table);
  add_selects<double, double>(table);
  add_selects<uint8_t, bool, int8_t, uint8_t>(table);
  add_selects<uint16_t, int16_t, uint16_t>(table);
  add_selects<uint32_t, int32_t, uint32_t>(table);
  add_selects<uint64_t, int64_t, uint64_t>(table);
  table.convert[index_of(DType::Bool)][index_of(DType::Float32)] = bools_to_floats;
  add_conversions<float, uint8_t, int32_t, uint32_t, int64_t, float, double>(table);
  add_half_conversions<BFloat16>(table, DType::BFloat16);
  add_half_conversions<Float16>(table, DType::Float16);
  add_conversions<float, int8_t>(table);
  add_conversions<int8_t, float>(table);
  add_conversions<int32_t, int8_t>(table);
  add_conversions<double, float>(table);
  add_conversions<bool, float>(table);
  add_conversions<int64_t, int32_t>(table);
  add_conversions<uint64_t, int64_t>(table);
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {
HWY_EXPORT(fill);
void fill_elementwise(SimdLoops& table) { HWY_DYNAMIC_DISPATCH(fill)(table); }
}  // namespace plait::cpu
#endif
