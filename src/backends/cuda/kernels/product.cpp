// Matrix products, and convolutions as products whose left side is read from an image.
#include <fmt/format.h>

#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/kernels/source.h"
#include "backends/cuda/passes/attention.h"
#include "backends/cuda/passes/convolutions.h"
#include "backends/cuda/passes/narrow_products.h"
#include "backends/cuda/passes/partial_products.h"
#include "backends/cuda/passes/top_k.h"

namespace plait::cuda {
namespace {

using runtime::Operation;

Factor factor_of(const Layout& layout, bool is_left) {
  const int rows = layout.rank() - 2;
  const int line_axis = is_left ? rows : rows + 1;
  const int depth_axis = is_left ? rows + 1 : rows;
  const int64_t line_stride = byte_stride(layout, line_axis);
  const int64_t depth_stride = byte_stride(layout, depth_axis);
  return {nullptr, axes_of(layout, Ints::range(0, rows)), line_stride, depth_stride,
          int{line_stride == 0 ||
              (depth_stride != 0 && std::abs(depth_stride) < std::abs(line_stride))}};
}

/// `product` has its left side, its batch, its rows and its window.
Kernel multiply(Gpu& gpu, const Operation& operation, ProductArguments product,
                std::string_view left, int axes) {
  const Layout& right = operation.inputs[1];
  const Layout& out = operation.output();
  product.right = factor_of(right, false);
  product.depth = right.sizes[right.rank() - 2];
  product.columns = right.sizes.back();
  const int64_t tiles =
      product.batch * divide_up(product.rows, kTile) * divide_up(product.columns, kTile);
  const bool gives_parts = operation.attributes.native == &kPartialMatmul;
  product.splits = gives_parts ? out.sizes[0] : operation.sizes(splits_of(product.depth, tiles));
  product.split_depth = round_up(divide_up(product.depth, product.splits), kSlab);
  const bool sums_parts = product.splits > 1 && !gives_parts;

  const bool uses_tf32 =
      out.dtype == DType::Float32 && tf32_enabled() && !operation.attributes.is_exact;
  Module& module = gpu.module(
      "product", fmt::format("{}constexpr bool kUsesTf32 = {};\nusing Left = struct {};\n"
                             "using LeftElement = {};\nusing RightElement = {};\n",
                             define_window(axes, out.dtype), uses_tf32, left,
                             type_of(operation.inputs[0].dtype), type_of(right.dtype)));
  // An addend may lie where the result goes, and must not be lost under the plain product.
  const Epilogue& epilogue = operation.attributes.epilogue;
  const bool suits_library = left == "Matrix" && !gives_parts && !epilogue.addend;
  const auto library =
      suits_library ? gpu.library_products.prepare(gpu, operation, uses_tf32) : nullptr;
  const auto run = [&gpu, library, product, epilogue, count = out.count(), tiles, sums_parts,
                    make_tiles = module.function("product"),
                    add_partials = module.function("add_partials")](Operands operands,
                                                                    std::byte* scratch) {
    ProductArguments bound = product;
    const auto next = [&](bool is_given) { return is_given ? *operands++ : nullptr; };
    bound.left.data = next(true);
    bound.right.data = next(true);
    bound.epilogue = {next(epilogue.scale), next(epilogue.bias),     next(epilogue.addend),
                      next(epilogue.gate),  int{epilogue.subtracts}, int{epilogue.relu}};
    bound.out = next(true);
    // Only plait's own kernels stop at a fault.
    if (library && !gpu.queue.may_stop()) {
      library(bound.left.data, bound.right.data, bound.out);
      bound.splits = 1;
      bound.partials = bound.out;
      if (epilogue != Epilogue{}) add_partials(grid_for_each(count), bound);
      return;
    }
    bound.partials = sums_parts ? scratch : bound.out;
    make_tiles(grid_of(tiles * bound.splits, kProductThreads), bound);
    if (sums_parts) add_partials(grid_for_each(count), bound);
  };
  return {run, sums_parts ? product.splits * out.bytes() : 0};
}

Kernel prepare_matmul(Gpu& gpu, const Operation& operation) {
  const Layout& left = operation.inputs[0];
  ProductArguments product{factor_of(left, true)};
  product.batch = count_of(product.left.batch);
  product.rows = left.sizes[left.rank() - 2];
  return multiply(gpu, operation, product, "Matrix", 1);
}

Kernel prepare_convolution(Gpu& gpu, const Operation& operation) {
  const ir::NativeOp* op = operation.attributes.native;
  const Layout& out = operation.output();
  const Sliding sliding =
      sliding_of_convolution(operation, op == &kConvolveBack ? out : operation.inputs[0]);
  const ProductArguments product{
      .left = {.is_depth_inner = int{op != &kConvolveFilter}},
      .batch = 1,
      .rows = plait::product(Ints(out.sizes.begin(), out.sizes.end() - 1)),
      .window = geometry_of(sliding)};
  const char* left = op == &kConvolve         ? "Patches"
                     : op == &kConvolveFilter ? "TransposedPatches"
                                              : "CoveringValues";
  return on_contiguous(gpu, operation, 1,
                       multiply(gpu, operation, product, left, sliding.positions.size()));
}

Kernel prepare_top_of_matmul(Gpu& gpu, const Operation& operation) {
  const Layout& right = operation.inputs[1];
  const Layout& out = operation.output();
  TopArguments top{.left = factor_of(operation.inputs[0], true),
                   .right = factor_of(right, false),
                   .rows = out.sizes[0],
                   .columns = right.sizes[1],
                   .depth = right.sizes[0],
                   .kept = out.sizes[1],
                   .bytes_of_column = size_of(out.dtype)};
  const int64_t tiles = divide_up(top.rows, kTopRows);
  top.splits = std::clamp<int64_t>(kBlocksToFill / std::max<int64_t>(tiles, 1), 1,
                                   divide_up(top.columns, kTopPanel));
  Module& module =
      gpu.module("top_k", fmt::format("constexpr bool kUsesTf32 = {};\n", tf32_enabled()));
  const auto run = [top, tiles, has_bias = operation.attributes.epilogue.bias,
                    find_leaders = module.function("find_leaders"),
                    merge_leaders = module.function("merge_leaders")](Operands operands,
                                                                      std::byte* scratch) {
    TopArguments bound = top;
    bound.left.data = *operands++;
    bound.right.data = *operands++;
    bound.bias = has_bias ? *operands++ : nullptr;
    bound.out_columns = operands[0];
    bound.out_scores = operands[1];
    bound.leaders = reinterpret_cast<uint64_t*>(scratch);
    find_leaders(grid_of(tiles * bound.splits), bound);
    merge_leaders(grid_for_each(bound.rows * kWarpSize), bound);
  };
  return {run, out.count() * top.splits * int64_t{sizeof(uint64_t)}};
}

Kernel prepare_native(Gpu& gpu, const Operation& operation) {
  const ir::NativeOp* op = operation.attributes.native;
  if (op == &kTopOfMatmul) return prepare_top_of_matmul(gpu, operation);
  if (op == &kAttend || op == &kAttendBack) return prepare_attention(gpu, operation);
  return op == &kWideningMatmul || op == &kPartialMatmul ? prepare_matmul(gpu, operation)
                                                         : prepare_convolution(gpu, operation);
}

}  // namespace

void add_product_kernels(KernelTable& table) {
  table.insert({{ir::Primitive::Matmul, prepare_matmul}, {ir::Primitive::Native, prepare_native}});
}

}  // namespace plait::cuda
