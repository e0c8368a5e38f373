// From a primitive and concrete layouts to the view or the kernel that carries it out.
// Eager execution and programs both go through here, so they cannot disagree.
#pragma once

#include <optional>
#include <span>

#include "backends/cpu/kernels/kernels.h"
#include "core/sizes/polynomial.h"
#include "ir/primitive.h"

namespace plait::runtime {

struct View {
  Layout layout;
  /// In elements, from the input's first.
  int64_t offset = 0;
};

/// The output of a view primitive. There is none for a reshape that strides cannot express.
std::optional<View> view_of(ir::Primitive primitive, const ir::Attributes& attributes,
                            const Bindings& sizes, const Layout& in);

/// The kernel of any primitive that is not a constant, a view or a call, and holds no graph.
cpu::Kernel prepare_kernel(ir::Primitive primitive, const ir::Attributes& attributes,
                           const Bindings& sizes, std::span<const Layout> inputs, const Layout& out,
                           int workers);

/// Call it in a handler. Rethrows, with the line that made the node added to an op's own error.
[[noreturn]] void rethrow_with_origin(const ir::Origin* origin);

/// The layout of one index of the first axis.
Layout row_of(const Layout& layout);

/// `sizes`, with the symbol of a WithSize node set to the int64 at `value`.
Bindings with_size_set(Bindings sizes, const ir::Attributes& attributes, const std::byte* value);

}  // namespace plait::runtime
