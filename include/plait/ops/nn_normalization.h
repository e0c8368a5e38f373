// Ops that centre and scale activations. They compute 16-bit floats in float32.
#pragma once

#include <optional>

#include "plait/ops/axes.h"
#include "plait/tensor.h"

namespace plait {

struct Moments {
  Tensor mean;
  Tensor variance;
};

/// The variance is the population's: it divides by the count.
Moments moments(const Tensor& x, const Axes& axes = {}, bool keepdims = false);

/// `mean`, `variance`, `offset` and `scale` have an entry for each position along `axis`.
Tensor batch_normalization(const Tensor& x, const Tensor& mean, const Tensor& variance, int axis,
                           const std::optional<Tensor>& offset = {},
                           const std::optional<Tensor>& scale = {}, const Tensor& epsilon = 1e-3);

/// `scale` and `offset` have the sizes of `axes` in ascending order, or broadcast against `x`.
Tensor layer_normalization(const Tensor& x, const std::optional<Tensor>& scale = {},
                           const std::optional<Tensor>& offset = {}, const Axes& axes = -1,
                           const Tensor& epsilon = 1e-7);
Tensor rms_normalization(const Tensor& x, const std::optional<Tensor>& scale = {},
                         const Axes& axes = -1, const Tensor& epsilon = 1e-7);

/// `x` over its Euclidean length along `axes`, or over `epsilon` if that is greater.
Tensor l2_normalize(const Tensor& x, const Axes& axes = -1, double epsilon = 1e-7);

}  // namespace plait
