// Binds the ops that make tensors.
#include "plait/ops/creation.h"

#include "bindings.h"

namespace plait::python {

void bind_creation(Namespace& names) {
  nb::module_& module = names.module;
  using Chosen = std::optional<DType>;
  def(
      module, "zeros",
      [](const Shape& shape, Chosen dtype) { return zeros(shape, dtype.value_or(DType::Float32)); },
      "shape"_a, "dtype"_a = nb::none());
  def(
      module, "ones",
      [](const Shape& shape, Chosen dtype) { return ones(shape, dtype.value_or(DType::Float32)); },
      "shape"_a, "dtype"_a = nb::none());
  def(
      module, "full",
      [](const Shape& shape, Raw<Tensor> value, Chosen dtype) {
        const Tensor x = asarray("full", value.value, dtype);
        return full(shape, x, x.dtype());
      },
      "shape"_a, "fill_value"_a, "dtype"_a = nb::none());
  def(module, "zeros_like", zeros_like, "a"_a);
  def(module, "ones_like", ones_like, "a"_a);
  def(
      module, "arange",
      [](const Dim& stop, Chosen dtype) { return arange(stop, dtype.value_or(DType::Int32)); },
      "stop"_a, "dtype"_a = nb::none());
}

}  // namespace plait::python
