#include "backends/cpu/narrow_ops.h"

#include "ir/rules/product.h"

namespace plait::cpu {
namespace {

ir::Types infer_words(ir::InputTypes /*in*/, const ir::Attributes& with) {
  return ir::one(DType::UInt32, with.shape);
}

ir::Types infer_narrow_product(ir::InputTypes in, const ir::Attributes& with) {
  if (in[0].rank() != 2 || with.shape.size() != 2 || !decide(in[0].shape[0] == with.shape[0])) {
    fail("matmul: {} times the packed {} does not give {}.", in[0], in[1], with.shape);
  }
  return with_epilogue(in, with, {is_float(in[0].dtype) ? in[0].dtype : with.dtype, with.shape});
}

ir::Types infer_as_matmul(ir::InputTypes in, const ir::Attributes& with) {
  return ir::rules_of(ir::Primitive::Matmul).infer(in, with);
}

double narrow_flops(ir::Layouts in, const Layout& out, const ir::Attributes& with) {
  if (!is_float(in[0].dtype)) return 0;
  return ir::count_floats(out) * static_cast<double>(2 * in[0].sizes[1] + epilogue_flops(with));
}

ir::ProductSizes sizes_of_narrow_product(ir::InputTypes in, const ir::Type& out,
                                         const ir::Attributes& /*with*/) {
  return {1, out.shape[0], in[0].shape[1], out.shape[1]};
}

constexpr ir::NativeOp packing(std::string_view name) {
  return {name, infer_words, ir::no_flops, nullptr, false};
}

constexpr ir::NativeOp multiplying(std::string_view name, bool takes_epilogue) {
  return {name,           infer_narrow_product, narrow_flops, sizes_of_narrow_product,
          takes_epilogue, ir::link_rows};
}

}  // namespace

const ir::NativeOp kPairPack = packing("PairPack");
const ir::NativeOp kPairMatmul = multiplying("PairMatmul", true);
const ir::NativeOp kRoundingMatmul = {"RoundingMatmul", infer_as_matmul, ir::product_flops,
                                      ir::sizes_of_product, true};
const ir::NativeOp kIntegerPack = packing("IntegerPack");
const ir::NativeOp kIntegerMatmul = multiplying("IntegerMatmul", false);
const ir::NativeOp kQuantisedPack = packing("QuantisedPack");
const ir::NativeOp kQuantisedMatmul = multiplying("QuantisedMatmul", true);

}  // namespace plait::cpu
