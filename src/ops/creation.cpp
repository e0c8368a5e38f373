#include "plait/ops/creation.h"

#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"
#include "trace/bind.h"
#include "trace/trace.h"

namespace plait {

using ir::Primitive;

Tensor from_size(const Dim& size) {
  if (const auto value = resolve(size).constant()) return *value;
  return bind(Primitive::Size, {}, {.starts = {size}});
}

Tensor full(const Shape& shape, const Tensor& value, DType dtype) {
  const Tensor view = broadcast_to(astype(value, dtype), shape);
  // Outside a trace the memory is taken now, so that a size too large fails where it is asked for.
  return context().trace != nullptr ? view : bind(Primitive::Convert, {view}, {.dtype = dtype});
}

Tensor zeros(const Shape& shape, DType dtype) { return full(shape, 0, dtype); }
Tensor ones(const Shape& shape, DType dtype) { return full(shape, 1, dtype); }
Tensor zeros_like(const Tensor& x) { return broadcast_to(astype(0, x.dtype()), x.shape()); }
Tensor ones_like(const Tensor& x) { return broadcast_to(astype(1, x.dtype()), x.shape()); }

Tensor arange(const Dim& count, DType dtype) {
  return astype(bind(Primitive::Iota, {astype(0, DType::Int64)}, {.shape = {max(count, 0)}}),
                dtype);
}

}  // namespace plait
