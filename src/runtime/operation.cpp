#include "runtime/operation.h"

#include <algorithm>

#include "core/fail.h"

namespace plait::runtime {
namespace {

using ir::Attributes;
using ir::Primitive;

Layout broadcast(const Layout& in, const Ints& sizes) {
  Layout out{in.dtype, sizes, Ints::filled(sizes.size(), 0)};
  const int added = out.rank() - in.rank();
  for (int axis = 0; axis < in.rank(); ++axis) {
    if (in.sizes[axis] != 1) out.strides[added + axis] = in.strides[axis];
  }
  return out;
}

Layout transpose(const Layout& in, const Ints& order) {
  Layout out{in.dtype};
  for (const int64_t axis : order) {
    out.sizes.push_back(in.sizes[axis]);
    out.strides.push_back(in.strides[axis]);
  }
  return out;
}

/// Works inside out: each new axis takes its share of a run of old axes that step as one.
std::optional<View> reshape(const Layout& in, const Ints& sizes) {
  Layout out = Layout::contiguous(in.dtype, sizes);
  if (in.is_contiguous()) return View{out};
  int next = in.rank() - 1;
  int64_t left = 1;
  int64_t stride = 0;
  for (int axis = out.rank() - 1; axis >= 0; --axis) {
    for (; left % sizes[axis] != 0; --next) {
      if (in.sizes[next] == 1) continue;
      if (left == 1) stride = in.strides[next];
      if (in.strides[next] != stride * left) return std::nullopt;
      left *= in.sizes[next];
    }
    out.strides[axis] = stride;
    stride *= sizes[axis];
    left /= sizes[axis];
  }
  return View{out};
}

View window(const Layout& whole, const Ints& starts, const Ints& steps, const Ints& sizes) {
  View view{{whole.dtype, sizes, whole.strides}};
  if (sizes.contains(0)) return view;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const int64_t last = checked_add(starts[axis], checked_multiply(sizes[axis] - 1, steps[axis]));
    if (std::min(starts[axis], last) < 0 || std::max(starts[axis], last) >= whole.sizes[axis]) {
      fail<IndexError>("slice: {} elements from {} do not lie within {}.", sizes, starts,
                       whole.sizes);
    }
    view.offset += starts[axis] * whole.strides[axis];
    if (sizes[axis] > 1) view.layout.strides[axis] *= steps[axis];
  }
  return view;
}

}  // namespace

std::optional<View> view_of(Primitive primitive, const Attributes& attributes,
                            const Bindings& sizes, const Layout& in) {
  switch (primitive) {
    case Primitive::Broadcast: return View{broadcast(in, sizes(attributes.shape))};
    case Primitive::Transpose: return View{transpose(in, attributes.axes)};
    case Primitive::Reshape: return reshape(in, sizes(attributes.shape));
    case Primitive::Slice:
      return window(in, sizes(attributes.starts), attributes.steps, sizes(attributes.shape));
    default: return View{in};
  }
}

std::vector<View> windows_of(const Operation& operation) {
  const Attributes& with = operation.attributes;
  const Layout& out = operation.output();
  if (operation.primitive == Primitive::Pad) {
    return {window(out, operation.sizes(with.starts), with.steps, operation.inputs[0].sizes)};
  }
  std::vector<View> windows;
  Ints starts = Ints::filled(out.rank(), 0);
  for (const Layout& part : operation.inputs) {
    windows.push_back(window(out, starts, Ints::filled(out.rank(), 1), part.sizes));
    starts[with.axes[0]] += part.sizes[with.axes[0]];
  }
  return windows;
}

Sliding sliding_of(const Operation& operation, Slide kind) {
  using enum Slide;
  const auto& [primitive, with, sizes, inputs, outputs, workers, host_inputs, origin] = operation;
  const bool makes_image = kind == Fold || kind == Spread;
  const Layout& values = makes_image                       ? inputs[0]
                         : kind == Route || kind == Filter ? inputs[1]
                                                           : outputs[0];
  const auto* first = values.sizes.begin() + 1;
  return {*with.window, sizes(with.starts), (makes_image ? outputs[0] : inputs[0]).sizes,
          Ints(first, first + with.window->sizes.size())};
}

Sliding sliding_of_convolution(const Operation& operation, const Layout& image) {
  const Ints starts = operation.sizes(operation.attributes.starts);
  const auto* middle = starts.begin() + starts.size() / 2;
  return {*operation.attributes.window, Ints(starts.begin(), middle), image.sizes,
          Ints(middle, starts.end())};
}

void rethrow_with_origin(const ir::Origin* origin) {
  if (origin == nullptr || origin->location.empty()) throw;
  const auto rethrow = [&]<class E>(const E& error) {
    fail<E>("{} The op was made at {}.", error.what(), origin->location);
  };
  try {
    throw;
  } catch (const IndexError& error) {
    rethrow(error);
  } catch (const OverflowError& error) {
    rethrow(error);
  } catch (const ZeroDivisionError& error) {
    rethrow(error);
  } catch (const ValueError& error) {
    rethrow(error);
  }
  throw;
}

Bindings with_size_set(Bindings sizes, const Attributes& attributes, int64_t size) {
  if (size < bounds_of(attributes.starts[0]).low) fail("with_size: a size cannot be {}.", size);
  sizes.set(*as_symbol(attributes.starts[0]), size);
  return sizes;
}

}  // namespace plait::runtime
