// Dtype conversion, which variables and signatures need as much as ops do.
#pragma once

#include "plait/tensor.h"

namespace plait {

/// `x` as `dtype`. A literal converts from its exact value, and throws `OverflowError` if it is an
/// integer that does not fit. The result is weak only if `weak`.
Tensor convert(const Tensor& x, DType dtype, bool weak = false);

/// As `convert`, where the user has asked for no cast: an integer that `dtype` cannot hold throws
/// `OverflowError`, at once or when the traced function runs.
Tensor convert_exactly(std::string_view op, const Tensor& x, DType dtype, bool weak = false);

/// Whether `from` goes to `to` without being asked: not from a float to an integer, nor to bool.
bool converts_implicitly(DType from, DType to);

/// An int64 or float64 scalar as a literal, which is `dtype` where it meets no tensor of its kind.
Tensor as_literal(const Tensor& exact, DType dtype);

}  // namespace plait
