// Rules of the matrix product, and of the forms that the compiler gives it.
#include "ir/rules/rules.h"

namespace plait::ir {
namespace {

Types with_epilogue(InputTypes in, const Attributes& with, Type out) {
  const Epilogue& epilogue = with.epilogue;
  const int addend = epilogue.addend_position();
  if (in.size() != epilogue.input_count() ||
      (epilogue.scale && !decide_equal(in[2], {out.dtype})) ||
      (epilogue.bias && !decide_equal(in[addend - 1], {out.dtype, {out.shape.back()}})) ||
      (epilogue.addend && !decide_equal(in[addend], out)) ||
      (epilogue.gate && !decide_equal(in[in.size() - 1], out))) {
    fail("matmul: the operands of the epilogue do not suit {}.", out);
  }
  return {std::move(out)};
}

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

Types infer_pack(InputTypes in, const Attributes& with) {
  const Shape& packed = with.shape;
  if (in[0].rank() != 2 || packed.size() != 3 ||
      !decide_equal(packed, {ceil_div(in[0].shape[1], packed[2]), in[0].shape[0], packed[2]})) {
    fail("matmul: cannot pack {} as {}.", in[0], packed);
  }
  return one(in[0].dtype, packed);
}

/// `left` times the packed `right`, which has `columns`.
Type packed_product(const Type& left, const Type& right, const Dim& columns) {
  const Shape& packed = right.shape;
  if (left.rank() != 2 || packed.size() != 3 ||
      !decide_equal(left, {right.dtype, {left.shape[0], packed[1]}}) ||
      !decide(packed[0] == ceil_div(columns, packed[2]))) {
    fail("matmul: cannot multiply {} by {} columns packed as {}.", left, columns, right);
  }
  return {left.dtype, {left.shape[0], columns}};
}

/// The matrix of an image's patches.
Type patches_of(const Type& image, const Attributes& with) {
  const int axes = image.rank() - 2;
  if (!with.window || with.window->sizes.size() != axes || std::ssize(with.starts) != 2L * axes) {
    fail("a window cannot slide over {}.", image);
  }
  const Dim positions = product(Shape(with.starts.begin() + axes, with.starts.end()));
  return {image.dtype,
          {image.shape[0] * positions, product(with.window->sizes) * image.shape.back()}};
}

/// For a product of `left` and the packed second input.
Types infer_packed(const Type& left, InputTypes in, const Attributes& with) {
  if (with.shape.size() != 2 ||
      !decide_equal(packed_product(left, in[1], with.shape[1]).shape, with.shape)) {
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

Types infer_convolve_filter(InputTypes in, const Attributes& with) {
  const auto [dtype, patches] = patches_of(in[0], with);
  if (with.shape.size() != 2 || !decide(with.shape[0] == patches[1]) ||
      !decide_equal(in[1], {dtype, {patches[0], with.shape[1]}})) {
    fail("the patches of {} and the values {} do not give {}.", in[0], in[1], with.shape);
  }
  return with_epilogue(in, with, {dtype, with.shape});
}

Types infer_convolve_back(InputTypes in, const Attributes& with) {
  const Type patches = patches_of({in[0].dtype, with.shape}, with);
  if (!decide_equal(packed_product(in[0], in[1], patches.shape[1]), patches)) {
    fail("{} times the packed {} does not give the patches of {}.", in[0], in[1], with.shape);
  }
  return one(in[0].dtype, with.shape);
}

}  // namespace

const Rules kMatmulRules = {infer_matmul, link_matmul};
const Rules kPackRules = {infer_pack, opaque};
const Rules kPackedMatmulRules = {infer_packed_matmul, opaque};
const Rules kConvolveRules = {infer_convolve, opaque};
const Rules kConvolveFilterRules = {infer_convolve_filter, opaque};
const Rules kConvolveBackRules = {infer_convolve_back, opaque};

}  // namespace plait::ir
