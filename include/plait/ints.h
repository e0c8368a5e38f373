// A short list of integers, one per axis, that lives without the heap.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>

namespace plait {

inline constexpr int kMaxRank = 12;

/// Concrete sizes, strides or axes. Growing past `kMaxRank` throws `ValueError`.
class Ints {
 public:
  using value_type = int64_t;

  Ints() = default;
  Ints(std::initializer_list<int64_t> values) : Ints(values.begin(), values.end()) {}
  template <std::input_iterator It>
  Ints(It first, It last) {
    for (; first != last; ++first) push_back(*first);
  }
  static Ints filled(int count, int64_t value);
  /// first, first + 1, ..., last - 1.
  static Ints range(int first, int last);

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t& operator[](int64_t i) { return values_[i]; }
  int64_t operator[](int64_t i) const { return values_[i]; }
  int64_t& back() { return values_[size_ - 1]; }
  int64_t back() const { return values_[size_ - 1]; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return begin() + size_; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return begin() + size_; }
  bool contains(int64_t value) const { return std::find(begin(), end(), value) != end(); }

  void push_back(int64_t value) {
    if (size_ == kMaxRank) throw_too_many();
    values_[size_++] = value;
  }
  void pop_back() { --size_; }

  friend bool operator==(const Ints& a, const Ints& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  [[noreturn]] static void throw_too_many();

  std::array<int64_t, kMaxRank> values_{};
  int size_ = 0;
};

/// The product of the entries. Throws `OverflowError` if it exceeds 64 bits.
int64_t product(const Ints& values);

/// Written as a Python tuple: "(2, 3)".
std::string to_string(const Ints& values);

}  // namespace plait
