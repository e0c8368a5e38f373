#include "runtime/evaluate.h"

#include "core/allocator.h"

#include "plait/system.h"
#include "runtime/operation.h"

namespace plait::runtime {

using ir::Primitive;

Array evaluate(Primitive primitive, const ir::Attributes& attributes, const Bindings& sizes,
               std::span<const Array* const> inputs, const ir::Type& out) {
  if (primitive == Primitive::Constant) return *attributes.constant;
  if (ir::is_view(primitive)) {
    const Array& in = *inputs[0];
    if (const auto view = view_of(primitive, attributes, sizes, in.layout())) {
      return in.view(view->layout, view->offset);
    }
    return copy_as(in, in.dtype()).view(Layout::contiguous(in.dtype(), sizes(out.shape)));
  }
  Array result = Array::empty(out.dtype, sizes(out.shape));
  std::vector<Layout> layouts;
  std::vector<std::byte*> operands;
  layouts.reserve(inputs.size());
  operands.reserve(inputs.size() + 1);
  for (const Array* input : inputs) {
    layouts.push_back(input->layout());
    operands.push_back(input->data());
    if (input->dtype() == DType::String) result.retain(*input);
  }
  operands.push_back(result.data());
  const cpu::Kernel kernel =
      prepare_kernel(primitive, attributes, sizes, layouts, result.layout(), thread_count());
  const Block scratch = kernel.scratch_bytes > 0 ? Block(kernel.scratch_bytes) : Block();
  kernel.run(operands.data(), scratch.data());
  return result;
}

Array copy_as(const Array& array, DType dtype) {
  return evaluate(Primitive::Convert, {}, {}, std::array{&array}, {dtype, to_shape(array.sizes())});
}

Array contiguous(const Array& array) {
  return array.layout().is_contiguous() ? array : copy_as(array, array.dtype());
}

}  // namespace plait::runtime
