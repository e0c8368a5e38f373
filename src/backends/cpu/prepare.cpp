// Chooses the kernel of each operation.
#include <algorithm>
#include <cstring>

#include "backends/cpu/backend.h"
#include "backends/cpu/kernels/chain.h"
#include "backends/cpu/kernels/convolve.h"
#include "backends/cpu/kernels/narrow.h"
#include "backends/cpu/narrow_ops.h"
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

/// Gives `prepare` the layouts of the first `count` inputs, after copying any whose matrices have
/// adjacent elements neither along their rows nor, if `takes_columns`, down their columns.
template <class Prepare>
Kernel on_runs(const Operation& operation, size_t count, bool takes_columns,
               const Prepare& prepare) {
  std::vector<Layout> seen(operation.inputs.begin(), operation.inputs.end());
  std::vector<Layout> copied = seen;
  for (size_t i = 0; i < seen.size(); ++i) {
    const Layout dense = Layout::contiguous(seen[i].dtype, seen[i].sizes);
    const int last = dense.rank() - 1;
    const bool is_usable = i >= count || seen[i].strides[last] == 1 || seen[i].sizes[last] == 1 ||
                           (takes_columns && seen[i].strides[last - 1] == 1);
    (is_usable ? copied : seen)[i] = dense;
  }
  return on_contiguous(copied, prepare(seen), operation.workers);
}

Kernel prepare_pairs(const Operation& operation) {
  const ir::Attributes& with = operation.attributes;
  const int workers = operation.workers;
  return on_runs(operation, with.native != nullptr ? 1 : 2, true, [&](std::span<const Layout> in) {
    if (with.native == &kPairPack) return prepare_pair_pack(in[0], workers);
    if (with.native == nullptr) return prepare_pair_matmul(in[0], in[1], with.epilogue, workers);
    return prepare_packed_pair_matmul(in[0], operation.output().sizes[1], with.epilogue, workers,
                                      chain_of(operation));
  });
}

Kernel prepare_native(const Operation& operation) {
  const ir::NativeOp* op = operation.attributes.native;
  const Epilogue epilogue = operation.attributes.epilogue;
  const Layout& in = operation.inputs[0];
  const Layout& out = operation.output();
  const int workers = operation.workers;
  if (op == &kPack) return prepare_pack(in, workers);
  if (op == &kWinogradPack) return prepare_winograd_pack(in, workers);
  if (op == &kPairPack || op == &kPairMatmul) return prepare_pairs(operation);
  if (op == &kRoundingMatmul) {
    return on_runs(operation, 2, true, [&](std::span<const Layout> seen) {
      return prepare_rounding_matmul(seen[0], seen[1], epilogue, workers);
    });
  }
  if (op == &kIntegerPack) return prepare_integer_pack(in, workers);
  if (op == &kIntegerMatmul) {
    return on_runs(operation, 1, false, [&](std::span<const Layout> seen) {
      return prepare_integer_matmul(seen[0], out, workers);
    });
  }
  const ir::Coding& coding = operation.attributes.coding;
  if (op == &kQuantisedPack) return prepare_quantised_pack(operation.inputs, coding, workers);
  const BlockChain chain = chain_of(operation);
  if (op == &kQuantisedMatmul)
    return prepare_quantised_matmul(in, out.sizes[1], coding, epilogue, workers, chain);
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
    case Matmul:
      if (with.rounds_operands) return prepare_pairs(operation);
      return prepare_matmul(in[0], in[1], with.epilogue, workers);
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
