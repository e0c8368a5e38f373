#include "runtime/evaluate.h"

#include "core/allocator.h"
#include "core/small_list.h"
#include "ir/callee.h"
#include "plait/system.h"
#include "runtime/operation.h"

namespace plait::runtime {

using ir::Primitive;

namespace {

void run_once(const cpu::Kernel& kernel, cpu::Operands operands) {
  alignas(kAlignment) std::byte stack[kStackScratchBytes];
  const Block heap =
      kernel.scratch_bytes > kStackScratchBytes ? Block(kernel.scratch_bytes) : Block();
  kernel.run(operands, heap.data() != nullptr ? heap.data() : stack);
}

}  // namespace

Array evaluate(Primitive primitive, const ir::Attributes& attributes, const Bindings& sizes,
               std::span<const Array* const> inputs, const ir::Type& out) {
  if (primitive == Primitive::Constant) return *attributes.constant;
  if (primitive == Primitive::Call)
    return evaluate_call(*attributes.callee, sizes, inputs, {&out, 1})[0];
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

std::vector<Array> evaluate_call(const ir::Callee& callee, const Bindings& sizes,
                                 std::span<const Array* const> inputs,
                                 std::span<const ir::Type> out) {
  std::vector<Array> results;
  std::vector<Layout> layouts;
  std::vector<std::byte*> operands;
  const auto add = [&](const Array& operand) {
    layouts.push_back(operand.layout());
    operands.push_back(operand.data());
  };
  for (const Array* input : inputs) add(*input);
  for (const ir::Type& type : out) {
    add(results.emplace_back(Array::empty(type.dtype, sizes(type.shape))));
    for (const Array* input : inputs) {
      if (type.dtype == DType::String && input->dtype() == DType::String)
        results.back().retain(*input);
    }
  }
  const std::span<const Layout> all(layouts);
  run_once(callee.prepare(all.first(inputs.size()), all.last(out.size()), thread_count()),
           operands.data());
  for (Array& result : results) {
    if (callee.reads_iterator && result.dtype() == DType::String) result = with_own_strings(result);
  }
  return results;
}

Array with_own_strings(const Array& strings) {
  std::vector<std::string> copies;
  copies.reserve(strings.layout().count());
  for (const auto* text :
       std::span(strings.data_as<const std::string*>(), strings.layout().count())) {
    copies.push_back(*text);
  }
  return Array::from_strings(strings.sizes(), std::move(copies));
}

Array copy_as(const Array& array, DType dtype) {
  return evaluate(Primitive::Convert, {}, {}, std::array{&array}, {dtype, to_shape(array.sizes())});
}

Array contiguous(const Array& array) {
  return array.layout().is_contiguous() ? array : copy_as(array, array.dtype());
}

}  // namespace plait::runtime
