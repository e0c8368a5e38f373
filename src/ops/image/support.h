// What the image ops share: one layout to work in.
#pragma once

#include "ops/nn/support.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"

namespace plait::image {

/// Images as (batch, height, width, channels), and the way back to how they were given.
class Batch {
 public:
  Batch(std::string_view op, const Tensor& images, bool channels_first)
      : is_single_(images.rank() == 3), channels_first_(channels_first) {
    if (images.rank() != 3 && images.rank() != 4) {
      fail("{}: Invalid images rank: expected rank 3, or 4 with a batch, but the shape is {}.", op,
           images.shape());
    }
    pixels_ = is_single_ ? expand_dims(images, 0) : images;
    if (channels_first) pixels_ = moveaxis(pixels_, {1}, {3});
  }

  const Tensor& pixels() const { return pixels_; }
  const Dim& count() const { return pixels_.shape()[0]; }
  const Dim& height() const { return pixels_.shape()[1]; }
  const Dim& width() const { return pixels_.shape()[2]; }
  const Dim& channels() const { return pixels_.shape()[3]; }

  Tensor as_given(Tensor result) const {
    if (channels_first_) result = moveaxis(result, {3}, {1});
    return is_single_ ? squeeze(result, 0) : result;
  }

 private:
  bool is_single_;
  bool channels_first_;
  Tensor pixels_;
};

}  // namespace plait::image
