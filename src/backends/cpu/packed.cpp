#include "backends/cpu/packed.h"

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/narrow_ops.h"
#include "ir/rules/product.h"

namespace plait::cpu {
namespace {

using ir::Attributes;
using ir::InputTypes;
using ir::link_rows;
using ir::Type;
using ir::Types;

Types infer_pack(InputTypes in, const Attributes& with) {
  const Shape& packed = with.shape;
  if (in[0].rank() != 2 || packed.size() != 3 ||
      !ir::decide_equal(packed, {ceil_div(in[0].shape[1], packed[2]), in[0].shape[0], packed[2]})) {
    fail("matmul: cannot pack {} as {}.", in[0], packed);
  }
  return ir::one(in[0].dtype, packed);
}

/// `left` times the packed `right`, which has `columns`.
Type packed_product(const Type& left, const Type& right, const Dim& columns) {
  const Shape& packed = right.shape;
  if (left.rank() != 2 || packed.size() != 3 ||
      !ir::decide_equal(left, {right.dtype, {left.shape[0], packed[1]}}) ||
      !decide(packed[0] == ceil_div(columns, packed[2]))) {
    fail("matmul: cannot multiply {} by {} columns packed as {}.", left, columns, right);
  }
  return {left.dtype, {left.shape[0], columns}};
}

/// For a product of `left` and the packed second input.
Types infer_packed(const Type& left, InputTypes in, const Attributes& with) {
  if (with.shape.size() != 2 ||
      !ir::decide_equal(packed_product(left, in[1], with.shape[1]).shape, with.shape)) {
    fail("matmul: {} times the packed {} does not give {}.", left, in[1], with.shape);
  }
  return with_epilogue(in, with, {left.dtype, with.shape});
}

Types infer_packed_matmul(InputTypes in, const Attributes& with) {
  return infer_packed(in[0], in, with);
}

Types infer_convolve(InputTypes in, const Attributes& with) {
  return infer_packed(patches_of(in[0], with), in, with);
}

Types infer_convolve_back(InputTypes in, const Attributes& with) {
  const Type patches = patches_of({in[0].dtype, with.shape}, with);
  if (!ir::decide_equal(packed_product(in[0], in[1], patches.shape[1]), patches)) {
    fail("{} times the packed {} does not give the patches of {}.", in[0], in[1], with.shape);
  }
  return ir::one(in[0].dtype, with.shape);
}

Types infer_winograd_pack(InputTypes in, const Attributes& with) {
  return ir::one(in[0].dtype, with.shape);
}

Types infer_winograd_convolve(InputTypes in, const Attributes& with) {
  const Type patches = patches_of(in[0], with);
  if (!decide(patches.shape[1] == in[1].shape[1]) || !decide(patches.shape[0] == with.shape[0])) {
    fail("the patches of {} and the filter {} do not give {}.", in[0], in[1], with.shape);
  }
  return with_epilogue(in, with, {patches.dtype, with.shape});
}

/// The stages' own graphs are checked as any other is.
Types infer_bands(InputTypes in, const Attributes& with) {
  return ir::one(in[0].dtype, with.shape);
}

}  // namespace

ir::Value add_pack(ir::Graph& graph, ir::Value matrix, const ir::Node& product) {
  const Type& type = graph.type(matrix);
  const int64_t width = panel_width(type.dtype);
  const bool is_paired = product.attributes.rounds_operands;
  const Dim depth = is_paired ? ceil_div(type.shape[0], 2) : type.shape[0];
  return graph.add(ir::Primitive::Native, {matrix},
                   {.shape = {ceil_div(type.shape[1], width), depth, width},
                    .native = is_paired ? &kPairPack : &kPack,
                    .origin = product.attributes.origin});
}

const ir::NativeOp kPack = {"Pack", infer_pack, ir::no_flops, nullptr, false};
const ir::NativeOp kPackedMatmul = {
    "PackedMatmul", infer_packed_matmul, ir::product_flops, ir::sizes_of_product, true, link_rows};
const ir::NativeOp kConvolve = {"Convolve",           infer_convolve, ir::product_flops,
                                ir::sizes_of_product, true,           link_rows};
const ir::NativeOp kConvolveFilter = {"ConvolveFilter", ir::infer_convolve_filter,
                                      ir::product_flops, ir::sizes_of_product, true};
const ir::NativeOp kConvolveBack = {"ConvolveBack", infer_convolve_back, ir::convolve_back_flops,
                                    ir::sizes_of_convolve_back, false};
const ir::NativeOp kWinogradPack = {"WinogradPack", infer_winograd_pack, ir::no_flops, nullptr,
                                    false};
// Its flops are counted as those of the plain convolution.
const ir::NativeOp kWinogradConvolve = {"WinogradConvolve",
                                        infer_winograd_convolve,
                                        ir::product_flops,
                                        ir::sizes_of_product,
                                        true,
                                        link_rows,
                                        true};
const ir::NativeOp kBands = {"Bands", infer_bands, ir::no_flops, nullptr, false};

}  // namespace plait::cpu
