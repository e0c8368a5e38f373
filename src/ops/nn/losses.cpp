#include "plait/ops/nn_losses.h"

#include <algorithm>

#include "ir/rules/rules.h"
#include "ops/nn/support.h"
#include "plait/autodiff.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/nn_activations.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"

namespace plait {
namespace {

using ops::in_real;

Tensor inside_unit_interval(const Tensor& probabilities, double epsilon) {
  return minimum(maximum(probabilities, epsilon), 1 - epsilon);
}

void check_same_shape(std::string_view op, const Tensor& target, const Tensor& output) {
  if (!ir::decide_equal(target.shape(), output.shape())) {
    fail("{}: the target {} and the output {} must have the same shape.", op, target.shape(),
         output.shape());
  }
}

}  // namespace

Tensor one_hot(const Tensor& labels, const Dim& classes, int axis, DType dtype) {
  axis = ops::checked_axis("one_hot", labels, axis, 1);
  if (decide(classes < 0)) fail("one_hot: cannot have {} classes.", classes);
  Shape shape(labels.rank() + 1 - axis, 1);
  shape[0] = classes;
  return astype(expand_dims(labels, axis) == reshape(arange(classes), shape), dtype);
}

Tensor binary_crossentropy(const Tensor& target, const Tensor& output, bool from_logits,
                           double epsilon) {
  check_same_shape("binary_crossentropy", target, output);
  return in_real("binary_crossentropy", output, [&](const Tensor& v) {
    const Tensor truth = astype(target, v.dtype());
    if (from_logits) {
      // Both terms are non-negative, so a confident prediction loses no digits to cancellation.
      const Tensor positive = v > 0;
      return v * where(positive, 1 - truth, -truth) + log1p(exp(where(positive, -v, v)));
    }
    const Tensor p = inside_unit_interval(v, epsilon);
    return -(truth * log(p) + (1 - truth) * log(1 - p));
  });
}

Tensor categorical_crossentropy(const Tensor& target, const Tensor& output, bool from_logits,
                                int axis, double epsilon) {
  constexpr std::string_view kOp = "categorical_crossentropy";
  check_same_shape(kOp, target, output);
  axis = ops::checked_axis(kOp, output, axis);
  return in_real(kOp, output, [&](const Tensor& v) {
    const Tensor logs = from_logits
                            ? log_softmax(v, axis)
                            : log(inside_unit_interval(v / sum(v, axis, keep_dims), epsilon));
    return -sum(astype(target, v.dtype()) * logs, axis);
  });
}

Tensor sparse_categorical_crossentropy(const Tensor& labels, const Tensor& output, bool from_logits,
                                       int axis, double epsilon) {
  constexpr std::string_view kOp = "sparse_categorical_crossentropy";
  axis = ops::checked_axis(kOp, output, axis);
  Shape examples = output.shape();
  examples.erase(examples.begin() + axis);
  if (!ir::decide_equal(labels.shape(), labels.rank() == output.rank()
                                            ? ops::with_ones_at(output.shape(), {axis})
                                            : examples)) {
    fail("{}: the output {} needs labels of shape {}, not {}.", kOp, output.shape(), examples,
         labels.shape());
  }
  const Tensor given = astype(reshape(labels, examples), DType::Int64);
  // A gather would count a negative label from the end.
  const Tensor index = where(given < 0, given - from_size(output.shape()[axis]), given);

  Ints classes_last = Ints::range(0, output.rank());
  std::rotate(classes_last.begin() + axis, classes_last.begin() + axis + 1, classes_last.end());
  return in_real(kOp, transpose(output, classes_last), [&](const Tensor& v) {
    const int last = v.rank() - 1;
    if (from_logits) {
      // Only the label's logarithm is needed, so it is picked before anything is subtracted.
      const Tensor peak = stop_gradient(max(v, last, keep_dims));
      const Tensor picked = ops::gather(v, index, last) - reshape(peak, examples);
      return log(sum(exp(v - peak), last)) - picked;
    }
    return -log(inside_unit_interval(ops::gather(v, index, last) / sum(v, last), epsilon));
  });
}

}  // namespace plait
