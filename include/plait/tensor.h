// The value that ops take and give: an array outside a traced function, a graph node inside one.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "plait/array.h"
#include "plait/dim.h"

namespace plait {

namespace detail {
struct TensorData;
}

/// Immutable and cheap to copy. A tape follows a tensor and its copies, not others of equal value.
class Tensor {
 public:
  /// Holds nothing; only `has_value` may be called.
  Tensor() = default;
  explicit Tensor(Array array);

  /// A weakly typed number: it takes the dtype of a tensor of its kind that it meets, and is
  /// otherwise float32, or int32 if it fits.
  template <class T>
  requires std::is_arithmetic_v<T> Tensor(T number)  // NOLINT(google-explicit-constructor)
      : Tensor(literal(number)) {}

  /// A copy of `values`, in row-major order.
  template <class T>
  static Tensor from(std::span<const T> values, const Ints& sizes) {
    return from_bytes(std::as_bytes(values), dtype_of<T>(), sizes);
  }
  template <class T>
  static Tensor from(const std::vector<T>& values, const Ints& sizes) {
    return from(std::span<const T>(values), sizes);
  }

  bool has_value() const { return data_ != nullptr; }
  DType dtype() const;
  const Shape& shape() const;
  int rank() const { return static_cast<int>(shape().size()); }

  /// For a traced value, where its function will run as far as the trace has shown.
  Device device() const;

  /// False for a value that a traced function computes, which has elements only when that runs.
  bool is_concrete() const;
  /// Throws `TypeError` unless concrete.
  const Array& array() const;

  /// The elements in row-major order, converted to `T`, which may not be bool.
  template <class T>
  std::vector<T> to_vector() const {
    const Array copy = dense(dtype_of<T>());
    return {copy.data_as<T>(), copy.data_as<T>() + copy.layout().count()};
  }
  /// The only element, converted to `T`.
  template <class T>
  T item() const {
    return *single(dtype_of<T>()).template data_as<T>();
  }

  explicit Tensor(std::shared_ptr<const detail::TensorData> data) : data_(std::move(data)) {}
  const detail::TensorData& data() const;

 private:
  template <class T>
  static Tensor literal(T number) {
    if constexpr (std::is_same_v<T, bool>) {
      return from(std::span<const bool>(&number, 1), {});
    } else if constexpr (std::is_floating_point_v<T>) {
      return float_literal(number);
    } else if constexpr (std::is_signed_v<T>) {
      return integer_literal(number);
    } else {
      if (number > static_cast<uint64_t>(INT64_MAX))
        return from(std::span<const T>(&number, 1), {});
      return integer_literal(static_cast<int64_t>(number));
    }
  }
  static Tensor float_literal(double number);
  static Tensor integer_literal(int64_t number);
  static Tensor from_bytes(std::span<const std::byte> bytes, DType dtype, const Ints& sizes);
  Array dense(DType dtype) const;
  Array single(DType dtype) const;

  std::shared_ptr<const detail::TensorData> data_;
};

using Tensors = std::vector<Tensor>;

/// `x` on `device`, where the ops that use it will run. Gradients flow through the copy. Strings
/// stay on the host.
Tensor to_device(const Tensor& x, Device device);

}  // namespace plait
