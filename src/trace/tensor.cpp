#include "plait/tensor.h"

#include <cstring>
#include <utility>

#include "core/tracing_error.h"
#include "ir/rules/rules.h"
#include "runtime/evaluate.h"
#include "trace/placement.h"
#include "trace/tensor_data.h"

namespace plait {
namespace {

using detail::TensorData;

std::shared_ptr<TensorData> concrete(Array array, bool weak) {
  auto data = std::make_shared<TensorData>();
  data->type = {array.dtype(), to_shape(array.sizes())};
  data->array = std::move(array);
  data->weak = weak;
  return data;
}

template <class Default, class Exact>
Tensor make_literal(Exact number) {
  Array array = Array::empty(dtype_of<Default>(), {});
  *array.data_as<Default>() = static_cast<Default>(number);
  auto data = concrete(std::move(array), true);
  data->literal = number;
  return Tensor(std::move(data));
}

}  // namespace

Tensor::Tensor(Array array) : data_(concrete(std::move(array), false)) {
  if (data_->array.device() != Device::Cpu) commit(*this);
}

Tensor Tensor::float_literal(double number) { return make_literal<float>(number); }

Tensor Tensor::integer_literal(int64_t number) {
  return std::in_range<int32_t>(number) ? make_literal<int32_t>(number)
                                        : make_literal<int64_t>(number);
}

Tensor Tensor::from_bytes(std::span<const std::byte> bytes, DType dtype, const Ints& sizes) {
  if (Layout::contiguous(dtype, sizes).bytes() != std::ssize(bytes)) {
    fail("cannot fill the shape {} with {} values.", sizes, std::ssize(bytes) / size_of(dtype));
  }
  Array array = Array::empty(dtype, sizes);
  if (!bytes.empty()) std::memcpy(array.data(), bytes.data(), bytes.size());
  return Tensor(std::move(array));
}

const TensorData& Tensor::data() const {
  if (!data_) fail("this tensor holds no value.");
  return *data_;
}

DType Tensor::dtype() const { return data().type.dtype; }
const Shape& Tensor::shape() const { return data().type.shape; }
bool Tensor::is_concrete() const { return data().array.has_value(); }

const Array& Tensor::array() const {
  if (!is_concrete()) {
    fail<TracingError>(
        "this {} is traced, so its elements are not known yet. Return it from the function to read "
        "it, or use plait.cond or plait.where to choose by it.",
        data_->type);
  }
  return data_->array;
}

Array Tensor::dense(DType dtype) const {
  if (this->dtype() == DType::String) fail<TypeError>("cannot read strings as {}.", dtype);
  return runtime::copy_as(array(), dtype);
}

Array Tensor::single(DType dtype) const {
  if (array().layout().count() != 1) fail("item: {} does not have exactly one element.", shape());
  return dtype == this->dtype() ? runtime::fetch(array()) : dense(dtype);
}

Tensor detached(const Tensor& x, bool weak) {
  auto data = std::make_shared<TensorData>(x.data());
  data->weak = weak;
  data->literal = {};
  return Tensor(std::move(data));
}

Tensor from_user_array(Array array) {
  const bool weak = array.dtype() == DType::Float64;
  return Tensor(concrete(std::move(array), weak));
}

}  // namespace plait
