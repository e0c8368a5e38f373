// The axes that an op works along.
#pragma once

#include <optional>

#include "plait/ints.h"

namespace plait {

/// One axis, several, or by default all. Negative ones count from the end.
class Axes {
 public:
  Axes() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Axes(int axis) : list_(Ints{axis}) {}
  Axes(std::initializer_list<int64_t> axes) : list_(Ints(axes)) {}
  Axes(const Ints& axes) : list_(axes) {}
  // NOLINTEND(google-explicit-constructor)

  /// Nothing means all.
  const std::optional<Ints>& list() const { return list_; }

 private:
  std::optional<Ints> list_;
};

inline constexpr bool keep_dims = true;

}  // namespace plait
