// Reading tensors at real positions, and the warps that are made of that.
#include "ir/rules/rules.h"
#include "ops/image/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/decompositions.h"
#include "plait/ops/image.h"
#include "plait/ops/math.h"
#include "plait/ops/random.h"

namespace plait::image {
namespace {

/// Ties go away from zero, as in SciPy's `ndimage`.
Tensor nearest_whole(const Tensor& x) { return sign(x) * floor(abs(x) + 0.5); }

/// SciPy's "reflect" is NumPy's "symmetric", and its "mirror" is NumPy's "reflect".
PadMode pad_mode_of(Fill fill) {
  switch (fill) {
    case Fill::Wrap: return PadMode::Wrap;
    case Fill::Mirror: return PadMode::Reflect;
    case Fill::Reflect: return PadMode::Symmetric;
    default: return PadMode::Edge;
  }
}

/// One of the elements around each position.
struct Neighbour {
  Tensor flat_index = 0;
  Tensor weight = 1;
  Tensor is_inside = true;
};

/// (batch, sizes..., channels) at `positions`, a (batch, places...) for each of the sizes, gives
/// (batch, places..., channels).
Tensor sampled_at(std::string_view op, const Tensor& x, const Tensors& positions,
                  const Sampling& sampling) {
  const bool is_linear = sampling.interpolation == Interpolation::Linear;
  if (!is_linear && sampling.interpolation != Interpolation::Nearest) {
    fail("{}: Invalid value for argument `interpolation`. It is 'nearest' or 'bilinear'.", op);
  }
  std::vector<Neighbour> neighbours(1);
  Dim elements = 1;
  for (size_t axis = 0; axis < positions.size(); ++axis) {
    const Dim& size = x.shape()[axis + 1];
    elements = elements * size;
    // Far outside any image, and far from overflowing an index.
    const Tensor position = clip(ops::as_real(op, positions[axis]), -1e15, 1e15);
    const Tensor whole = is_linear ? floor(position) : nearest_whole(position);
    const Tensor beyond = position - whole;
    std::vector<Neighbour> more;
    for (int side = 0; side < (is_linear ? 2 : 1); ++side) {
      const Tensor index = astype(whole, DType::Int64) + side;
      const Tensor inside = ops::padding_source(index, size, pad_mode_of(sampling.fill));
      const Tensor share = side == 0 ? 1 - beyond : beyond;
      for (const Neighbour& before : neighbours) {
        more.push_back({before.flat_index * from_size(size) + inside, before.weight * share,
                        before.is_inside & (index == inside)});
      }
    }
    neighbours = std::move(more);
  }
  const Tensor table = reshape(x, {x.shape()[0], elements, x.shape().back()});
  Tensor total;
  for (const Neighbour& neighbour : neighbours) {
    Tensor value = ops::gather(table, neighbour.flat_index, 1);
    if (is_linear) value = ops::as_real(op, value);
    if (sampling.fill == Fill::Constant) {
      value = where(expand_dims(neighbour.is_inside, -1), value,
                    astype(sampling.constant, value.dtype()));
    }
    if (!is_linear) return value;
    value = value * expand_dims(neighbour.weight, -1);
    total = total.has_value() ? total + value : value;
  }
  return astype(is_float(x.dtype()) ? total : nearest_whole(total), x.dtype());
}

/// The pixel at (y, x) comes from `source(y, x)`, which is given a column and a row.
template <class Source>
Tensor warped(std::string_view op, const Batch& batch, const Sampling& sampling,
              const Source& source) {
  Tensors positions = source(expand_dims(arange(batch.height(), DType::Float32), 1),
                             arange(batch.width(), DType::Float32));
  for (Tensor& position : positions) {
    position = broadcast_to(position, ops::head(batch.pixels().shape(), 3));
  }
  return batch.as_given(sampled_at(op, batch.pixels(), positions, sampling));
}

}  // namespace

Tensor map_coordinates(const Tensor& x, const Tensor& coordinates, const Sampling& sampling) {
  constexpr std::string_view kOp = "map_coordinates";
  if (coordinates.rank() > 0 && !decide(coordinates.shape()[0] == x.rank())) {
    fail("{}: the length of the coordinates {} must be the same as the rank of `inputs`, {}.", kOp,
         coordinates.shape(), x.shape());
  }
  if (coordinates.rank() < 2 || x.rank() == 0) {
    fail("{}: expected at least rank 2 of the coordinates, and 1 of the inputs, not {} and {}.",
         kOp, coordinates.shape(), x.shape());
  }
  const Tensors positions = unstack(expand_dims(coordinates, 1));
  return squeeze(sampled_at(kOp, expand_dims(x, {0, -1}), positions, sampling), {0, -1});
}

Tensor affine_transform(const Tensor& images, const Tensor& transform, const Sampling& sampling,
                        bool channels_first) {
  constexpr std::string_view kOp = "affine_transform";
  const Batch batch(kOp, images, channels_first);
  if (transform.rank() != 1 && transform.rank() != 2) {
    fail("{}: Invalid transform rank: expected rank 1, or 2 with a batch, but the shape is {}.",
         kOp, transform.shape());
  }
  const Dim count = transform.rank() == 1 ? 1 : transform.shape()[0];
  const bool suits = proven(count == 1) || decide(count == batch.count()) || decide(count == 1);
  if (!suits || !decide(transform.shape().back() == 8)) {
    fail("{}: Invalid transform shape: {} images need 8 numbers, or 8 each, not {}.", kOp,
         batch.count(), transform.shape());
  }
  const Tensors t = unstack(reshape(ops::as_real(kOp, transform), {count, 1, 1, 8}), 3);
  return warped(kOp, batch, sampling, [&](const Tensor& y, const Tensor& x) {
    const Tensor depth = t[6] * x + t[7] * y + 1;
    return Tensors{(t[3] * x + t[4] * y + t[5]) / depth, (t[0] * x + t[1] * y + t[2]) / depth};
  });
}

Tensor homography(const Tensor& start_points, const Tensor& end_points) {
  constexpr std::string_view kOp = "homography";
  for (const auto& [name, points] :
       {std::pair("start_points", start_points), std::pair("end_points", end_points)}) {
    const int rank = points.rank();
    if (rank < 2 || rank > 3 || !ir::decide_equal(ops::tail(points.shape(), rank - 2), {4, 2})) {
      fail("{}: Invalid {} shape: expected (4, 2) or (batch, 4, 2), not {}.", kOp, name,
           points.shape());
    }
  }
  if (!ir::decide_equal(start_points.shape(), end_points.shape())) {
    fail("{}: start_points and end_points must have the same shape, not {} and {}.", kOp,
         start_points.shape(), end_points.shape());
  }
  // Each point gives two equations, since a warp reads from where an end point started.
  const Tensors from = unstack(ops::as_real(kOp, start_points), -1);
  const Tensors to = unstack(astype(end_points, from[0].dtype()), -1);
  const Tensor& x = to[0];
  const Tensor& y = to[1];
  const Tensor o = zeros_like(x);
  const Tensor l = ones_like(x);
  const Tensor equations = concatenate({stack({x, y, l, o, o, o, -from[0] * x, -from[0] * y}, -1),
                                        stack({o, o, o, x, y, l, -from[1] * x, -from[1] * y}, -1)},
                                       -2);
  return squeeze(linalg::solve(equations, expand_dims(concatenate(from, -1), -1)), -1);
}

Tensor perspective_transform(const Tensor& images, const Tensor& start_points,
                             const Tensor& end_points, const Sampling& sampling,
                             bool channels_first) {
  const Batch batch("perspective_transform", images, channels_first);
  return batch.as_given(
      affine_transform(batch.pixels(), homography(start_points, end_points), sampling));
}

Tensor elastic_transform(const Tensor& images, const Tensor& key, const Tensor& alpha, double sigma,
                         const Sampling& sampling, bool channels_first) {
  constexpr std::string_view kOp = "elastic_transform";
  const Batch batch(kOp, images, channels_first);
  if (!(sigma > 0 && sigma < 1e6)) fail("{}: cannot blur by a sigma of {}.", kOp, sigma);
  const Tensor noise = random::normal(key, {batch.count(), batch.height(), batch.width(), 2});
  // The kernel reaches three standard deviations each way.
  const int64_t taps = static_cast<int64_t>(6 * sigma) | 1;
  const Tensors shifts = unstack(gaussian_blur(noise, {taps}, sigma) * sigma * alpha, 3);
  return warped(kOp, batch, sampling, [&](const Tensor& y, const Tensor& x) {
    return Tensors{y + shifts[0], x + shifts[1]};
  });
}

}  // namespace plait::image
