#include "plait/ops/linalg.h"

#include "ir/rules/rules.h"
#include "ops/support.h"
#include "plait/ops/elementwise.h"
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

Tensor contract(std::string_view op, const Tensor& a, const Tensor& b, const Ints& a_axes,
                const Ints& b_axes) {
  const Shape summed = ops::sizes_at(a.shape(), ops::checked_axes(op, a, a_axes));
  if (!ir::decide_equal(summed, ops::sizes_at(b.shape(), ops::checked_axes(op, b, b_axes)))) {
    fail("{}: cannot pair the axes {} of {} with the axes {} of {}.", op, a_axes, a.shape(), b_axes,
         b.shape());
  }
  const int count = a_axes.size();
  const Tensor left = moveaxis(a, a_axes, Ints::range(a.rank() - count, a.rank()));
  const Tensor right = moveaxis(b, b_axes, Ints::range(0, count));
  const Shape rows = leading(left, count);
  const Shape columns = ops::tail(right.shape(), count);
  return reshape(matmul(reshape(left, {product(rows), product(summed)}),
                        reshape(right, {product(summed), product(columns)})),
                 ops::joined(rows, columns));
}

Tensor multiply_matrices(const Tensor& a, const Tensor& b, const ir::Attributes& with) {
  if (a.rank() == 0 || b.rank() == 0) {
    fail("matmul: cannot multiply {} by {}: a scalar has no axis.", a.shape(), b.shape());
  }
  const Dim& depth = b.shape()[std::max(b.rank() - 2, 0)];
  if (!decide(a.shape().back() == depth)) {
    fail("matmul: cannot multiply {} by {}: {} is not {}.", a.shape(), b.shape(), a.shape().back(),
         depth);
  }
  const std::array given = {a, b};
  if (a.rank() == 2 && b.rank() == 2 && ops::is_ready_for_kernels(given)) {
    return std::move(bind_all(ir::Primitive::Matmul, given, with).front());
  }
  const Tensors operands = ops::promoted("matmul", given);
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
  return ops::narrowed(reshape(bind(ir::Primitive::Matmul, {left, right}, with), shape),
                       operands[0].dtype());
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) { return multiply_matrices(a, b, {}); }

Tensor ops::exact_matmul(const Tensor& a, const Tensor& b) {
  return multiply_matrices(a, b, {.is_exact = true});
}

Tensor dot(const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0) return a * b;
  return contract("dot", a, b, {-1}, {std::max(b.rank() - 2, 0)});
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Ints& a_axes, const Ints& b_axes) {
  return contract("tensordot", a, b, a_axes, b_axes);
}

Tensor outer(const Tensor& a, const Tensor& b) { return expand_dims(ravel(a), 1) * ravel(b); }

}  // namespace plait
