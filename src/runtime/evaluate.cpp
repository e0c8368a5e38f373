#include "runtime/evaluate.h"

#include <algorithm>

#include "core/device.h"
#include "core/kept_arrays.h"
#include "core/small_list.h"
#include "ir/callee.h"
#include "plait/system.h"
#include "runtime/backend.h"

namespace plait::runtime {

using ir::Primitive;

namespace {

/// Allocating a small product's scratch space would take longer than its arithmetic.
constexpr int64_t kStackScratchBytes = 8192;

bool is_string(const Array* array) { return array->dtype() == DType::String; }

/// An array whose bytes are on the count until the last view of it goes.
Array rehearse_allocation(Rehearsal& rehearsal, const Layout& layout, Device device) {
  static constexpr std::byte kNowhere{};
  int64_t& live = rehearsal.live_bytes[index_of(device)];
  int64_t& peak = rehearsal.peak_bytes[index_of(device)];
  peak = std::max(peak, live = checked_add(live, layout.bytes()));
  const auto release = [&live, bytes = layout.bytes()](const void*) { live -= bytes; };
  return Array::borrow_on(device, &kNowhere, layout, {&kNowhere, release});
}

}  // namespace

Array Evaluator::allocate(DType dtype, const Ints& sizes) const {
  const Device device = device_for(dtype, device_);
  const Layout layout = Layout::contiguous(dtype, sizes);
  if (rehearsal_ != nullptr) return rehearse_allocation(*rehearsal_, layout, device);
  return detail::ArrayMaker::adopt(backend_of(device).allocate(layout.bytes()), layout);
}

void Evaluator::run(const Kernel& kernel, Operands operands) const {
  alignas(kAlignment) std::byte stack[kStackScratchBytes];
  const bool needs_block = kernel.scratch_bytes > (device_ == Device::Cpu ? kStackScratchBytes : 0);
  const Array block = needs_block ? allocate(DType::UInt8, {kernel.scratch_bytes}) : Array();
  if (rehearsal_ != nullptr) return;
  if (device_ == Device::Cpu) return kernel.run(operands, needs_block ? block.data() : stack);
  kernel.run(operands, block.data());
  backend_of(device_).check();
}

Array Evaluator::fetch(const Array& array) const {
  if (array.device() == device_for(array.dtype(), device_)) return array;
  if (array.device() != Device::Cpu && device_ != Device::Cpu) {
    return fetch(on(Device::Cpu).fetch(array));
  }
  // An element that a broadcast repeats crosses once.
  Array dense = array.view(without_repeats(array.layout()));
  if (!dense.layout().is_contiguous()) dense = on(array.device()).copy_as(dense, dense.dtype());
  Layout layout = Layout::contiguous(dense.dtype(), dense.sizes());
  const int64_t bytes = layout.bytes();
  Array copy;
  if (rehearsal_ == nullptr && device_ != Device::Cpu) {
    copy = detail::ArrayMaker::adopt(backend_of(device_).upload(dense.data(), bytes), layout);
  } else if (copy = allocate(layout.dtype, layout.sizes); rehearsal_ == nullptr) {
    backend_of(array.device()).transfer(copy.data(), dense.data(), bytes, Direction::ToHost);
  }
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.sizes[axis] != array.sizes()[axis]) layout.strides[axis] = 0;
  }
  layout.sizes = array.sizes();
  return copy.view(layout);
}

Array Evaluator::copy_as(const Array& array, DType dtype) const {
  if (array.device() != device_for(dtype, device_)) {
    Array copy = fetch(array);
    const bool is_done = dtype == array.dtype() && copy.layout().is_contiguous();
    return is_done ? copy : copy_as(copy, dtype);
  }
  return on(array.device())
      .compute(Primitive::Convert, {}, {}, std::array{&array}, {dtype, to_shape(array.sizes())});
}

void Evaluator::copy_into(const Array& from, const Array& to) const {
  const Array source = on(to.device()).fetch(from);
  const Kernel copy =
      backend_of(to.device())
          .prepare({Primitive::Convert, {}, {}, {&source.layout(), 1}, {&to.layout(), 1}});
  on(to.device()).run(copy, std::array{source.data(), to.data()}.data());
  if (is_string(&to)) to.retain(source);
}

Array Evaluator::compute(Primitive primitive, const ir::Attributes& attributes,
                         const Bindings& sizes, std::span<const Array* const> inputs,
                         const ir::Type& out) const {
  Backend& backend = backend_of(device_);
  Array result = allocate(out.dtype, sizes(out.shape));
  std::vector<Array> fetched;
  std::vector<Layout> layouts;
  layouts.reserve(inputs.size());
  SmallList<std::byte*> operands(inputs.size() + 1);
  uint64_t host_inputs = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Array* input = inputs[i];
    if (input->device() == device_) {
      if (is_string(input)) result.retain(*input);
    } else if (input->device() == Device::Cpu && input->layout().count() == 1 &&
               backend.takes_host_scalars(primitive)) {
      host_inputs |= uint64_t{1} << i;
    } else {
      input = &fetched.emplace_back(fetch(*input));
    }
    layouts.push_back(input->layout());
    operands[i] = input->data();
  }
  operands[inputs.size()] = result.data();
  run(backend.prepare({primitive,
                       attributes,
                       sizes,
                       layouts,
                       {&result.layout(), 1},
                       thread_count(),
                       host_inputs}),
      operands.span().data());
  return result;
}

Array Evaluator::evaluate(Primitive primitive, const ir::Attributes& attributes,
                          const Bindings& sizes, std::span<const Array* const> inputs,
                          const ir::Type& out) const {
  if (primitive == Primitive::Constant) return *attributes.constant;
  if (primitive == Primitive::Transfer) return fetch(*inputs[0]);
  if (primitive == Primitive::Call) return call(*attributes.callee, sizes, inputs, {&out, 1})[0];
  if (ir::is_view(primitive)) {
    const Array& in = *inputs[0];
    const auto view = view_of(primitive, attributes, sizes, in.layout());
    if (!view)
      return copy_as(in, in.dtype()).view(Layout::contiguous(in.dtype(), sizes(out.shape)));
    if (in.device() == device_) return in.view(view->layout, view->offset);
    return fetch(in.view(view->layout, view->offset));
  }
  if (device_ == Device::Cpu ||
      (backend_of(device_).supports(primitive) && attributes.device != Device::Cpu &&
       std::ranges::none_of(inputs, is_string))) {
    return compute(primitive, attributes, sizes, inputs, out);
  }
  return fetch(on(Device::Cpu).compute(primitive, attributes, sizes, inputs, out));
}

std::vector<Array> Evaluator::call(const ir::Callee& callee, const Bindings& sizes,
                                   std::span<const Array* const> inputs,
                                   std::span<const ir::Type> out) const {
  std::vector<Array> results;
  if (callee.is_identity) {
    for (const Array* input : inputs.first(out.size())) results.push_back(fetch(*input));
    return results;
  }
  const Evaluator host = on(Device::Cpu);
  std::vector<Array> given;
  std::vector<Layout> layouts;
  std::vector<std::byte*> operands;
  const auto add = [&](const Array& operand) {
    layouts.push_back(operand.layout());
    operands.push_back(operand.data());
  };
  for (const Array* input : inputs) add(given.emplace_back(host.fetch(*input)));
  for (const ir::Type& type : out) {
    add(results.emplace_back(host.allocate(type.dtype, sizes(type.shape))));
    for (const Array* input : inputs) {
      if (type.dtype == DType::String && is_string(input)) results.back().retain(*input);
    }
  }
  const std::span<const Layout> all(layouts);
  const KeptArrays kept;
  host.run(callee.prepare(all.first(inputs.size()), all.last(out.size()), thread_count()),
           operands.data());
  for (Array& result : results) {
    if (is_string(&result)) {
      for (const Array& made : kept.arrays()) result.retain(made);
    }
    const bool is_fleeting = callee.has_effects && is_string(&result) && !is_rehearsing();
    result = is_fleeting ? with_own_strings(result) : fetch(result);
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

Array contiguous(const Array& array, Device device) {
  const bool is_there = array.device() == device_for(array.dtype(), device);
  return is_there && array.layout().is_contiguous() ? array : copy_as(array, array.dtype(), device);
}

}  // namespace plait::runtime
