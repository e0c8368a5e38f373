// Runs primitives at once, one at a time, each into a new array.
#pragma once

#include <span>
#include <vector>

#include "core/polynomial.h"
#include "ir/graph.h"

namespace plait::runtime {

/// One primitive that holds no graph. `out` is the type that its shape rule gives.
Array evaluate(ir::Primitive primitive, const ir::Attributes& attributes, const Bindings& sizes,
               std::span<const Array* const> inputs, const ir::Type& out);

/// A new contiguous array with the elements of `array`, as `dtype`.
Array copy_as(const Array& array, DType dtype);

/// `array` itself if it is contiguous, else a copy.
Array contiguous(const Array& array);

}  // namespace plait::runtime
