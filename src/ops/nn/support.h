// What the neural-network ops share: computing in at least float32.
#pragma once

#include "ops/support.h"

namespace plait::ops {

/// `x` as float32 or float64.
inline Tensor as_real(std::string_view op, const Tensor& x) {
  return widened(promoted(op, {&x, 1}, true)[0]);
}

/// Applies `formula` to `as_real(x)`, so that a 16-bit result is rounded only once.
template <class Formula>
Tensor in_real(std::string_view op, const Tensor& x, const Formula& formula) {
  return narrowed(formula(as_real(op, x)), x.dtype());
}

}  // namespace plait::ops
