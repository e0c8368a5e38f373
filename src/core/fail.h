// Throwing errors with formatted messages, and formatters for the core types.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

#include "plait/dim.h"
#include "plait/dtype.h"
#include "plait/errors.h"

namespace plait {

template <class E = ValueError, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

/// Formats any type that has a `plait::to_string`.
template <class T>
struct ToStringFormatter {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};

inline std::string_view to_string(DType dtype) { return name_of(dtype); }

[[noreturn]] inline void fail_on_index(std::string_view op, int64_t index, int64_t length) {
  fail<IndexError>("{}: index {} is out of range for an axis of size {}.", op, index, length);
}

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail<OverflowError>("{} + {} exceeds 64 bits.", a, b);
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) fail<OverflowError>("{} * {} exceeds 64 bits.", a, b);
  return result;
}

}  // namespace plait

template <>
struct fmt::formatter<plait::DType> : plait::ToStringFormatter<plait::DType> {};
template <>
struct fmt::formatter<plait::Dim> : plait::ToStringFormatter<plait::Dim> {};
template <>
struct fmt::formatter<plait::Shape> : plait::ToStringFormatter<plait::Shape> {};
template <>
struct fmt::formatter<plait::Ints> : plait::ToStringFormatter<plait::Ints> {};
template <>
struct fmt::formatter<plait::Condition> : plait::ToStringFormatter<plait::Condition> {};
