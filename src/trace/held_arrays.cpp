#include "trace/held_arrays.h"

#include <utility>

#include "core/fail.h"
#include "ir/callee.h"
#include "runtime/evaluate.h"
#include "trace/bind.h"

namespace plait {
namespace {

thread_local HeldArrays* innermost_held = nullptr;

}  // namespace

HeldArrays::HeldArrays() : outer_(std::exchange(innermost_held, this)) {}
HeldArrays::~HeldArrays() { innermost_held = outer_; }

std::vector<Array>& HeldArrays::at(const void* key, int64_t run) {
  if (innermost_held == nullptr) fail<InternalError>("a kernel holds arrays outside a call.");
  return innermost_held->arrays_[{key, run}];
}

Array copy_of_operand(std::byte* data, const Layout& layout) {
  const Array copy = runtime::copy_as(Array::borrow(data, layout, nullptr), layout.dtype);
  return layout.dtype == DType::String ? runtime::with_own_strings(copy) : copy;
}

Tensor hold(const Tensor& x, const std::shared_ptr<const void>& key) {
  const auto prepare = [key](std::span<const Layout> inputs, std::span<const Layout>, int) {
    return Kernel{[key, layout = inputs[0]](Operands operands, std::byte*) {
      HeldArrays::at(key.get()) = {copy_of_operand(operands[0], layout)};
      *operands[1] = std::byte{0};
    }};
  };
  ir::Callee callee{.name = std::string(kHold),
                    .settings = fmt::format("{}", key.get()),
                    .infer = [](ir::InputTypes) { return std::vector<ir::Type>{{DType::Bool}}; },
                    .prepare = prepare,
                    .has_effects = true};
  return bind(ir::Primitive::Call, {x},
              {.callee = std::make_shared<const ir::Callee>(std::move(callee))});
}

}  // namespace plait
