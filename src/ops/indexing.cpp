#include "plait/ops/indexing.h"

#include "ops/support.h"
#include "plait/ops/shape.h"

namespace plait {

Tensor take(const Tensor& x, const Tensor& indices, int axis) {
  axis = ops::checked_axis("take", x, axis);
  Shape shape(x.shape().begin(), x.shape().begin() + axis);
  shape.insert(shape.end(), indices.shape().begin(), indices.shape().end());
  return ops::gather(x, broadcast_to(indices, shape), axis);
}

}  // namespace plait
