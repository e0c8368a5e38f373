// The values that a parser has read for one result, on their way into an array.
#pragma once

#include <cstring>
#include <utility>

#include "ops/host_op.h"

namespace plait::io {

class Column {
 public:
  explicit Column(DType dtype) : dtype_(dtype), width_(size_of(dtype)) {}

  DType dtype() const { return dtype_; }
  int64_t size() const { return is_text() ? std::ssize(texts_) : std::ssize(bytes_) / width_; }

  void reserve(int64_t count) {
    is_text() ? texts_.reserve(count) : bytes_.reserve(count * width_);
  }
  void truncate(int64_t count) { is_text() ? texts_.resize(count) : bytes_.resize(count * width_); }
  void add_text(std::string_view text) { texts_.emplace_back(text); }
  void add_numbers(const void* first, size_t bytes) {
    bytes_.append(static_cast<const char*>(first), bytes);
  }
  /// Those of a contiguous array of the same dtype.
  void add(const Array& values) {
    if (!is_text()) return add_numbers(values.data(), values.layout().bytes());
    for (const std::string* text : ops::strings_of(values)) add_text(*text);
  }

  /// The values, which must fill `sizes`. It leaves the column empty.
  Array take(const Ints& sizes) {
    if (is_text()) return Array::from_strings(sizes, std::exchange(texts_, {}));
    Array array = Array::empty(dtype_, sizes);
    if (!sizes.contains(0)) std::memcpy(array.data(), bytes_.data(), array.layout().bytes());
    bytes_.clear();
    return array;
  }

 private:
  bool is_text() const { return dtype_ == DType::String; }

  DType dtype_;
  int64_t width_;
  std::string bytes_;
  std::vector<std::string> texts_;
};

/// `value` as a contiguous array of `dtype`. `what` opens the message if it cannot be one.
Array fallback_as(std::string_view what, const Tensor& value, DType dtype);

}  // namespace plait::io
