// Ops that lengthen or rotate an axis with copies of its elements.
#pragma once

#include <utility>
#include <vector>

#include "plait/tensor.h"

namespace plait {

/// The whole of `x`, `counts` times along its last axes.
Tensor tile(const Tensor& x, const Shape& counts);
/// Each element along `axis`, `count` times.
Tensor repeat(const Tensor& x, const Dim& count, int axis);
/// With a count for each element.
Tensor repeat(const Tensor& x, const std::vector<int64_t>& counts, int axis);

/// NumPy's modes of the same names.
enum class PadMode : uint8_t { Constant, Edge, Reflect, Symmetric, Wrap };

/// `widths` has, for each axis, how many elements go before and after it.
Tensor pad(const Tensor& x, const std::vector<std::pair<Dim, Dim>>& widths,
           PadMode mode = PadMode::Constant, const Tensor& constant = 0);

/// Elements that pass the end of `axis` come back at its start.
Tensor roll(const Tensor& x, const Dim& shift, int axis);

}  // namespace plait
