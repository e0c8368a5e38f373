// Rules of the primitives that combine elements along axes.
#include "ir/rules/rules.h"

namespace plait::ir {
namespace {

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

}  // namespace

const Rules kReduceRules = {infer_reduce, link_reduce, Output::Computed,
                            never_throws, pure,        flop_per_input};
const Rules kArgReduceRules = {infer_arg_reduce, link_lines, Output::Computed,
                               never_throws,     pure,       flop_per_input};
const Rules kArgsortRules = {infer_argsort, link_lines, Output::Computed,
                             never_throws,  pure,       no_flops};
const Rules kArgLargestRules = {infer_arg_largest, link_lines, Output::Computed,
                                never_throws,      pure,       flop_per_input};
const Rules kCumulativeRules = {infer_cumulative, link_lines, Output::Computed,
                                never_throws,     pure,       flop_per_input};

}  // namespace plait::ir
