// Elementwise ops that are composed of those in elementwise.h.
#pragma once

#include <optional>

#include "plait/tensor.h"

namespace plait {

/// A bound without a value does not apply.
Tensor clip(const Tensor& x, const Tensor& low, const Tensor& high);
/// Ties go to the even neighbour.
Tensor round(const Tensor& x, int decimals = 0);
Tensor trunc(const Tensor& x);

// These take integers as float32.
Tensor reciprocal(const Tensor& x);
Tensor log2(const Tensor& x);
Tensor log10(const Tensor& x);
Tensor exp2(const Tensor& x);
Tensor arctan(const Tensor& x);
Tensor logaddexp(const Tensor& a, const Tensor& b);

Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);
/// |a - b| <= atol + rtol * |b|.
Tensor isclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8,
               bool equal_nan = false);
/// By default, infinities become the dtype's extreme finite numbers.
Tensor nan_to_num(const Tensor& x, double nan = 0, std::optional<double> posinf = {},
                  std::optional<double> neginf = {});

Tensor logical_not(const Tensor& x);
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor logical_xor(const Tensor& a, const Tensor& b);

}  // namespace plait
