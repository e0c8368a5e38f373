#include "plait/ops/nn_windows.h"

#include <algorithm>

#include "ir/rules/rules.h"
#include "ops/nn/convolution.h"
#include "ops/nn/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linalg.h"
#include "plait/ops/shape.h"
#include "trace/bind.h"

namespace plait {
namespace {

using ir::Primitive;

/// Where a window goes on images of given sizes.
class Placement {
 public:
  Placement(std::string_view op, int axes, const Ints& sizes, const WindowOptions& options)
      : op_(op), axes_(axes), options_(options) {
    if (axes < 1)
      fail("{}: an image has a batch, channels, and an axis or more to slide along.", op);
    window_ = {each("sizes", sizes, 1), each("strides", options.strides, 1),
               each("dilations", options.dilations, 1)};
  }

  Ints each(std::string_view what, const Ints& given, int64_t least) const {
    const auto is_small = [&](int64_t value) { return value < least || value > INT32_MAX; };
    if ((given.size() != 1 && given.size() != axes_) || std::ranges::any_of(given, is_small)) {
      fail("{}: the {} must be one number from {} up, or {} of them, not {}.", op_, what, least,
           axes_, given);
    }
    return given.size() == 1 ? Ints::filled(axes_, given[0]) : given;
  }

  const Window& window() const { return window_; }
  int64_t taps() const { return product(window_.sizes); }
  int64_t reach(int axis) const { return (window_.sizes[axis] - 1) * window_.dilations[axis] + 1; }
  bool is_pointwise() const { return taps() == 1 && product(window_.strides) == 1; }

  Tensor channels_last(const Tensor& x) const {
    return options_.channels_first ? moveaxis(x, {1}, {-1}) : x;
  }
  Tensor as_given(const Tensor& y) const {
    return options_.channels_first ? moveaxis(y, {-1}, {1}) : y;
  }

  /// The attributes of a primitive that gives one value for each position and channel of `image`.
  ir::Attributes over(const Shape& image) const {
    ir::Attributes with = attributes(image);
    for (int axis = 0; axis < axes_; ++axis) {
      const Dim& size = image[axis + 1];
      const int64_t stride = window_.strides[axis];
      Dim& positions = with.shape[axis + 1];
      if (options_.padding == Padding::Valid) {
        positions = decide(size < reach(axis)) ? 0 : floor_div(size - reach(axis), stride) + 1;
        continue;
      }
      positions = ceil_div(size, stride);
      with.starts[axis] = floor_div(max((positions - 1) * stride + reach(axis) - size, 0), 2);
    }
    return with;
  }

  ir::Attributes attributes(const Shape& shape) const {
    return {.shape = shape,
            .starts = Shape(axes_, 0),
            .window = std::make_shared<const Window>(window_)};
  }

  Tensor unfold(const Tensor& image) const {
    ir::Attributes with = over(image.shape());
    with.shape.insert(with.shape.end() - 1, taps());
    return is_pointwise() ? reshape(image, with.shape) : bind(Primitive::Unfold, {image}, with);
  }

 private:
  std::string_view op_;
  int axes_;
  WindowOptions options_;
  Window window_;
};

/// The operands of a convolution, as floats of one dtype with their channels last.
struct Filtering {
  Filtering(std::string_view op, const Tensor& x, const Tensor& weights,
            const WindowOptions& options)
      : placement(op, x.rank() - 2, sizes_of(op, x, weights), options) {
    const Tensors operands = ops::promoted(op, std::array{x, weights});
    dtype = operands[0].dtype();
    const DType real = is_float(dtype) ? ops::widened(operands[0]).dtype() : DType::Float64;
    image = placement.channels_last(astype(operands[0], real));
    kernel = astype(operands[1], real);
  }

  static Ints sizes_of(std::string_view op, const Tensor& x, const Tensor& weights) {
    if (weights.rank() != x.rank() || x.rank() < 3) {
      fail("{}: the image {} and the kernel {} must have one rank, of 3 or more.", op, x.shape(),
           weights.shape());
    }
    Ints sizes;
    for (const Dim& size : ops::head(weights.shape(), x.rank() - 2))
      sizes.push_back(specialize(size));
    return sizes;
  }

  const Dim& channels() const { return image.shape().back(); }
  /// The sizes of the kernel's last two axes.
  const Dim& inner() const { return kernel.shape()[kernel.rank() - 2]; }
  const Dim& outer() const { return kernel.shape().back(); }
  Tensor finish(const Tensor& y) const { return placement.as_given(astype(y, dtype)); }

  Placement placement;
  DType dtype;
  Tensor image;
  Tensor kernel;
};

[[noreturn]] void fail_on_channels(std::string_view op, const Filtering& given) {
  fail("{}: the kernel {} does not suit an input with {} channels.", op, given.kernel.shape(),
       given.channels());
}

/// Pools and patches of integers are exact in float64 up to 2^53.
template <class Formula>
Tensor in_floats(const Tensor& x, const Formula& formula) {
  return astype(formula(is_float(x.dtype()) ? ops::widened(x) : astype(x, DType::Float64)),
                x.dtype());
}

}  // namespace

Tensor conv(const Tensor& x, const Tensor& kernel, const WindowOptions& options) {
  const Filtering given("conv", x, kernel, options);
  const int64_t each = specialize(given.inner());
  const int64_t channels = specialize(given.channels());
  const int64_t groups = each == 0 ? 1 : channels / each;
  if (groups * each != channels || groups == 0 || specialize(given.outer()) % groups != 0) {
    fail_on_channels("conv", given);
  }
  const int64_t taps = given.placement.taps();
  const Dim filters = floor_div(given.outer(), groups);
  if (each == 1 && groups > 1) {
    const Shape sizes = ops::head(kernel.shape(), kernel.rank() - 2);
    return depthwise_conv(x, reshape(kernel, ops::joined(sizes, {groups, filters})), options);
  }
  ir::Attributes where = given.placement.over(given.image.shape());
  const Shape positions = ops::head(where.shape, x.rank() - 1);
  if (std::any_of(positions.begin() + 1, positions.end(), [](auto& n) { return proven(n == 0); }) &&
      !proven(product(x.shape()) == 0)) {
    fail(
        "conv: the kernel {} does not fit in {}, so the operation would result in an empty output.",
        kernel.shape(), x.shape());
  }
  const Dim rows = product(positions);
  Tensor y;
  if (groups == 1) {
    const Tensor filter = reshape(given.kernel, {taps * each, filters});
    where.starts.insert(where.starts.end(), positions.begin() + 1, positions.end());
    y = given.placement.is_pointwise() ? matmul(reshape(given.image, {rows, each}), filter)
                                       : ops::convolve(given.image, filter, where);
  } else {
    const Tensor patches = given.placement.unfold(given.image);
    const Tensor left = transpose(reshape(patches, {rows, taps, groups, each}), Ints{2, 0, 1, 3});
    const Tensor right = swapaxes(reshape(given.kernel, {taps * each, groups, filters}), 0, 1);
    y = swapaxes(matmul(reshape(left, {groups, rows, taps * each}), right), 0, 1);
  }
  return given.finish(reshape(y, ops::joined(positions, {given.outer()})));
}

Tensor depthwise_conv(const Tensor& x, const Tensor& kernel, const WindowOptions& options) {
  const Filtering given("depthwise_conv", x, kernel, options);
  if (!decide(given.inner() == given.channels())) fail_on_channels("depthwise_conv", given);
  Shape shape = given.image.shape();
  const Tensor repeated =
      broadcast_to(expand_dims(given.image, -1), ops::joined(shape, {given.outer()}));
  shape.back() = given.inner() * given.outer();
  const Tensor filter = reshape(given.kernel, {given.placement.taps(), shape.back()});
  return given.finish(
      bind(Primitive::WindowDot, {reshape(repeated, shape), filter}, given.placement.over(shape)));
}

Tensor conv_transpose(const Tensor& x, const Tensor& kernel, const WindowOptions& options,
                      const std::optional<Ints>& output_padding) {
  const Filtering given("conv_transpose", x, kernel, options);
  if (!decide(given.outer() == given.channels())) fail_on_channels("conv_transpose", given);
  const Placement& placement = given.placement;
  const Shape positions = ops::head(given.image.shape(), x.rank() - 1);
  ir::Attributes with = placement.attributes(ops::joined(positions, {given.inner()}));
  const Ints extras = placement.each("output padding", output_padding.value_or(Ints{0}), 0);
  for (int axis = 0; axis + 2 < x.rank(); ++axis) {
    const int64_t reach = placement.reach(axis);
    const int64_t stride = placement.window().strides[axis];
    // The length that the last position adds. What a whole window would add beyond it is cut off.
    int64_t last = output_padding ? reach + extras[axis] : std::max(reach, stride);
    if (options.padding == Padding::Same) {
      last = output_padding ? reach % 2 + extras[axis] : stride;
      with.starts[axis] = std::max<int64_t>(reach - last, 0) / 2;
    }
    with.shape[axis + 1] = max((positions[axis + 1] - 1) * stride + last, 0);
  }
  const Tensor columns = reshape(given.kernel, {placement.taps() * given.inner(), given.outer()});
  with.starts.insert(with.starts.end(), positions.begin() + 1, positions.end());
  const Tensor values = reshape(given.image, {product(positions), given.outer()});
  return given.finish(ops::convolve_for_image(values, columns, with.shape, with));
}

Tensor max_pool(const Tensor& x, const Ints& sizes, const WindowOptions& options) {
  const Placement placement("max_pool", x.rank() - 2, sizes, options);
  return placement.as_given(in_floats(placement.channels_last(x), [&](const Tensor& image) {
    return bind(Primitive::WindowMax, {image}, placement.over(image.shape()));
  }));
}

Tensor average_pool(const Tensor& x, const Ints& sizes, const WindowOptions& options) {
  constexpr std::string_view kOp = "average_pool";
  const Placement placement(kOp, x.rank() - 2, sizes, options);
  const auto total = [&](const Tensor& image) {
    const Tensor filter = ones({placement.taps(), image.shape().back()}, image.dtype());
    return bind(Primitive::WindowDot, {image, filter}, placement.over(image.shape()));
  };
  return placement.as_given(ops::in_real(kOp, placement.channels_last(x), [&](const Tensor& image) {
    if (options.padding == Padding::Valid) return total(image) / placement.taps();
    const Shape one_plane = ops::with_ones_at(image.shape(), {0, image.rank() - 1});
    return total(image) / total(ones(one_plane, image.dtype()));
  }));
}

Tensor extract_patches(const Tensor& x, const Ints& sizes, const WindowOptions& options) {
  const Placement placement("extract_patches", x.rank() - 2, sizes, options);
  return in_floats(placement.channels_last(x),
                   [&](const Tensor& image) { return placement.unfold(image); });
}

Tensor sum_patches(const Tensor& patches, const Shape& image_sizes, const Ints& sizes,
                   const WindowOptions& options) {
  const Placement placement("sum_patches", patches.rank() - 3, sizes, options);
  const Shape image =
      ops::joined(ops::joined({patches.shape()[0]}, image_sizes), {patches.shape().back()});
  const bool has_rank = std::ssize(image) + 1 == patches.rank();
  ir::Attributes with = has_rank ? placement.over(image) : placement.attributes(image);
  with.shape.insert(with.shape.end() - 1, placement.taps());
  if (!ir::decide_equal(with.shape, patches.shape())) {
    fail("sum_patches: {} are not the patches of an image of {}.", patches.shape(), image_sizes);
  }
  with.shape = image;
  return placement.as_given(
      in_floats(patches, [&](const Tensor& real) { return bind(Primitive::Fold, {real}, with); }));
}

}  // namespace plait
