// Chooses the kernel of each operation.
#include <algorithm>
#include <cstring>

#include "backends/cpu/backend.h"
#include "backends/cpu/kernels/chain.h"
#include "backends/cpu/kernels/convolve.h"
#include "backends/cpu/packed.h"
#include "core/fail.h"
#include "ir/callee.h"

namespace plait::cpu {
namespace {

using runtime::Operation;
using runtime::View;

/// Copies each input into a window of the output, which is first zeroed if `clear`.
Kernel prepare_windows(std::span<const Layout> inputs, std::span<const View> windows,
                       const Layout& out, bool clear, int workers) {
  std::vector<std::pair<Kernel, int64_t>> copies;
  for (size_t i = 0; i < inputs.size(); ++i) {
    copies.emplace_back(prepare_copy(inputs[i], windows[i].layout, workers),
                        windows[i].offset * size_of(out.dtype));
  }
  return {[copies = std::move(copies), cleared = clear ? out.bytes() : 0](Operands operands,
                                                                          std::byte*) {
    std::byte* whole = operands[copies.size()];
    if (cleared > 0) std::memset(whole, 0, cleared);
    for (size_t i = 0; i < copies.size(); ++i) {
      copies[i].first.run(std::array{operands[i], whole + copies[i].second}.data(), nullptr);
    }
  }};
}

Kernel prepare_effect(const std::shared_ptr<const ir::Effect>& effect,
                      std::span<const Layout> inputs) {
  return {
      [effect, layouts = std::vector(inputs.begin(), inputs.end())](Operands operands, std::byte*) {
        std::vector<Array> arrays;
        for (size_t i = 1; i < layouts.size(); ++i)
          arrays.push_back(Array::borrow(operands[i], layouts[i], nullptr));
        (*effect)(arrays);
        *operands[layouts.size()] = std::byte{0};
      }};
}

/// Copies the inputs that are not contiguous to scratch space first.
Kernel on_contiguous(std::span<const Layout> inputs, Kernel kernel, int workers) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].is_contiguous()) continue;
    const Layout dense = Layout::contiguous(inputs[i].dtype, inputs[i].sizes);
    const int64_t bytes = round_up(dense.bytes(), kAlignment);
    kernel = {[=, copy = prepare_copy(inputs[i], dense, workers), count = inputs.size() + 1,
               run = kernel.run](Operands operands, std::byte* scratch) {
                std::array<std::byte*, kMostProductOperands> list{};
                std::copy_n(operands, count, list.begin());
                copy.run(std::array{list[i], scratch}.data(), nullptr);
                list[i] = scratch;
                run(list.data(), scratch + bytes);
              },
              kernel.scratch_bytes + bytes};
  }
  return kernel;
}

BlockChain chain_of(const Operation& operation) {
  const ir::Attributes& with = operation.attributes;
  if (!with.formula) return {};
  return {*with.formula, operation.inputs.subspan(with.epilogue.formula_position()),
          operation.output().sizes.back()};
}

Kernel prepare_native(const Operation& operation) {
  const ir::NativeOp* op = operation.attributes.native;
  const Epilogue epilogue = operation.attributes.epilogue;
  const Layout& in = operation.inputs[0];
  const Layout& out = operation.output();
  const int workers = operation.workers;
  if (op == &kPack) return prepare_pack(in, workers);
  if (op == &kWinogradPack) return prepare_winograd_pack(in, workers);
  const BlockChain chain = chain_of(operation);
  if (op == &kPackedMatmul)
    return prepare_packed_matmul(in, out.sizes[1], epilogue, workers, chain);
  const Sliding sliding = sliding_of_convolution(operation, op == &kConvolveBack ? out : in);
  if (op == &kConvolveBack) return prepare_convolve_back(in, sliding, workers);
  if (op == &kConvolve)
    return prepare_convolve(in, sliding, out.sizes[1], true, epilogue, workers, chain);
  if (op == &kWinogradConvolve) {
    const Layout dense = Layout::contiguous(in.dtype, in.sizes);
    return on_contiguous(
        operation.inputs,
        prepare_winograd_convolve(dense, sliding, out.sizes[1], epilogue, workers, chain), workers);
  }
  return prepare_convolve_filter(in, sliding, operation.inputs[1], epilogue, workers);
}

}  // namespace

Kernel prepare(const Operation& operation) {
  using enum ir::Primitive;
  const ir::Attributes& with = operation.attributes;
  const std::span<const Layout> in = operation.inputs;
  const Layout& out = operation.output();
  const int workers = operation.workers;
  switch (operation.primitive) {
    case Size:
      return {[value = operation.sizes(with.starts[0])](Operands operands, std::byte*) {
        std::memcpy(operands[0], &value, sizeof(value));
      }};
    case Iota: return prepare_iota(out.count());
    case Elementwise: return prepare_elementwise(with.opcode, in, out, workers);
    case Chain: return prepare_chain(*with.formula, in, out.sizes, workers);
    case Convert: return prepare_copy(in[0], out, workers);
    case Pad: return prepare_windows(in, windows_of(operation), out, true, workers);
    case Concatenate: return prepare_windows(in, windows_of(operation), out, false, workers);
    case Reduce: return prepare_reduce(with.combiner, in[0], with.axes, workers);
    case ArgReduce: return prepare_arg_reduce(with.combiner, in[0], workers);
    case Argsort: return prepare_argsort(in[0], workers);
    case ArgLargest: return prepare_arg_largest(in[0], out.sizes.back(), workers);
    case Cumulative: return prepare_cumulative(with.combiner, in[0], workers);
    case Gather: return prepare_gather(in[0], in[1], operation.axis(), workers);
    case Scatter:
      return prepare_scatter(with.combiner, in[0], in[1], in[2], operation.axis(), workers);
    case LastEqual: return prepare_last_equal(in[0], operation.sizes(with.starts[0]));
    case Matmul: return prepare_matmul(in[0], in[1], with.epilogue, workers);
    case WindowDot:
      return on_contiguous(
          in,
          prepare_depthwise(Slide::Dot, out.dtype, sliding_of(operation, Slide::Dot), workers,
                            with.epilogue, chain_of(operation)),
          workers);
    case Call: return with.callee->prepare(in, operation.outputs, workers);
    case Effect: return prepare_effect(with.effect, in);
    case Native: return prepare_native(operation);
    default: break;
  }
  const auto kind = slide_of(operation.primitive);
  if (!kind) fail<InternalError>("{} has no kernel.", name_of(operation.primitive));
  return on_contiguous(in, prepare_slide(*kind, out.dtype, sliding_of(operation, *kind), workers),
                       workers);
}

}  // namespace plait::cpu
