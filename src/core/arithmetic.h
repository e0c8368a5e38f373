// Integer helpers for sizes that are known to be small and non-negative.
#pragma once

#include <cstdint>

namespace plait {

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) {
  return divide_up(a, multiple) * multiple;
}

struct Range {
  int64_t begin = 0;
  int64_t end = 0;
  constexpr int64_t size() const { return end - begin; }
};

/// Share `part` of `parts` nearly equal shares of [0, count), cut at multiples of `step`.
constexpr Range share(int64_t count, int64_t part, int64_t parts, int64_t step = 1) {
  const int64_t units = divide_up(count, step);
  const auto edge = [&](int64_t i) {
    const int64_t at = (units / parts * i + units % parts * i / parts) * step;
    return at < count ? at : count;
  };
  return {edge(part), edge(part + 1)};
}

}  // namespace plait
