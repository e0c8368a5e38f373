// What ops share: checking axes, promoting dtypes, and the primitives in convenient form.
#pragma once

#include <string_view>

#include "core/fail.h"
#include "ir/primitive.h"
#include "plait/ops/axes.h"
#include "plait/ops/repetition.h"
#include "plait/tensor.h"

namespace plait::ops {

/// `axis` in [0, rank), where `rank` is that of `x` plus `added`.
int checked_axis(std::string_view op, const Tensor& x, int64_t axis, int added = 0);
/// Distinct, non-negative, and in the order given.
Ints checked_axes(std::string_view op, const Tensor& x, const Axes& axes, int added = 0);

/// `operands` in their `result_type`. If `floating`, integers go to float32.
Tensors promoted(std::string_view op, std::span<const Tensor> operands, bool floating = false);

/// Whether they share a float dtype that kernels compute in, and so need no conversion at all.
bool is_ready_for_kernels(std::span<const Tensor> operands);

/// 16-bit floats as float32, which is what kernels compute in.
Tensor widened(const Tensor& x);
/// `result` back in `dtype`, if that was widened for it.
Tensor narrowed(const Tensor& result, DType dtype);

/// `x` itself, weak or not, if it has `dtype` already.
Tensor in_dtype(const Tensor& x, DType dtype);
/// `value` in the dtype of `x`, and as weak, so that combining the two changes neither.
Tensor like(const Tensor& value, const Tensor& x);

/// Promotes the operands, which broadcast, and applies `opcode`.
Tensor elementwise(Opcode opcode, std::initializer_list<Tensor> operands);

/// `shape` with 1 at each of `axes`.
Shape with_ones_at(Shape shape, const Ints& axes);

Shape sizes_at(const Shape& shape, const Ints& axes);
/// The sizes before `axis`, and those from it on.
inline Shape head(const Shape& shape, int axis) { return {shape.begin(), shape.begin() + axis}; }
inline Shape tail(const Shape& shape, int axis) { return {shape.begin() + axis, shape.end()}; }
Shape joined(Shape first, const Shape& second);

/// Longer than any axis, yet short enough to add sizes to.
inline constexpr int64_t kBeyondAnySize = int64_t{1} << 60;
/// `index`, plus `size` if it is negative. It needs no guard.
Dim from_end(const Dim& index, const Dim& size);

/// As int64. Throws `TypeError` unless they are integers.
Tensor as_indices(std::string_view op, const Tensor& indices);
/// Row-major positions among `sizes`, from indices along each of those axes, which broadcast. An
/// index that is outside its own axis throws, now or when the positions are used.
Tensor flat_indices(std::string_view op, const Tensors& indices, const Shape& sizes);

/// (B..., N, R...) at indices (B..., I...) gives (B..., I..., R...), where B has `axis` axes.
Tensor gather(const Tensor& table, const Tensor& indices, int axis);
/// `table`, with `updates` combined into what `gather` would pick.
Tensor scatter(const Tensor& table, const Tensor& indices, const Tensor& updates, int axis,
               Combiner combiner);

/// `matmul`, never with TF32. It is for ops that users do not think of as products, such as a
/// resize or a pseudo-inverse, and so expect all the digits of.
Tensor exact_matmul(const Tensor& a, const Tensor& b);

/// One more than the largest of the integers `ids`, and at least 0.
Dim count_up_to(std::string_view op, const Tensor& ids);

/// The index within [0, size) that each of `positions` is a copy of. `mode` is not `Constant`.
Tensor padding_source(const Tensor& positions, const Dim& size, PadMode mode);

}  // namespace plait::ops
