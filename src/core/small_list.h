// A list of a known length that is on the stack if that is short, as an op's operands mostly are.
#pragma once

#include <array>
#include <span>
#include <vector>

namespace plait {

template <class T, size_t kInline = 4>
class SmallList {
 public:
  explicit SmallList(size_t size)
      : spilled_(size > kInline ? size : 0),
        items_(size > kInline ? spilled_.data() : inline_.data(), size) {}
  SmallList(const SmallList&) = delete;
  SmallList& operator=(const SmallList&) = delete;

  T& operator[](size_t i) { return items_[i]; }
  std::span<T> span() { return items_; }

 private:
  std::array<T, kInline> inline_;
  std::vector<T> spilled_;
  std::span<T> items_;
};

}  // namespace plait
