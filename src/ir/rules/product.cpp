#include "ir/rules/product.h"

#include "core/formula.h"

namespace plait::ir {
namespace {

Types infer_matmul(InputTypes in, const Attributes& with) {
  const Shape& a = in[0].shape;
  const Shape& b = in[1].shape;
  check_arithmetic("matmul", in[0]);
  if (in[0].dtype != in[1].dtype || a.size() < 2 || a.size() != b.size() ||
      !decide_equal(Shape(a.begin(), a.end() - 2), Shape(b.begin(), b.end() - 2))) {
    fail("matmul: cannot multiply {} by {}.", in[0], in[1]);
  }
  if (const Dim& depth = b[b.size() - 2]; !decide(a.back() == depth)) {
    fail("matmul: cannot multiply {} by {}: {} is not {}.", a, b, a.back(), depth);
  }
  Type out = in[0];
  out.shape.back() = b.back();
  return with_epilogue(in, with, std::move(out));
}

Links link_matmul(InputTypes in, const Type& out, const Attributes& with) {
  if (with.epilogue != Epilogue{}) return opaque(in, out, with);
  const int rows = out.rank() - 2;
  const int columns = out.rank() - 1;
  Links links = {
      {{rows, kNoAxis}, rows}, {{kNoAxis, columns}, columns}, {{columns, rows}, kNoAxis}};
  for (int axis = 0; axis < rows; ++axis) links.push_back({{axis, axis}, axis});
  return links;
}

}  // namespace

Types with_epilogue(InputTypes in, const Attributes& with, Type out) {
  const Epilogue& epilogue = with.epilogue;
  const int scale = epilogue.scale_position();
  const int addend = epilogue.addend_position();
  // A row may have any shape, since it is contiguous.
  const auto is_row = [&](const Type& type) {
    return type.dtype == out.dtype && decide(product(type.shape) == out.shape.back());
  };
  if (in.size() != epilogue.input_count() || (epilogue.early_bias && !is_row(in[2])) ||
      (epilogue.centre && !is_row(in[scale - 1])) ||
      (epilogue.scale &&
       !(epilogue.scales_columns ? is_row(in[scale]) : decide_equal(in[scale], {out.dtype}))) ||
      (epilogue.bias && !is_row(in[addend - 1])) ||
      (epilogue.addend && !decide_equal(in[addend], out)) ||
      (epilogue.gate && !decide_equal(in[epilogue.formula_position() - 1], out))) {
    fail("matmul: the operands of the epilogue do not suit {}.", out);
  }
  return {std::move(out)};
}

Type patches_of(const Type& image, const Attributes& with) {
  const int axes = image.rank() - 2;
  if (!with.window || with.window->sizes.size() != axes || std::ssize(with.starts) != 2L * axes) {
    fail("a window cannot slide over {}.", image);
  }
  const Dim positions = product(Shape(with.starts.begin() + axes, with.starts.end()));
  return {image.dtype,
          {image.shape[0] * positions, product(with.window->sizes) * image.shape.back()}};
}

Types infer_convolve_filter(InputTypes in, const Attributes& with) {
  const auto [dtype, patches] = patches_of(in[0], with);
  if (with.shape.size() != 2 || !decide(with.shape[0] == patches[1]) ||
      !decide_equal(in[1], {dtype, {patches[0], with.shape[1]}})) {
    fail("the patches of {} and the values {} do not give {}.", in[0], in[1], with.shape);
  }
  return with_epilogue(in, with, {dtype, with.shape});
}

Links link_rows(InputTypes in, const Type& out, const Attributes& with) {
  if (with.epilogue != Epilogue{}) return opaque(in, out, with);
  return {{{0, kNoAxis}, 0}};
}

int64_t epilogue_flops(const Attributes& with) {
  const Epilogue& epilogue = with.epilogue;
  return epilogue.formula_position() - 2 + int{epilogue.relu} + int{epilogue.has_ceiling()} +
         (with.formula ? std::ssize(with.formula->terms) : 0);
}

double product_flops(Layouts in, const Layout& out, const Attributes& with) {
  const int64_t depth = in[1].sizes[in[1].rank() - 2];
  return count_floats(out) * static_cast<double>(2 * depth + epilogue_flops(with));
}

ProductSizes sizes_of_product(InputTypes in, const Type& out, const Attributes& /*with*/) {
  const Shape& shape = out.shape;
  return {product(Shape(shape.begin(), shape.end() - 2)), shape[out.rank() - 2],
          in[1].shape[in[1].rank() - 2], shape.back()};
}

double convolve_back_flops(Layouts in, const Layout& out, const Attributes& with) {
  return count_floats(in[0]) * 2 * static_cast<double>(product(with.window->sizes)) *
         static_cast<double>(out.sizes.back());
}

ProductSizes sizes_of_convolve_back(InputTypes in, const Type& out, const Attributes& with) {
  return {1, in[0].shape[0], in[0].shape[1], product(with.window->sizes) * out.shape.back()};
}

const Rules kMatmulRules = {infer_matmul, link_matmul, Output::Computed,
                            never_throws, pure,        product_flops};

}  // namespace plait::ir
