// Exchanges tensors with other libraries through DLPack. Both directions copy, because the other
// side may write to its array.
#include <nanobind/ndarray.h>

#include "bindings.h"
#include "core/device.h"
#include "gil.h"
#include "runtime/backend.h"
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

std::pair<int, int> to_dlpack(Device device) {
  if (device == Device::Cpu) return {nb::device::cpu::value, 0};
  return {nb::device::cuda::value, index_of(device) - 1};
}

Device from_dlpack(std::pair<int, int> device) {
  if (device.first == nb::device::cuda::value) return cuda_device(device.second);
  if (device.first == nb::device::cpu::value || device.first == nb::device::cuda_host::value)
    return Device::Cpu;
  throw nb::buffer_error("plait exchanges arrays only on the CPU and on CUDA devices.");
}

/// Removes an option, and gives it or None.
nb::object take_option(const nb::kwargs& options, const char* name) {
  return options.attr("pop")(name, nb::none());
}

/// Has the consumer's stream wait for the copy. DLPack's 1 and 2 are CUDA's handles for its two
/// default streams, None is the first of those, and -1 asks for no waiting.
void hand_over(Device device, const nb::object& stream) {
  int64_t handle = 1;
  if (!stream.is_none() && (!nb::try_cast(stream, handle) || handle == 0 || handle < -1)) {
    throw nb::buffer_error("__dlpack__: a CUDA stream is None, -1, 1, 2 or a stream's handle.");
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (handle != -1) runtime::backend_of(device).precede(reinterpret_cast<void*>(handle));
}

/// The consumer may still have work queued on it, in a stream that plait's memory knows nothing of.
struct Lent {
  Array array;
  runtime::Backend& backend = runtime::backend_of(array.device());

  ~Lent() { backend.finish_all_streams(); }
};

nb::object export_tensor(nb::handle self, const nb::kwargs& options) {
  const Tensor x = to_tensor("__dlpack__", self);
  if (x.dtype() == DType::String) throw nb::buffer_error("DLPack has no strings.");
  if (take_option(options, "copy").is(Py_False))
    throw nb::buffer_error("a tensor is exported as a copy.");
  const nb::object wanted = take_option(options, "dl_device");
  const Device device =
      wanted.is_none() ? x.array().device() : from_dlpack(nb::cast<std::pair<int, int>>(wanted));
  auto* lent = new Lent{runtime::copy_as(x.array(), x.dtype(), device)};
  const nb::capsule owner(lent, [](void* own) noexcept { delete static_cast<Lent*>(own); });
  if (device != Device::Cpu) hand_over(device, take_option(options, "stream"));
  const Array& copy = lent->array;
  const std::vector<size_t> shape(copy.sizes().begin(), copy.sizes().end());
  const auto [type, index] = to_dlpack(device);
  nb::ndarray<nb::array_api> array(copy.data(), shape.size(), shape.data(), owner, nullptr,
                                   to_dlpack(x.dtype()), type, index);
  return array.cast().attr("__dlpack__")(**options);
}

/// For an array on a GPU, a capsule of it that plait's stream can read.
nb::object ready_to_read(nb::handle source) {
  if (!nb::hasattr(source, "__dlpack_device__")) return nb::borrow(source);
  const Device device =
      from_dlpack(nb::cast<std::pair<int, int>>(nb::tuple(source.attr("__dlpack_device__")())));
  if (device == Device::Cpu) return nb::borrow(source);
  return source.attr("__dlpack__")("stream"_a = reinterpret_cast<uintptr_t>(stream_of(device)));
}

Tensor import_tensor(nb::handle source) {
  const nb::object ready = ready_to_read(source);
  nb::ndarray<nb::ro> array;
  if (!nb::try_cast(ready, array, false) || !array.is_valid()) {
    fail_on_type("from_dlpack", "a DLPack array", source);
  }
  const Device device = from_dlpack({array.device_type(), array.device_id()});
  runtime::Backend& backend = runtime::backend_of(device);
  // A bare capsule does not say which stream fills it.
  if (ready.is(source)) backend.finish_all_streams();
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
  // The producer may take any byte but 0 for True.
  const DType dtype = layout.dtype;
  if (dtype == DType::Bool) layout.dtype = DType::UInt8;
  Tensor copy(
      runtime::copy_as(Array::borrow_on(device, array.data(), layout, nullptr), dtype, device));
  if (device != Device::Cpu) {
    // The producer may change or free its array as soon as this returns.
    const WithoutGil release;
    backend.finish();
  }
  return copy;
}

}  // namespace

void bind_dlpack(Namespace& names) {
  names.operand.def("__dlpack__", export_tensor,
                    nb::sig("def __dlpack__(self, **options: typing.Any) -> typing.Any"));
  names.operand.def("__dlpack_device__",
                    [](nb::handle self) { return to_dlpack(device_of_operand(self)); });
  def(names.module, "from_dlpack", import_tensor, "x"_a,
      "A copy of another library's array, on the same device.");
}

}  // namespace plait::python
