#include "ops/reals.h"

#include <algorithm>

#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"

namespace plait::ops {
namespace {

Kernel prepare_matrices(void (*kernel)(numerics::Operands), std::span<const Layout> inputs,
                        std::span<const Layout> outputs) {
  std::vector<Layout> layouts(inputs.begin(), inputs.end());
  layouts.insert(layouts.end(), outputs.begin(), outputs.end());
  const int batch = inputs[0].rank() - 2;
  LoopNest nest;
  int64_t count = 1;
  for (int axis = 0; axis < batch; ++axis) {
    LoopNest::Loop loop{inputs[0].sizes[axis]};
    for (size_t i = 0; i < layouts.size(); ++i) loop.strides[i] = byte_stride(layouts[i], axis);
    nest.add(loop);
    count *= loop.size;
  }
  return {[=](Operands operands, std::byte* /*scratch*/) {
    Elements first{};
    std::copy_n(operands, layouts.size(), first.begin());
    nest.for_each(first, {0, count}, [&](const Elements& at) {
      std::array<numerics::Matrix, LoopNest::kMaxOperands> matrices;
      for (size_t i = 0; i < layouts.size(); ++i) {
        const Layout& layout = layouts[i];
        matrices[i] = {reinterpret_cast<double*>(at[i]), layout.sizes[batch], layout.sizes.back(),
                       layout.strides[batch], layout.strides.back()};
      }
      kernel({matrices.data(), layouts.size()});
    });
  }};
}

}  // namespace

GradientRule rule_from(Slope slope) {
  if (slope == nullptr) return {};
  return [slope](const TapeEntry& call, const std::vector<bool>& wanted, const Tensors& gradients) {
    Tensors results(wanted.size());
    for (int i = 0; i < std::ssize(wanted); ++i) {
      const Tensor factor = wanted[i] ? slope(call.inputs, call.outputs[0], i) : Tensor();
      if (factor.has_value()) results[i] = gradients[0] * factor;
    }
    return results;
  };
}

Tensor map_doubles(const char* name, double (*function)(double), const Tensor& x, Slope slope) {
  const DType dtype = float_dtype(name, {x});
  const auto visit = [function](const Elements& at) {
    element<double>(at[1]) = function(element<double>(at[0]));
  };
  return in_dtype(
      call_on_elements(name, "", {as_double(x)}, DType::Float64, visit, rule_from(slope)), dtype);
}

Tensor map_doubles(const char* name, double (*function)(double, double), const Tensor& a,
                   const Tensor& b, Slope slope) {
  const DType dtype = float_dtype(name, {a, b});
  const auto visit = [function](const Elements& at) {
    element<double>(at[2]) = function(element<double>(at[0]), element<double>(at[1]));
  };
  return in_dtype(call_on_elements(name, "", {as_double(a), as_double(b)}, DType::Float64, visit,
                                   rule_from(slope)),
                  dtype);
}

Tensors call_on_matrices(std::string name, void (*kernel)(numerics::Operands), Tensors inputs,
                         MatrixShapes shapes, GradientRule gradient) {
  Shape batch;
  for (const Tensor& x : inputs) {
    batch = ir::broadcast_shapes(name, batch, head(x.shape(), x.rank() - 2));
  }
  for (Tensor& x : inputs) x = broadcast_to(x, joined(batch, tail(x.shape(), x.rank() - 2)));
  const auto rank = static_cast<int>(batch.size());
  auto infer = [rank, shapes = std::move(shapes)](ir::InputTypes in) {
    std::vector<ir::Type> types;
    for (const Shape& shape :
         shapes(tail(in[0].shape, rank), tail(in[in.size() - 1].shape, rank))) {
      types.push_back({DType::Float64, joined(head(in[0].shape, rank), shape)});
    }
    return types;
  };
  const auto prepare = [kernel](std::span<const Layout> in, std::span<const Layout> out,
                                int /*workers*/) { return prepare_matrices(kernel, in, out); };
  return call({std::move(name), "", rank, std::move(infer), prepare, false, std::move(gradient)},
              inputs);
}

}  // namespace plait::ops
