#include "plait/ops/nn_blocks.h"

#include <algorithm>

#include "ops/nn/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/nn_windows.h"
#include "plait/ops/reduction.h"
#include "plait/ops/repetition.h"
#include "plait/ops/shape.h"

namespace plait {
namespace {

/// `pool(blocks, is_own, axis)` removes `axis`, along which a short block repeats its last element.
template <class Pool>
Tensor pooled_adaptively(std::string_view op, Tensor x, const Shape& sizes, bool channels_first,
                         const Pool& pool) {
  const int axes = x.rank() - 2;
  if (axes < 1 || (sizes.size() != 1 && std::ssize(sizes) != axes)) {
    fail("{}: cannot pool images of the shape {} to the size {}.", op, x.shape(), sizes);
  }
  for (int i = 0; i < axes; ++i) {
    const int axis = i + (channels_first ? 2 : 1);
    const Dim size = x.shape()[axis];
    const Dim& count = sizes[sizes.size() == 1 ? 0 : i];
    if (decide(count < 1) || decide(size < 1)) {
      fail("{}: cannot pool {} elements into {}.", op, size, count);
    }
    const Tensor scaled = expand_dims(arange(count), 1) * from_size(size);
    const Tensor first = floor_divide(scaled, from_size(count));
    const Tensor last = floor_divide(scaled + from_size(size - 1), from_size(count));
    const Dim longest = ceil_div(size, count) + (proven(mod(size, count) == 0) ? 0 : 1);
    const Tensor places = first + arange(longest);
    Shape along(x.rank() + 1 - axis, 1);
    along[0] = count;
    along[1] = longest;
    x = pool(take(x, minimum(places, last), axis), reshape(places <= last, along), axis + 1);
  }
  return x;
}

Ints for_height_and_width(std::string_view op, std::string_view what, const Ints& given,
                          int64_t least) {
  const auto is_bad = [&](int64_t value) { return value < least || value > INT32_MAX; };
  if (given.empty() || given.size() > 2 || std::ranges::any_of(given, is_bad)) {
    fail("{}: the {} must be one or two numbers from {} up, not {}.", op, what, least, given);
  }
  return given.size() == 1 ? Ints::filled(2, given[0]) : given;
}

void check_image_and_block(std::string_view op, const Tensor& x, int64_t block) {
  if (x.rank() != 4 || block < 1) {
    fail("{}: needs four axes and a positive block size, not {} and {}.", op, x.shape(), block);
  }
}

Dim in_blocks_of(std::string_view op, const Dim& size, const Dim& block) {
  if (!decide(mod(size, block) == 0)) fail("{}: {} is not divisible by {}.", op, size, block);
  return floor_div(size, block);
}

}  // namespace

Tensor adaptive_average_pool(const Tensor& x, const Shape& sizes, bool channels_first) {
  constexpr std::string_view kOp = "adaptive_average_pool";
  const auto average = [](const Tensor& blocks, const Tensor& is_own, int axis) {
    return sum(where(is_own, blocks, 0), axis) / sum(is_own, 1);
  };
  return ops::in_real(kOp, x, [&](const Tensor& real) {
    return pooled_adaptively(kOp, real, sizes, channels_first, average);
  });
}

Tensor adaptive_max_pool(const Tensor& x, const Shape& sizes, bool channels_first) {
  return pooled_adaptively(
      "adaptive_max_pool", x, sizes, channels_first,
      [](const Tensor& blocks, const Tensor& /*is_own*/, int axis) { return max(blocks, axis); });
}

Tensor unfold(const Tensor& x, const Ints& sizes, const BlockOptions& options) {
  if (x.rank() != 4) fail("unfold: needs (batch, channels, height, width), not {}.", x.shape());
  const Ints edge = for_height_and_width("unfold", "padding", options.padding, 0);
  const Tensor patches =
      extract_patches(pad(x, {{0, 0}, {0, 0}, {edge[0], edge[0]}, {edge[1], edge[1]}}), sizes,
                      {options.strides, Padding::Valid, options.dilations, true});
  const Shape& s = patches.shape();
  return reshape(transpose(patches, Ints{0, 4, 3, 1, 2}), {s[0], s[4] * s[3], s[1] * s[2]});
}

Tensor fold(const Tensor& blocks, const Shape& image_sizes, const Ints& sizes,
            const BlockOptions& options) {
  constexpr std::string_view kOp = "fold";
  if (blocks.rank() != 3 || image_sizes.empty() || image_sizes.size() > 2) {
    fail("{}: cannot make images of the size {} from {}.", kOp, image_sizes, blocks.shape());
  }
  const Shape image = {image_sizes.front(), image_sizes.back()};
  const Ints window = for_height_and_width(kOp, "sizes", sizes, 1);
  const Ints edge = for_height_and_width(kOp, "padding", options.padding, 0);
  const Ints strides = for_height_and_width(kOp, "strides", options.strides, 1);
  const Ints dilations = for_height_and_width(kOp, "dilations", options.dilations, 1);
  Shape padded(2);
  Shape positions(2);
  for (int i = 0; i < 2; ++i) {
    padded[i] = image[i] + 2 * edge[i];
    positions[i] = floor_div(padded[i] - dilations[i] * (window[i] - 1) - 1, strides[i]) + 1;
  }
  if (!decide(product(positions) == blocks.shape()[2])) {
    fail("{}: an image of {} has {} blocks, not {}.", kOp, image, positions, blocks.shape()[2]);
  }
  const Dim channels = in_blocks_of(kOp, blocks.shape()[1], product(window));
  const Tensor patches =
      reshape(blocks, {blocks.shape()[0], channels, product(window), positions[0], positions[1]});
  const Tensor total = sum_patches(transpose(patches, Ints{0, 3, 4, 2, 1}), padded, window,
                                   {strides, Padding::Valid, dilations, true});
  return slice(slice(total, 2, edge[0], image[0]), 3, edge[1], image[1]);
}

Tensor depth_to_space(const Tensor& x, int64_t block, bool channels_first) {
  constexpr std::string_view kOp = "depth_to_space";
  check_image_and_block(kOp, x, block);
  const Shape& s = x.shape();
  const Dim depth = in_blocks_of(kOp, s[channels_first ? 1 : 3], Dim(block) * block);
  if (channels_first) {
    const Tensor cut = reshape(x, {s[0], depth, block, block, s[2], s[3]});
    return reshape(transpose(cut, Ints{0, 1, 4, 2, 5, 3}),
                   {s[0], depth, s[2] * block, s[3] * block});
  }
  const Tensor cut = reshape(x, {s[0], s[1], s[2], block, block, depth});
  return reshape(swapaxes(cut, 2, 3), {s[0], s[1] * block, s[2] * block, depth});
}

Tensor space_to_depth(const Tensor& x, int64_t block, bool channels_first) {
  constexpr std::string_view kOp = "space_to_depth";
  check_image_and_block(kOp, x, block);
  const Shape& s = x.shape();
  const Dim rows = in_blocks_of(kOp, s[channels_first ? 2 : 1], block);
  const Dim columns = in_blocks_of(kOp, s[channels_first ? 3 : 2], block);
  if (channels_first) {
    const Tensor cut = reshape(x, {s[0], s[1], rows, block, columns, block});
    return reshape(transpose(cut, Ints{0, 1, 3, 5, 2, 4}),
                   {s[0], s[1] * block * block, rows, columns});
  }
  const Tensor cut = reshape(x, {s[0], rows, block, columns, block, s[3]});
  return reshape(swapaxes(cut, 2, 3), {s[0], rows, columns, s[3] * block * block});
}

}  // namespace plait
