// Vector loops for one line of a window's positions.
#include "backends/cpu/simd/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/window.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

/// Calls `step(lanes, row)` along each row in turn, since rows of an image may overlap.
template <class T, class Step>
HWY_INLINE void by_rows(Area area, const Step& step) {
  const int64_t whole = area.columns / kLanes<T> * kLanes<T>;
  for (int64_t row = 0; row < area.rows; ++row) {
    for (int64_t column = 0; column < whole; column += kLanes<T>) {
      step(Lanes<T, true>{column, 0}, row);
    }
    if (whole < area.columns) step(Lanes<T, false>{whole, area.columns - whole}, row);
  }
}

template <class T>
void copy(Area area, Rows<T> to, Rows<const T> from) {
  by_rows<T>(area, [=](auto at, int64_t row) HWY_ATTR { at.store(at.load(from[row]), to[row]); });
}

template <class T>
void add(Area area, Rows<T> to, Rows<const T> from) {
  by_rows<T>(area, [=](auto at, int64_t row) HWY_ATTR {
    at.store(hn::Add(at.load(to[row]), at.load(from[row])), to[row]);
  });
}

template <class T>
void keep_maximum(Area area, Rows<T> to, Rows<const T> from) {
  by_rows<T>(area, [=](auto at, int64_t row) HWY_ATTR {
    at.store(maximum(at.load(to[row]), at.load(from[row])), to[row]);
  });
}

template <class T>
void route(Area area, Rows<T> to, const T* image, Rows<T> unrouted, const T* maxima) {
  by_rows<T>(area, [=](auto at, int64_t row) HWY_ATTR {
    const Vector<T> pixel = at.load(image + row * to.stride);
    const auto hit =
        hn::Or(hn::Eq(pixel, at.load(maxima + row * unrouted.stride)), hn::IsNaN(pixel));
    const Vector<T> value = at.load(unrouted[row]);
    at.store(hn::Add(at.load(to[row]), hn::IfThenElseZero(hit, value)), to[row]);
    at.store(hn::IfThenZeroElse(hit, value), unrouted[row]);
  });
}

/// `vectors` vectors of one pixel's channels, from the column of `at` on.
template <int vectors, class T, bool whole>
HWY_INLINE void sum_channels(const LineTerms<T>& line, TermRun run, Lanes<T, whole> at, T* out) {
  Vector<T> sums[vectors];
  PLAIT_UNROLL
  for (Vector<T>& sum : sums) sum = hn::Zero(Tag<T>());
  for (const TermPlace outer : line.outer) {
    TermPlace place{outer.pixel + run.first.pixel, outer.tap + run.first.tap};
    for (int64_t left = run.count; left > 0; --left) {
      PLAIT_UNROLL
      for (int i = 0; i < vectors; ++i) {
        sums[i] = hn::MulAdd(at.load(line.image + place.pixel + i * kLanes<T>),
                             at.load(line.filter + place.tap + i * kLanes<T>), sums[i]);
      }
      place = {place.pixel + line.step.pixel, place.tap + line.step.tap};
    }
  }
  PLAIT_UNROLL
  for (int i = 0; i < vectors; ++i) at.store(sums[i], out + i * kLanes<T>);
}

/// The channels from `column` on, in as many vectors at once as are left. Those go along the whole
/// line, so that their taps and neighbouring pixels stay in the first cache.
template <int vectors, class T>
HWY_INLINE void sum_line(const LineTerms<T>& line, int64_t column, T* out) {
  const auto along_line = [&](auto at) PLAIT_INLINE {
    T* pixel = out;
    for (const TermRun run : line.runs) {
      sum_channels<vectors>(line, run, at, pixel);
      pixel += line.channels;
    }
  };
  for (; column + vectors * kLanes<T> <= line.channels; column += vectors * kLanes<T>) {
    along_line(Lanes<T, true>{column, 0});
  }
  if (column == line.channels) return;
  if constexpr (vectors > 1) {
    sum_line<vectors / 2>(line, column, out);
  } else {
    along_line(Lanes<T, false>{column, line.channels - column});
  }
}

template <class T>
void sum_products(const LineTerms<T>& shared, T* out) {
  // A copy, so that the compiler knows that the stores leave it alone.
  const LineTerms<T> line = shared;
  sum_line<8>(line, 0, out);
}

template <class T>
void finish(const ProductArgs<T>& args, Range rows) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for_each_vector<T>({0, args.n}, [&](auto at) PLAIT_INLINE {
      Vector<T> value[1] = {at.load(args.c + row * args.c_row)};
      finish_rows(args, value, row, 1, at);
    });
  }
}

template <class T>
void add_products(Area area, T* totals, Rows<const T> a, Rows<const T> b) {
  by_rows<T>({1, area.columns}, [=](auto at, int64_t /*only*/) HWY_ATTR {
    Vector<T> even = hn::Zero(Tag<T>());
    Vector<T> odd = even;
    int64_t row = 0;
    for (; row + 1 < area.rows; row += 2) {
      even = hn::MulAdd(at.load(a[row]), at.load(b[row]), even);
      odd = hn::MulAdd(at.load(a[row + 1]), at.load(b[row + 1]), odd);
    }
    if (row < area.rows) even = hn::MulAdd(at.load(a[row]), at.load(b[row]), even);
    at.store(hn::Add(at.load(totals), hn::Add(even, odd)), totals);
  });
}

/// Compilers widen bytes to floats in two steps, which takes three times as long.
void blend_bytes(const uint8_t* a, const uint8_t* b, float a_weight, float b_weight, int64_t count,
                 float* out) {
  const Tag<float> d;
  const auto weighted = [d](const uint8_t* bytes, float weight) PLAIT_INLINE {
    const auto words =
        hn::PromoteTo(Tag<int32_t>(), hn::LoadU(hn::Rebind<uint8_t, Tag<float>>(), bytes));
    return hn::Mul(hn::ConvertTo(d, words), hn::Set(d, weight));
  };
  int64_t i = 0;
  _Pragma("GCC unroll 4") for (; i + kLanes<float> <= count; i += kLanes<float>) {
    hn::StoreU(hn::Add(weighted(a + i, a_weight), weighted(b + i, b_weight)), d, out + i);
  }
  for (; i < count; ++i) {
    out[i] = static_cast<float>(a[i]) * a_weight + static_cast<float>(b[i]) * b_weight;
  }
}

template <class T>
WindowLoops<T> window_loops() {
  return {copy<T>, add<T>, keep_maximum<T>, route<T>, sum_products<T>, finish<T>, add_products<T>};
}

void fill(SimdLoops& table) {
  table.window32 = window_loops<float>();
  table.window64 = window_loops<double>();
  table.blend_bytes = blend_bytes;
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(fill);
void fill_window(SimdLoops& table) { HWY_DYNAMIC_DISPATCH(fill)(table); }

}  // namespace plait::cpu
#endif
