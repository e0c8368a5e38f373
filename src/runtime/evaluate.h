// Runs primitives at once, one at a time, each into a new array.
#pragma once

#include <span>
#include <vector>

#include "core/sizes/polynomial.h"
#include "ir/graph.h"

namespace plait::runtime {

/// Allocating a small product's scratch space would take longer than its arithmetic.
inline constexpr int64_t kStackScratchBytes = 8192;

/// One primitive that holds no graph and has one output. `out` is the type that its shape rule
/// gives.
Array evaluate(ir::Primitive primitive, const ir::Attributes& attributes, const Bindings& sizes,
               std::span<const Array* const> inputs, const ir::Type& out);

/// A Call, which may have several outputs.
std::vector<Array> evaluate_call(const ir::Callee& callee, const Bindings& sizes,
                                 std::span<const Array* const> inputs,
                                 std::span<const ir::Type> out);

/// A contiguous array of strings, as one that keeps nothing else alive.
Array with_own_strings(const Array& strings);

/// A new contiguous array with the elements of `array`, as `dtype`.
Array copy_as(const Array& array, DType dtype);

/// `array` itself if it is contiguous, else a copy.
Array contiguous(const Array& array);

}  // namespace plait::runtime
