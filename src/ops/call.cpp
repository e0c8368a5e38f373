#include "ops/call.h"

#include <algorithm>

#include "plait/ops/shape.h"

namespace plait::ops {

Tensor call_on_elements(std::string name, std::string settings, Tensors inputs, DType output,
                        std::function<void(const Elements&)> visit, GradientRule gradient,
                        Array data) {
  Shape shape = inputs[0].shape();
  for (const Tensor& x : inputs) shape = ir::broadcast_shapes(name, shape, x.shape());
  for (Tensor& x : inputs) {
    if (!identical(x.shape(), shape)) x = broadcast_to(x, shape);
  }
  const auto infer = [output](ir::InputTypes in) {
    return std::vector<ir::Type>{{output, in[0].shape}};
  };
  auto prepare = [visit = std::move(visit)](std::span<const Layout> in, std::span<const Layout> out,
                                            int /*workers*/) {
    LoopNest nest;
    for (int axis = 0; axis < out[0].rank(); ++axis) {
      LoopNest::Loop loop{out[0].sizes[axis]};
      for (size_t i = 0; i <= in.size(); ++i) {
        loop.strides[i] = byte_stride(i < in.size() ? in[i] : out[0], axis);
      }
      nest.add(loop);
    }
    return Kernel{[visit, nest, operand_count = in.size() + 1, count = out[0].count()](
                      Operands operands, std::byte* /*scratch*/) {
      Elements first{};
      std::copy_n(operands, operand_count, first.begin());
      nest.for_each(first, {0, count}, visit);
    }};
  };
  const auto rank = static_cast<int>(shape.size());
  return call({std::move(name), std::move(settings), rank, infer, std::move(prepare), false,
               std::move(gradient), std::move(data)},
              inputs)[0];
}

Tensors call_for_gradient(size_t count, const Tensors& inputs, GradientRule gradient) {
  const auto infer = [count](ir::InputTypes in) {
    std::vector<ir::Type> types(count);
    for (int i = 0; i < std::ssize(types); ++i) types[i] = in[i];
    return types;
  };
  return call({.name = "custom_gradient",
               .settings = std::to_string(count),
               .infer = infer,
               .gradient = std::move(gradient),
               .is_identity = true},
              inputs);
}

}  // namespace plait::ops
