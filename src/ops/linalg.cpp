#include "plait/ops/linalg.h"

#include "ops/support.h"
#include "plait/ops/shape.h"
#include "trace/bind.h"

namespace plait {
namespace {

Shape leading(const Tensor& x, int dropped) {
  return {x.shape().begin(), x.shape().end() - std::min(dropped, x.rank())};
}

Tensor with_batch(const Tensor& matrices, Shape batch) {
  batch.insert(batch.end(), matrices.shape().end() - 2, matrices.shape().end());
  return broadcast_to(matrices, batch);
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    fail("matmul: cannot multiply {} by {}: a scalar has no axis.", a.shape(), b.shape());
  }
  const Dim& depth = b.shape()[std::max(b.rank() - 2, 0)];
  if (!decide(a.shape().back() == depth)) {
    fail("matmul: cannot multiply {} by {}: {} is not {}.", a.shape(), b.shape(), a.shape().back(),
         depth);
  }
  const Tensors operands = ops::promoted("matmul", std::array{a, b});
  Tensor left = ops::widened(operands[0]);
  Tensor right = ops::widened(operands[1]);
  Shape shape = leading(a, 1);
  if (b.rank() <= 2) {
    // One tall product, whose weight gradient is one product too.
    left = reshape(left, {product(shape), a.shape().back()});
    if (b.rank() == 1) right = expand_dims(right, 1);
  } else {
    if (a.rank() == 1) left = expand_dims(left, 0);
    shape = ir::broadcast_shapes("matmul", leading(a, 2), leading(b, 2));
    left = with_batch(left, shape);
    right = with_batch(right, shape);
    if (a.rank() > 1) shape.push_back(a.shape()[a.rank() - 2]);
  }
  if (b.rank() > 1) shape.push_back(b.shape().back());
  return ops::narrowed(reshape(bind(ir::Primitive::Matmul, {left, right}), shape),
                       operands[0].dtype());
}

}  // namespace plait
