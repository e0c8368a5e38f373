#include "runtime/evaluate.h"

#include "core/allocator.h"
#include "core/small_list.h"
#include "plait/system.h"
#include "runtime/operation.h"

namespace plait::runtime {

using ir::Primitive;

namespace {

void run_once(const cpu::Kernel& kernel, cpu::Operands operands) {
  // Allocating a small product's scratch space would take longer than its arithmetic.
  constexpr int64_t kStackBytes = 8192;
  alignas(kAlignment) std::byte stack[kStackBytes];
  const Block heap = kernel.scratch_bytes > kStackBytes ? Block(kernel.scratch_bytes) : Block();
  kernel.run(operands, heap.data() != nullptr ? heap.data() : stack);
}

}  // namespace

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
  layouts.reserve(inputs.size());
  SmallList<std::byte*> operands(inputs.size() + 1);
  for (size_t i = 0; i < inputs.size(); ++i) {
    layouts.push_back(inputs[i]->layout());
    operands[i] = inputs[i]->data();
    if (inputs[i]->dtype() == DType::String) result.retain(*inputs[i]);
  }
  operands[inputs.size()] = result.data();
  run_once(prepare_kernel(primitive, attributes, sizes, layouts, result.layout(), thread_count()),
           operands.span().data());
  return result;
}

Array copy_as(const Array& array, DType dtype) {
  return evaluate(Primitive::Convert, {}, {}, std::array{&array}, {dtype, to_shape(array.sizes())});
}

Array contiguous(const Array& array) {
  return array.layout().is_contiguous() ? array : copy_as(array, array.dtype());
}

}  // namespace plait::runtime
