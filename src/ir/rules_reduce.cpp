// Rules of the primitives that combine elements along axes, the matrix product among them.
#include "ir/rules.h"

namespace plait::ir {
namespace {

void check_arithmetic(std::string_view op, const Type& type) {
  if (!info(Opcode::Add).takes(type.dtype)) fail<TypeError>("{}: is not defined for {}.", op, type);
}

void check_has_extreme(std::string_view op, const Type& type, int64_t axis) {
  if (decide(type.shape[axis] == 0)) {
    fail("{}: axis {} of {} is empty, so it has no extreme.", op, axis, type.shape);
  }
}

Types infer_reduce(InputTypes in, const Attributes& with) {
  const std::string_view op = name_of(with.combiner);
  check_arithmetic(op, in[0]);
  const bool needs_elements = in[0].dtype != DType::Bool &&
                              (with.combiner == Combiner::Min || with.combiner == Combiner::Max);
  Shape shape;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    if (!with.axes.contains(axis)) {
      shape.push_back(in[0].shape[axis]);
    } else if (needs_elements) {
      check_has_extreme(op, in[0], axis);
    }
  }
  if (std::ssize(shape) + with.axes.size() != in[0].rank()) {
    fail("{}: {} are not distinct axes of {}.", op, with.axes, in[0].shape);
  }
  return one(in[0].dtype, std::move(shape));
}

Links link_reduce(InputTypes in, const Type& /*out*/, const Attributes& with) {
  Links links;
  int kept = 0;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    links.push_back({{axis}, with.axes.contains(axis) ? kNoAxis : kept++, with.combiner});
  }
  return links;
}

void check_lines(std::string_view op, const Type& type) {
  check_arithmetic(op, type);
  if (type.rank() == 0) fail("{}: a scalar has no axis to work along.", op);
}

Types infer_arg_reduce(InputTypes in, const Attributes& with) {
  const std::string_view op = with.combiner == Combiner::Max ? "argmax" : "argmin";
  check_lines(op, in[0]);
  check_has_extreme(op, in[0], in[0].rank() - 1);
  return one(DType::Int64, Shape(in[0].shape.begin(), in[0].shape.end() - 1));
}

Types infer_argsort(InputTypes in, const Attributes& /*with*/) {
  check_lines("argsort", in[0]);
  return one(DType::Int64, in[0].shape);
}

Types infer_arg_largest(InputTypes in, const Attributes& with) {
  check_lines("top_k", in[0]);
  const Dim& k = with.starts[0];
  if (decide(k < 0) || decide(k > in[0].shape.back())) {
    fail("top_k: cannot pick {} from {}.", k, in[0].shape);
  }
  Shape shape = in[0].shape;
  shape.back() = k;
  return one(DType::Int64, std::move(shape));
}

Types infer_cumulative(InputTypes in, const Attributes& /*with*/) {
  check_lines("cumsum", in[0]);
  return {in[0]};
}

Links link_lines(InputTypes in, const Type& /*out*/, const Attributes& /*with*/) {
  Links links;
  for (int axis = 0; axis + 1 < in[0].rank(); ++axis) links.push_back({{axis}, axis});
  return links;
}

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

Types infer_packed_matmul(InputTypes in, const Attributes& with) {
  const Shape& packed = in[1].shape;
  if (with.shape.size() != 2 || packed.size() != 3 ||
      !decide_equal(in[0], {in[1].dtype, {with.shape[0], packed[1]}}) ||
      !decide(packed[0] == ceil_div(with.shape[1], packed[2]))) {
    fail("matmul: {} times the packed {} does not give {}.", in[0], in[1], with.shape);
  }
  return with_epilogue(in, with, {in[0].dtype, with.shape});
}

}  // namespace

const Rules kReduceRules = {infer_reduce, link_reduce};
const Rules kArgReduceRules = {infer_arg_reduce, link_lines};
const Rules kArgsortRules = {infer_argsort, link_lines};
const Rules kArgLargestRules = {infer_arg_largest, link_lines};
const Rules kCumulativeRules = {infer_cumulative, link_lines};
const Rules kMatmulRules = {infer_matmul, link_matmul};
const Rules kPackRules = {infer_pack, opaque};
const Rules kPackedMatmulRules = {infer_packed_matmul, opaque};

}  // namespace plait::ir
