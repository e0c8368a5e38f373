// Which pixel a window's tap covers at a position, and the reverse. The source defines `kAxes`.
#pragma once

#include "backends/cuda/device/common.cuh"

namespace plait::cuda {

/// An image of the batch and a point in it, or a channel and a tap's distance from the first tap.
struct Place {
  int64_t index;
  int at[kAxes];
};

/// Where the first tap lies at a position, which is counted through the batch.
inline Place corner_of(const WindowGeometry& window, int64_t position) {
  Place place;
#pragma unroll
  for (int i = kAxes - 1; i >= 0; --i) {
    const WindowAxis& axis = window.axes[i];
    place.at[i] = static_cast<int>(peel(position, axis.positions)) * axis.stride - axis.before;
  }
  place.index = position;
  return place;
}

/// A pixel, which is counted through the batch, from the start of the padding.
inline Place point_of(const WindowGeometry& window, int64_t pixel) {
  Place place;
#pragma unroll
  for (int i = kAxes - 1; i >= 0; --i) {
    place.at[i] = static_cast<int>(peel(pixel, window.axes[i].image)) + window.axes[i].before;
  }
  place.index = pixel;
  return place;
}

inline Place reach_of(const WindowGeometry& window, int64_t tap, int64_t channel) {
  Place place{channel};
#pragma unroll
  for (int i = kAxes - 1; i >= 0; --i) {
    place.at[i] = static_cast<int>(peel(tap, window.axes[i].taps)) * window.axes[i].dilation;
  }
  return place;
}

/// The element of the images that a tap covers, or -1 in the padding.
inline int64_t covered(const WindowGeometry& window, const Place& corner, const Place& reach) {
  int64_t pixel = corner.index;
  bool is_inside = true;
#pragma unroll
  for (int i = 0; i < kAxes; ++i) {
    const int at = corner.at[i] + reach.at[i];
    is_inside &= static_cast<unsigned>(at) < static_cast<unsigned>(window.axes[i].image);
    pixel = pixel * window.axes[i].image + at;
  }
  return is_inside ? pixel * window.channels + reach.index : -1;
}

/// The position, counted through the batch, at which a tap covers a point, or -1.
inline int64_t covering(const WindowGeometry& window, const Place& point, const Place& reach) {
  int64_t position = point.index;
  bool exists = true;
#pragma unroll
  for (int i = 0; i < kAxes; ++i) {
    const WindowAxis& axis = window.axes[i];
    const int distance = point.at[i] - reach.at[i];
    const int steps = axis.stride == 1 ? distance : distance / axis.stride;
    exists &= distance >= 0 && steps * axis.stride == distance && steps < axis.positions;
    position = position * axis.positions + steps;
  }
  return exists ? position : -1;
}

}  // namespace plait::cuda
