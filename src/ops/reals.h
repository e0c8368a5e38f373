// For ops whose results are floats, and for those that compute in float64.
#pragma once

#include "backends/cpu/numerics/numerics.h"
#include "ops/call.h"
#include "ops/support.h"
#include "trace/tape.h"

namespace plait::ops {

/// The dtype of a float result of `operands`.
inline DType float_dtype(std::string_view op, std::initializer_list<Tensor> operands) {
  return promoted(op, operands, true)[0].dtype();
}

inline Tensor as_float(std::string_view op, const Tensor& x) {
  return promoted(op, {&x, 1}, true)[0];
}

inline Tensor as_double(const Tensor& x) { return in_dtype(x, DType::Float64); }

/// The gradient rule of a Call with one output, from the slope for each input.
using Slope = Tensor (*)(const Tensors& inputs, const Tensor& output, int index);
GradientRule rule_from(Slope slope);

/// `function` of each element, or of each pair, in float64. The result has `float_dtype`.
Tensor map_doubles(const char* name, double (*function)(double), const Tensor& x, Slope slope);
Tensor map_doubles(const char* name, double (*function)(double, double), const Tensor& a,
                   const Tensor& b, Slope slope);

/// The rows and columns of each result, from those of the first and last input.
using MatrixShapes = std::function<std::vector<Shape>(const Shape& first, const Shape& last)>;

/// Runs `kernel` on each set of matrices of float64 `inputs`, whose leading axes broadcast. There
/// are at most four inputs and results together.
Tensors call_on_matrices(std::string name, void (*kernel)(numerics::Operands), Tensors inputs,
                         MatrixShapes shapes, GradientRule gradient);

}  // namespace plait::ops
