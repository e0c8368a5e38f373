// Exchanges tensors with other libraries through DLPack. Both directions copy, because the other
// side may write to its array.
#include <nanobind/ndarray.h>

#include "bindings.h"
#include "runtime/evaluate.h"

namespace plait::python {
namespace {

nb::dlpack::dtype to_dlpack(DType dtype) {
  using enum nb::dlpack::dtype_code;
  const auto code = dtype == DType::Bool         ? Bool
                    : dtype == DType::BFloat16   ? Bfloat
                    : is_float(dtype)            ? Float
                    : is_unsigned_integer(dtype) ? UInt
                                                 : Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

nb::object export_tensor(nb::handle self, const nb::kwargs& options) {
  const Tensor x = to_tensor("__dlpack__", self);
  if (x.dtype() == DType::String) throw nb::buffer_error("DLPack has no strings.");
  if (options.contains("copy")) {
    if (options["copy"].is(Py_False)) throw nb::buffer_error("a tensor is exported as a copy.");
    nb::del(options["copy"]);
  }
  auto* copy = new Array(runtime::copy_as(x.array(), x.dtype()));
  const nb::capsule owner(copy, [](void* array) noexcept { delete static_cast<Array*>(array); });
  const std::vector<size_t> shape(copy->sizes().begin(), copy->sizes().end());
  nb::ndarray<nb::array_api> array(copy->data(), shape.size(), shape.data(), owner, nullptr,
                                   to_dlpack(x.dtype()), nb::device::cpu::value);
  return array.cast().attr("__dlpack__")(**options);
}

Tensor import_tensor(nb::handle source) {
  nb::ndarray<nb::ro, nb::device::cpu> array;
  if (!nb::try_cast(source, array, false) || !array.is_valid()) {
    fail_on_type("from_dlpack", "a DLPack array on the CPU", source);
  }
  Layout layout{DType::Bool};
  while (to_dlpack(layout.dtype) != array.dtype()) {
    layout.dtype = static_cast<DType>(static_cast<int>(layout.dtype) + 1);
    if (layout.dtype == DType::String) fail<TypeError>("from_dlpack: plait lacks this dtype.");
  }
  if (reinterpret_cast<uintptr_t>(array.data()) % size_of(layout.dtype) != 0) {
    throw nb::buffer_error("from_dlpack: the elements are not aligned.");
  }
  for (size_t axis = 0; axis < array.ndim(); ++axis) {
    layout.sizes.push_back(static_cast<int64_t>(array.shape(axis)));
    layout.strides.push_back(array.stride(axis));
  }
  return Tensor(runtime::copy_as(Array::borrow(array.data(), layout, nullptr), layout.dtype));
}

}  // namespace

void bind_dlpack(Namespace& names) {
  names.operand.def("__dlpack__", export_tensor,
                    nb::sig("def __dlpack__(self, **options: typing.Any) -> typing.Any"));
  names.operand.def("__dlpack_device__",
                    [](nb::handle /*self*/) { return std::pair(+nb::device::cpu::value, 0); });
  def(names.module, "from_dlpack", import_tensor, "x"_a, "A copy of another library's array.");
}

}  // namespace plait::python
