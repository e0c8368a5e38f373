// Concrete data: a strided view of a shared, counted buffer.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "plait/device.h"
#include "plait/dtype.h"
#include "plait/ints.h"

namespace plait {

/// Where each element of an array lies. Strides count elements, and may be zero or negative.
struct Layout {
  DType dtype = DType::Float32;
  Ints sizes;
  Ints strides;

  /// Row-major. Throws if a size is negative or the byte count overflows.
  static Layout contiguous(DType dtype, const Ints& sizes);

  int rank() const { return sizes.size(); }
  int64_t count() const { return product(sizes); }
  /// The bytes that a contiguous copy takes.
  int64_t bytes() const { return count() * size_of(dtype); }
  bool is_contiguous() const;
};

/// A block of memory, and what keeps it alive.
class Storage;

namespace detail {
struct ArrayMaker;
}

class Array {
 public:
  Array() = default;

  /// A contiguous array on the host with unset elements, from the counting allocator.
  static Array empty(DType dtype, const Ints& sizes);
  static Array from_strings(const Ints& sizes, std::vector<std::string> strings);
  /// A view of the caller's memory, which `owner` keeps alive. plait never writes to it, and never
  /// returns it or stores it in a variable.
  static Array borrow(const void* data, const Layout& layout, std::shared_ptr<const void> owner);
  /// As `borrow`, for memory on any device. A GPU reads it in the order of `stream_of(device)`.
  static Array borrow_on(Device device, const void* data, const Layout& layout,
                         std::shared_ptr<const void> owner);

  bool has_value() const { return storage_ != nullptr; }
  const Layout& layout() const { return layout_; }
  DType dtype() const { return layout_.dtype; }
  const Ints& sizes() const { return layout_.sizes; }
  Device device() const { return device_; }

  /// The first element. Only the code that made an array may write to it, and the host cannot read
  /// it if the array is on a GPU.
  std::byte* data() const { return data_; }
  template <class T>
  T* data_as() const {
    return reinterpret_cast<T*>(data_);
  }

  /// Another view of the same buffer, starting `offset` elements from this one's first.
  Array view(const Layout& layout, int64_t offset = 0) const;

  bool is_borrowed() const;
  /// Whether this is contiguous, and the only holder of a buffer that plait owns and that it fills.
  bool is_exclusive() const;
  /// Keeps `source` alive with this array, whose string elements point into it.
  void retain(const Array& source) const;

 private:
  friend struct detail::ArrayMaker;

  std::shared_ptr<Storage> storage_;
  std::byte* data_ = nullptr;
  Layout layout_;
  Device device_ = Device::Cpu;
};

}  // namespace plait
