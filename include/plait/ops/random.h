// Random numbers. Each is a function of a key and of its row-major position, so tracing, tiling and
// the thread count cannot change it. A key is an integer, or a pair of 32-bit integers.
#pragma once

#include <optional>

#include "plait/tensor.h"

namespace plait::random {

/// In [low, high).
Tensor uniform(const Tensor& key, const Shape& shape, const Tensor& low = 0, const Tensor& high = 1,
               DType dtype = DType::Float32);
Tensor normal(const Tensor& key, const Shape& shape, const Tensor& mean = 0,
              const Tensor& stddev = 1, DType dtype = DType::Float32);
/// A normal distribution cut off at two standard deviations from its mean.
Tensor truncated_normal(const Tensor& key, const Shape& shape, const Tensor& mean = 0,
                        const Tensor& stddev = 1, DType dtype = DType::Float32);
/// In [low, high), or `low` where that range is empty.
Tensor randint(const Tensor& key, const Shape& shape, const Tensor& low, const Tensor& high,
               DType dtype = DType::Int32);

/// With a scale of 1. It has a gradient for `alpha`, and is NaN where that is negative.
Tensor gamma(const Tensor& key, const Shape& shape, const Tensor& alpha,
             DType dtype = DType::Float32);
Tensor beta(const Tensor& key, const Shape& shape, const Tensor& a, const Tensor& b,
            DType dtype = DType::Float32);
/// The successes in `count` trials. It is NaN where a parameter is out of range.
Tensor binomial(const Tensor& key, const Shape& shape, const Tensor& count,
                const Tensor& probability, DType dtype = DType::Float32);

/// Logits of shape (..., classes) give class indices of shape (..., samples).
Tensor categorical(const Tensor& key, const Tensor& logits, const Dim& samples,
                   DType dtype = DType::Int32);

/// Zeroes each element with probability `rate`, and scales the rest to keep the mean. Elements
/// share a draw along the axes where `noise_shape` broadcasts.
Tensor dropout(const Tensor& key, const Tensor& x, double rate,
               const std::optional<Shape>& noise_shape = {});

/// Puts the slices along `axis` in a random order.
Tensor shuffle(const Tensor& key, const Tensor& x, int axis = 0);

}  // namespace plait::random
