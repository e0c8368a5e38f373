#include "runtime/operation.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/kernels/convolve.h"
#include "backends/cpu/kernels/windows.h"
#include "core/allocator.h"
#include "core/arithmetic.h"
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

/// Copies each input into a window of the output, which is first zeroed if `clear`.
cpu::Kernel prepare_windows(std::span<const Layout> inputs, std::span<const View> windows,
                            const Layout& out, bool clear, int workers) {
  std::vector<std::pair<cpu::Kernel, int64_t>> copies;
  for (size_t i = 0; i < inputs.size(); ++i) {
    copies.emplace_back(cpu::prepare_copy(inputs[i], windows[i].layout, workers),
                        windows[i].offset * size_of(out.dtype));
  }
  return {[copies = std::move(copies), cleared = clear ? out.bytes() : 0](cpu::Operands operands,
                                                                          std::byte*) {
    std::byte* whole = operands[copies.size()];
    if (cleared > 0) std::memset(whole, 0, cleared);
    for (size_t i = 0; i < copies.size(); ++i) {
      copies[i].first.run(std::array{operands[i], whole + copies[i].second}.data(), nullptr);
    }
  }};
}

cpu::Kernel prepare_effect(const std::shared_ptr<const ir::Effect>& effect,
                           std::span<const Layout> inputs) {
  return {[effect, layouts = std::vector(inputs.begin(), inputs.end())](cpu::Operands operands,
                                                                        std::byte*) {
    std::vector<Array> arrays;
    for (size_t i = 1; i < layouts.size(); ++i)
      arrays.push_back(Array::borrow(operands[i], layouts[i], nullptr));
    (*effect)(arrays);
    *operands[layouts.size()] = std::byte{0};
  }};
}

cpu::Kernel prepare_concatenate(std::span<const Layout> inputs, const Layout& out, int64_t axis,
                                int workers) {
  std::vector<View> windows;
  Ints starts = Ints::filled(out.rank(), 0);
  for (const Layout& part : inputs) {
    windows.push_back(window(out, starts, Ints::filled(out.rank(), 1), part.sizes));
    starts[axis] += part.sizes[axis];
  }
  return prepare_windows(inputs, windows, out, false, workers);
}

cpu::Kernel prepare_sliding(Primitive primitive, const Attributes& attributes,
                            const Bindings& sizes, std::span<const Layout> inputs,
                            const Layout& out, int workers) {
  using enum cpu::Slide;
  const auto kind =
      static_cast<cpu::Slide>(static_cast<int>(primitive) - static_cast<int>(Primitive::Unfold));
  const bool makes_image = kind == Fold || kind == Spread;
  const Layout& values = makes_image                       ? inputs[0]
                         : kind == Route || kind == Filter ? inputs[1]
                                                           : out;
  const auto* first = values.sizes.begin() + 1;
  const Window& window = *attributes.window;
  return cpu::prepare_slide(
      kind, out.dtype,
      {window, sizes(attributes.starts), (makes_image ? out : inputs[0]).sizes,
       Ints(first, first + window.sizes.size())},
      workers);
}

cpu::Kernel prepare_convolution(Primitive primitive, const Attributes& attributes,
                                const Bindings& sizes, std::span<const Layout> inputs,
                                const Layout& out, int workers) {
  const Ints starts = sizes(attributes.starts);
  const auto* middle = starts.begin() + starts.size() / 2;
  const bool makes_image = primitive == Primitive::ConvolveBack;
  const cpu::Sliding sliding{*attributes.window, Ints(starts.begin(), middle),
                             (makes_image ? out : inputs[0]).sizes, Ints(middle, starts.end())};
  if (makes_image) return cpu::prepare_convolve_back(inputs[0], sliding, workers);
  const Epilogue epilogue = attributes.epilogue;
  return primitive == Primitive::Convolve
             ? cpu::prepare_convolve(inputs[0], sliding, out.sizes[1], epilogue, workers)
             : cpu::prepare_convolve_filter(inputs[0], sliding, inputs[1], epilogue, workers);
}

/// Copies the inputs that are not contiguous to scratch space first. There are at most three.
cpu::Kernel on_contiguous(std::span<const Layout> inputs, cpu::Kernel kernel, int workers) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].is_contiguous()) continue;
    const Layout dense = Layout::contiguous(inputs[i].dtype, inputs[i].sizes);
    const int64_t bytes = round_up(dense.bytes(), kAlignment);
    kernel = {[=, copy = cpu::prepare_copy(inputs[i], dense, workers), count = inputs.size() + 1,
               run = kernel.run](cpu::Operands operands, std::byte* scratch) {
                std::array<std::byte*, 4> list{};
                std::copy_n(operands, count, list.begin());
                copy.run(std::array{list[i], scratch}.data(), nullptr);
                list[i] = scratch;
                run(list.data(), scratch + bytes);
              },
              kernel.scratch_bytes + bytes};
  }
  return kernel;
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

cpu::Kernel prepare_kernel(Primitive primitive, const Attributes& attributes, const Bindings& sizes,
                           std::span<const Layout> inputs, const Layout& out, int workers) {
  using enum Primitive;
  if (ir::slides(primitive)) {
    return on_contiguous(
        inputs, prepare_sliding(primitive, attributes, sizes, inputs, out, workers), workers);
  }
  if (ir::convolves(primitive)) {
    return prepare_convolution(primitive, attributes, sizes, inputs, out, workers);
  }
  const Combiner combiner = attributes.combiner;
  const int axis = attributes.axes.empty() ? 0 : static_cast<int>(attributes.axes[0]);
  switch (primitive) {
    case Size:
      return {[value = sizes(attributes.starts[0])](cpu::Operands operands, std::byte*) {
        std::memcpy(operands[0], &value, sizeof(value));
      }};
    case Iota: return cpu::prepare_iota(out.count());
    case Elementwise: return cpu::prepare_elementwise(attributes.opcode, inputs, out, workers);
    case Convert: return cpu::prepare_copy(inputs[0], out, workers);
    case Pad: {
      const View target = window(out, sizes(attributes.starts), attributes.steps, inputs[0].sizes);
      return prepare_windows(inputs, {&target, 1}, out, true, workers);
    }
    case Concatenate: return prepare_concatenate(inputs, out, axis, workers);
    case Reduce: return cpu::prepare_reduce(combiner, inputs[0], attributes.axes, workers);
    case ArgReduce: return cpu::prepare_arg_reduce(combiner, inputs[0], workers);
    case Argsort: return cpu::prepare_argsort(inputs[0], workers);
    case ArgLargest: return cpu::prepare_arg_largest(inputs[0], out.sizes.back(), workers);
    case Cumulative: return cpu::prepare_cumulative(combiner, inputs[0], workers);
    case Gather: return cpu::prepare_gather(inputs[0], inputs[1], axis, workers);
    case Scatter:
      return cpu::prepare_scatter(combiner, inputs[0], inputs[1], inputs[2], axis, workers);
    case LastEqual: return cpu::prepare_last_equal(inputs[0], sizes(attributes.starts[0]));
    case Matmul: return cpu::prepare_matmul(inputs[0], inputs[1], attributes.epilogue, workers);
    case Effect: return prepare_effect(attributes.effect, inputs);
    case Pack: return cpu::prepare_pack(inputs[0], workers);
    case PackedMatmul:
      return cpu::prepare_packed_matmul(inputs[0], out.sizes[1], attributes.epilogue, workers);
    default: fail<InternalError>("{} has no kernel.", name_of(primitive));
  }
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

Layout row_of(const Layout& layout) {
  return {layout.dtype, Ints(layout.sizes.begin() + 1, layout.sizes.end()),
          Ints(layout.strides.begin() + 1, layout.strides.end())};
}

Bindings with_size_set(Bindings sizes, const Attributes& attributes, const std::byte* value) {
  const int64_t size = *reinterpret_cast<const int64_t*>(value);
  if (size < 0) fail("with_size: a size cannot be {}.", size);
  sizes.set(*as_symbol(attributes.starts[0]), size);
  return sizes;
}

}  // namespace plait::runtime
