#include "plait/ops/repetition.h"

#include <algorithm>

#include "ops/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/math.h"
#include "plait/ops/shape.h"

namespace plait {
namespace {

/// Broadcasts along a new axis at `copies_at`, which is `axis` or the next, and merges the two.
Tensor stretch(std::string_view op, const Tensor& x, int axis, int copies_at, const Dim& count) {
  if (decide(count < 0)) fail("{}: cannot make {} copies of {}.", op, count, x.shape());
  if (proven(count == 1)) return x;
  Shape split = x.shape();
  split.insert(split.begin() + copies_at, count);
  Shape merged = x.shape();
  merged[axis] = merged[axis] * count;
  return reshape(broadcast_to(expand_dims(x, copies_at), split), merged);
}

Tensor pad_axis(const Tensor& x, int axis, const Dim& before, const Dim& after, PadMode mode,
                const Tensor& constant) {
  const Dim& size = x.shape()[axis];
  if (mode != PadMode::Constant) {
    if (decide(size == 0)) fail("pad: axis {} of {} has no element to copy.", axis, x.shape());
    const Tensor positions = arange(before + size + after) - from_size(before);
    return take(x, ops::padding_source(positions, size, mode), axis);
  }
  const Tensor value = ops::like(constant, x);
  const auto margin = [&](const Dim& width) {
    Shape shape = x.shape();
    shape[axis] = width;
    return broadcast_to(value, shape);
  };
  return concatenate({margin(before), x, margin(after)}, axis);
}

}  // namespace

Tensor ops::padding_source(const Tensor& positions, const Dim& size, PadMode mode) {
  if (mode == PadMode::Edge) return clip(positions, 0, from_size(size - 1));
  if (mode == PadMode::Wrap) return remainder(positions, from_size(size));
  const bool repeats_edge = mode == PadMode::Symmetric;
  const Dim period = repeats_edge ? size * 2 : max(size * 2 - 2, 1);
  const Tensor phase = remainder(positions, from_size(period));
  return minimum(phase, from_size(repeats_edge ? period - 1 : period) - phase);
}

Tensor tile(const Tensor& x, const Shape& counts) {
  const auto given = static_cast<int>(counts.size());
  Tensor result = expand_dims(x, Ints::range(0, std::max(given - x.rank(), 0)));
  for (int i = 0; i < given; ++i) {
    const int axis = result.rank() - given + i;
    result = stretch("tile", result, axis, axis, counts[i]);
  }
  return result;
}

Tensor repeat(const Tensor& x, const Dim& count, int axis) {
  axis = ops::checked_axis("repeat", x, axis);
  return stretch("repeat", x, axis, axis + 1, count);
}

Tensor repeat(const Tensor& x, const std::vector<int64_t>& counts, int axis) {
  if (counts.size() == 1) return repeat(x, Dim(counts[0]), axis);
  axis = ops::checked_axis("repeat", x, axis);
  if (!decide(x.shape()[axis] == counts.size())) {
    fail("repeat: {} counts do not suit axis {} of {}.", counts.size(), axis, x.shape());
  }
  int64_t total = 0;
  for (const int64_t count : counts) {
    if (count < 0) fail("repeat: cannot make {} copies of {}.", count, x.shape());
    total = checked_add(total, count);
  }
  const Array indices = Array::empty(DType::Int64, {total});
  int64_t* next = indices.data_as<int64_t>();
  for (int64_t i = 0; i < std::ssize(counts); ++i) next = std::fill_n(next, counts[i], i);
  return take(x, Tensor(indices), axis);
}

Tensor pad(const Tensor& x, const std::vector<std::pair<Dim, Dim>>& widths, PadMode mode,
           const Tensor& constant) {
  if (std::ssize(widths) != x.rank()) {
    fail("pad: {} pairs of widths do not suit {}.", widths.size(), x.shape());
  }
  if (constant.rank() != 0) fail("pad: the constant must be a scalar, not {}.", constant.shape());
  Tensor result = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto& [before, after] = widths[axis];
    if (decide(before < 0) || decide(after < 0)) {
      fail("pad: cannot pad {} by the negative widths ({}, {}).", x.shape(), before, after);
    }
    if (!proven(before + after == 0))
      result = pad_axis(result, axis, before, after, mode, constant);
  }
  return result;
}

Tensor roll(const Tensor& x, const Dim& shift, int axis) {
  axis = ops::checked_axis("roll", x, axis);
  const Dim& size = x.shape()[axis];
  if (proven(size == 0)) return x;
  const Dim moved = mod(shift, max(size, 1));
  return concatenate({slice(x, axis, size - moved, moved), slice(x, axis, 0, size - moved)}, axis);
}

}  // namespace plait
