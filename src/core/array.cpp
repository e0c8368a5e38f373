#include "plait/array.h"

#include <algorithm>

#include "core/allocator.h"
#include "core/fail.h"

namespace plait {

class Storage {
 public:
  /// Empty if the memory is borrowed.
  Block block;
  std::vector<std::shared_ptr<const void>> owners;
};

Layout Layout::contiguous(DType dtype, const Ints& sizes) {
  Layout layout{dtype, sizes, sizes};
  int64_t stride = 1;
  for (int axis = sizes.size() - 1; axis >= 0; --axis) {
    if (sizes[axis] < 0) fail("the shape {} has a negative size.", sizes);
    layout.strides[axis] = stride;
    // The margin lets byte counts be added and aligned without checks of their own.
    constexpr int64_t kMaxElements = int64_t{1} << 56;
    if (__builtin_mul_overflow(stride, std::max<int64_t>(sizes[axis], 1), &stride) ||
        stride > kMaxElements) {
      fail<OverflowError>("the shape {} has too many elements.", sizes);
    }
  }
  return layout;
}

bool Layout::is_contiguous() const {
  if (sizes.contains(0)) return true;
  int64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (sizes[axis] != 1 && strides[axis] != expected) return false;
    expected *= sizes[axis];
  }
  return true;
}

Array detail::ArrayMaker::adopt(Block block, const Layout& layout) {
  Array array;
  array.layout_ = layout;
  array.data_ = block.data();
  array.device_ = block.device();
  array.storage_ = std::make_shared<Storage>();
  array.storage_->block = std::move(block);
  return array;
}

Array Array::borrow_on(Device device, const void* data, const Layout& layout,
                       std::shared_ptr<const void> owner) {
  Array array;
  array.layout_ = layout;
  array.data_ = static_cast<std::byte*>(const_cast<void*>(data));
  array.device_ = device;
  array.storage_ = std::make_shared<Storage>();
  if (owner) array.storage_->owners.push_back(std::move(owner));
  return array;
}

Array Array::empty(DType dtype, const Ints& sizes) {
  const Layout layout = Layout::contiguous(dtype, sizes);
  return detail::ArrayMaker::adopt(Block(layout.bytes()), layout);
}

Array Array::from_strings(const Ints& sizes, std::vector<std::string> strings) {
  Array array = empty(DType::String, sizes);
  if (std::ssize(strings) != array.layout_.count()) {
    fail("cannot fill the shape {} with {} strings.", sizes, strings.size());
  }
  const auto owner = std::make_shared<const std::vector<std::string>>(std::move(strings));
  std::transform(owner->begin(), owner->end(), array.data_as<const std::string*>(),
                 [](const std::string& text) { return &text; });
  array.storage_->owners.push_back(owner);
  return array;
}

Array Array::borrow(const void* data, const Layout& layout, std::shared_ptr<const void> owner) {
  return borrow_on(Device::Cpu, data, layout, std::move(owner));
}

Array Array::view(const Layout& layout, int64_t offset) const {
  Array array;
  array.storage_ = storage_;
  array.data_ = data_ + offset * size_of(dtype());
  array.layout_ = layout;
  array.device_ = device_;
  return array;
}

bool Array::is_borrowed() const { return storage_->block.data() == nullptr; }

bool Array::is_exclusive() const {
  return storage_.use_count() == 1 && !is_borrowed() && layout_.is_contiguous() &&
         layout_.bytes() == storage_->block.bytes();
}

void Array::retain(const Array& source) const { storage_->owners.push_back(source.storage_); }

}  // namespace plait
