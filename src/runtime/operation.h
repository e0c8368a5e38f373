// A primitive at concrete layouts, and the geometry that every back end derives from it.
#pragma once

#include <optional>
#include <span>

#include "core/sizes/polynomial.h"
#include "core/strides.h"
#include "ir/primitive.h"

namespace plait::runtime {

/// What a back end makes a kernel of: any node but a constant, a view or one that holds graphs.
struct Operation {
  ir::Primitive primitive;
  const ir::Attributes& attributes;
  const Bindings& sizes;
  std::span<const Layout> inputs;
  /// Contiguous, except where a copy writes them.
  std::span<const Layout> outputs;
  /// The most threads that a kernel on the host may use.
  int workers = 1;
  /// A bit for each input that lies on the host, where `Backend::takes_host_scalars`.
  uint64_t host_inputs = 0;
  /// For an error that is found after the kernel has returned.
  std::shared_ptr<const ir::Origin> origin;

  const Layout& output() const { return outputs[0]; }
  int axis() const { return static_cast<int>(attributes.axes[0]); }
};

struct View {
  Layout layout;
  /// In elements, from the input's first.
  int64_t offset = 0;
};

/// The output of a view primitive. There is none for a reshape that strides cannot express.
std::optional<View> view_of(ir::Primitive primitive, const ir::Attributes& attributes,
                            const Bindings& sizes, const Layout& in);

/// Where in its output a Pad or a Concatenate puts each input.
std::vector<View> windows_of(const Operation& operation);

Sliding sliding_of(const Operation& operation, Slide kind);
/// For attributes as `ir::kConvolution` has them.
Sliding sliding_of_convolution(const Operation& operation, const Layout& image);

/// Call it in a handler. Rethrows, with the line that made the node added to an op's own error.
[[noreturn]] void rethrow_with_origin(const ir::Origin* origin);

/// The layout of one index of the first axis.
inline Layout row_of(const Layout& layout) { return trailing_axes(layout, 1); }

/// `sizes`, with the symbol of a WithSize node set to `size`.
Bindings with_size_set(Bindings sizes, const ir::Attributes& attributes, int64_t size);

}  // namespace plait::runtime
