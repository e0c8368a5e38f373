// What ops share: checking axes, promoting dtypes, and the primitives in convenient form.
#pragma once

#include <string_view>

#include "core/fail.h"
#include "ir/primitive.h"
#include "plait/ops/axes.h"
#include "plait/tensor.h"

namespace plait::ops {

/// `axis` in [0, rank), where `rank` is that of `x` plus `added`.
int checked_axis(std::string_view op, const Tensor& x, int64_t axis, int added = 0);
/// Distinct, non-negative, and in the order given.
Ints checked_axes(std::string_view op, const Tensor& x, const Axes& axes, int added = 0);

/// `operands` in their `result_type`. If `floating`, integers go to float32.
Tensors promoted(std::string_view op, std::span<const Tensor> operands, bool floating = false);

/// 16-bit floats as float32, which is what kernels compute in.
Tensor widened(const Tensor& x);
/// `result` back in `dtype`, if that was widened for it.
Tensor narrowed(const Tensor& result, DType dtype);

/// Promotes the operands, which broadcast, and applies `opcode`.
Tensor elementwise(Opcode opcode, std::initializer_list<Tensor> operands);

/// `shape` with 1 at each of `axes`.
Shape with_ones_at(Shape shape, const Ints& axes);

/// (B..., N, R...) at indices (B..., I...) gives (B..., I..., R...), where B has `axis` axes.
Tensor gather(const Tensor& table, const Tensor& indices, int axis);
/// `table`, with `updates` combined into what `gather` would pick.
Tensor scatter(const Tensor& table, const Tensor& indices, const Tensor& updates, int axis,
               Combiner combiner);

}  // namespace plait::ops
