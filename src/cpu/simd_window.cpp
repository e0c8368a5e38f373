// Vector loops for one tap of a window.
#include "cpu/table.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd_window.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector-inl.h"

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

template <class T>
void add_scaled(Area area, Rows<T> to, Rows<const T> from, const T* factors) {
  by_rows<T>(area, [=](auto at, int64_t row) HWY_ATTR {
    at.store(hn::MulAdd(at.load(from[row]), at.load(factors), at.load(to[row])), to[row]);
  });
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

template <class T>
WindowLoops<T> window_loops() {
  return {copy<T>, add<T>, keep_maximum<T>, route<T>, add_scaled<T>, add_products<T>};
}

void fill(Table& table) {
  table.window32 = window_loops<float>();
  table.window64 = window_loops<double>();
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(fill);
void fill_window(Table& table) { HWY_DYNAMIC_DISPATCH(fill)(table); }

}  // namespace plait::cpu
#endif
