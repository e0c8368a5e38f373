// Where the elements of a strided array lie, in bytes.
#pragma once

#include "core/arithmetic.h"
#include "plait/array.h"

namespace plait {

/// The byte stride of `layout` along `axis` of a result of `rank` axes that it is broadcast to.
inline int64_t byte_stride(const Layout& layout, int axis, int rank) {
  const int own = axis - (rank - layout.rank());
  return own < 0 || layout.sizes[own] == 1 ? 0 : layout.strides[own] * size_of(layout.dtype);
}

inline int64_t byte_stride(const Layout& layout, int axis) {
  return byte_stride(layout, axis, layout.rank());
}

/// The bytes that hold the elements, from the address of the first.
inline Range byte_extent(const Layout& layout) {
  if (layout.sizes.contains(0)) return {};
  Range extent{0, size_of(layout.dtype)};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const int64_t reach = (layout.sizes[axis] - 1) * byte_stride(layout, axis);
    (reach < 0 ? extent.begin : extent.end) += reach;
  }
  return extent;
}

/// `layout` with each axis that it is broadcast along cut to one element.
inline Layout without_repeats(Layout layout) {
  for (int axis = 0; axis < layout.strides.size(); ++axis) {
    if (layout.strides[axis] == 0 && layout.sizes[axis] > 1) layout.sizes[axis] = 1;
  }
  return layout;
}

/// The layout of the axes from `first` on.
inline Layout trailing_axes(const Layout& layout, int first) {
  return {layout.dtype, Ints(layout.sizes.begin() + first, layout.sizes.end()),
          Ints(layout.strides.begin() + first, layout.strides.end())};
}

}  // namespace plait
