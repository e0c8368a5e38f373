// Arithmetic on the indices of an element, written as C++ for a fused loop.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace plait::cuda {

/// An expression for each axis.
using Indices = std::vector<std::string>;

/// "i0", "i1" and so on.
Indices named_indices(int rank, std::string_view letter = "i");
/// Their declarations, for a function.
std::string parameters(const Indices& names);

/// An element's place among all, in order. `sizes` may have more axes, at the end.
std::string flat_index(const Indices& indices, const Ints& sizes);
/// The reverse: statements that give `names` the indices of the element at `flat`.
std::string define_indices(const Indices& names, std::string_view flat, const Ints& sizes);

/// The indices in an operand of `sizes` that is broadcast.
Indices broadcast_indices(const Indices& indices, const Ints& sizes);
/// The indices in a view's input. A slice's starts are constants.
Indices viewed_indices(const ir::Node& view, const Indices& indices, const Ints& input,
                       const Ints& output);

}  // namespace plait::cuda
