// Rules of the primitives that rearrange elements.
#include <algorithm>

#include "ir/rules/rules.h"

namespace plait::ir {
namespace {

Types infer_broadcast(InputTypes in, const Attributes& with) {
  check_shape("broadcast_to", with.shape);
  const Shape& from = in[0].shape;
  const auto stretches = [](const Dim& size, const Dim& target) {
    return proven(size == 1) || decide(size == target) || decide(size == 1);
  };
  if (from.size() > with.shape.size() ||
      !std::equal(from.rbegin(), from.rend(), with.shape.rbegin(), stretches)) {
    fail("broadcast_to: cannot broadcast {} to {}.", from, with.shape);
  }
  return one(in[0].dtype, with.shape);
}

Types infer_transpose(InputTypes in, const Attributes& with) {
  const Ints all = Ints::range(0, in[0].rank());
  if (!std::is_permutation(all.begin(), all.end(), with.axes.begin(), with.axes.end())) {
    fail("transpose: {} is not an order of the axes of {}.", with.axes, in[0].shape);
  }
  Shape shape;
  for (const int64_t axis : with.axes) shape.push_back(in[0].shape[axis]);
  return one(in[0].dtype, std::move(shape));
}

Links link_transpose(InputTypes /*in*/, const Type& out, const Attributes& with) {
  Links links;
  for (int axis = 0; axis < out.rank(); ++axis) {
    links.push_back({{static_cast<int>(with.axes[axis])}, axis});
  }
  return links;
}

Types infer_reshape(InputTypes in, const Attributes& with) {
  check_shape("reshape", with.shape);
  if (!decide(product(in[0].shape) == product(with.shape))) {
    fail("reshape: cannot reshape {} to {}: they hold {} and {} elements.", in[0].shape, with.shape,
         product(in[0].shape), product(with.shape));
  }
  return one(in[0].dtype, with.shape);
}

/// Two axes with as many elements before them are cut alike, if one is a multiple of the other.
Links link_reshape(InputTypes in, const Type& out, const Attributes& /*with*/) {
  Links links;
  if (!identical(product(in[0].shape), product(out.shape))) return links;
  Dim before_in = 1;
  for (int i = 0; i < in[0].rank(); before_in = before_in * in[0].shape[i++]) {
    Dim before_out = 1;
    for (int j = 0; j < out.rank(); before_out = before_out * out.shape[j++]) {
      const Dim& a = in[0].shape[i];
      const Dim& b = out.shape[j];
      if (!proven(a == 1) && !proven(b == 1) && proven(before_in == before_out) &&
          (divide_exactly(a, b) || divide_exactly(b, a))) {
        links.push_back({{i}, j});
        break;
      }
    }
  }
  return links;
}

/// Ops clamp a window to its tensor, and the runtime checks it again with the real sizes.
Types infer_window(InputTypes in, const Attributes& with) {
  const size_t rank = in[0].shape.size();
  if (with.shape.size() != rank || with.starts.size() != rank ||
      with.steps.size() != in[0].rank() || with.steps.contains(0)) {
    fail("slice: the starts {}, steps {} and shape {} do not suit {}.", with.starts, with.steps,
         with.shape, in[0].shape);
  }
  check_shape("slice", with.shape);
  return one(in[0].dtype, with.shape);
}

Links link_window(InputTypes in, const Type& out, const Attributes& with) {
  Links links;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (with.steps[axis] == 1 && proven(with.starts[axis] == 0) &&
        proven(out.shape[axis] == in[0].shape[axis])) {
      links.push_back({{axis}, axis});
    }
  }
  return links;
}

Types infer_concatenate(InputTypes in, const Attributes& with) {
  const int64_t axis = with.axes[0];
  Type result = in[0];
  for (int i = 1; i < in.size(); ++i) {
    Type rest = in[i];
    if (rest.rank() == result.rank()) rest.shape[axis] = result.shape[axis];
    if (!decide_equal(rest, result)) {
      fail("concatenate: cannot join {} and {} along axis {}.", in[0], in[i], axis);
    }
    result.shape[axis] = result.shape[axis] + in[i].shape[axis];
  }
  return {result};
}

Links link_concatenate(InputTypes in, const Type& out, const Attributes& with) {
  Links links;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (axis != with.axes[0]) links.push_back({std::vector<int>(in.size(), axis), axis});
  }
  return links;
}

/// The shape of what `indices` picks from `table`.
Shape indexed_shape(std::string_view op, const Type& table, const Type& indices, int64_t axis) {
  if (indices.dtype != DType::Int64) fail<TypeError>("{}: cannot index with {}.", op, indices);
  const auto batch = [&](const Type& type) {
    return Shape(type.shape.begin(), type.shape.begin() + axis);
  };
  if (axis >= table.rank() || axis > indices.rank() ||
      !decide_equal(batch(table), batch(indices))) {
    fail("{}: cannot index axis {} of {} with {}.", op, axis, table.shape, indices.shape);
  }
  Shape shape = indices.shape;
  shape.insert(shape.end(), table.shape.begin() + axis + 1, table.shape.end());
  return shape;
}

Types infer_gather(InputTypes in, const Attributes& with) {
  return one(in[0].dtype, indexed_shape("take", in[0], in[1], with.axes[0]));
}

Links link_gather(InputTypes in, const Type& out, const Attributes& with) {
  Links links;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (axis < in[1].rank()) {
      links.push_back({{axis < with.axes[0] ? axis : kNoAxis, axis}, axis});
    } else {
      links.push_back({{axis - out.rank() + in[0].rank(), kNoAxis}, axis});
    }
  }
  return links;
}

Types infer_scatter(InputTypes in, const Attributes& with) {
  const Type wanted{in[0].dtype, indexed_shape("scatter", in[0], in[1], with.axes[0])};
  if (!decide_equal(in[2], wanted)) {
    fail("scatter: indices {} into {} need updates of {}, not {}.", in[1].shape, in[0].shape,
         wanted, in[2]);
  }
  if (with.combiner != Combiner::Replace && !info(opcode_of(with.combiner)).takes(in[0].dtype)) {
    fail<TypeError>("scatter: {} is not defined for {}.", name_of(with.combiner), in[0]);
  }
  return {in[0]};
}

Types infer_last_equal(InputTypes in, const Attributes& /*with*/) {
  if (in[0].dtype != DType::Int64 || in[0].rank() != 1) {
    fail<TypeError>("take: {} is not a list of indices.", in[0]);
  }
  return {in[0]};
}

Links link_scatter(InputTypes /*in*/, const Type& /*out*/, const Attributes& with) {
  Links links;
  for (int axis = 0; axis < with.axes[0]; ++axis) links.push_back({{axis, axis, axis}, axis});
  return links;
}

double scatter_flops(Layouts in, const Layout& /*out*/, const Attributes& with) {
  return with.combiner == Combiner::Replace ? 0 : count_floats(in[2]);
}

}  // namespace

const Rules kBroadcastRules = {infer_broadcast, link_broadcasting, Output::View, never_throws, pure,
                               no_flops};
const Rules kTransposeRules = {infer_transpose, link_transpose, Output::View,
                               never_throws,    pure,           no_flops};
const Rules kReshapeRules = {infer_reshape, link_reshape, Output::View,
                             never_throws,  pure,         no_flops};
const Rules kSliceRules = {infer_window, link_window, Output::View, never_throws, pure, no_flops};
const Rules kPadRules = {infer_window, link_window, Output::Computed, never_throws, pure, no_flops};
const Rules kConcatenateRules = {
    infer_concatenate, link_concatenate, Output::Computed, never_throws, pure, no_flops};
const Rules kGatherRules = {infer_gather, link_gather, Output::Computed, can_throw, pure, no_flops};
const Rules kScatterRules = {infer_scatter, link_scatter, Output::Computed,
                             can_throw,     pure,         scatter_flops};
const Rules kLastEqualRules = {infer_last_equal, opaque, Output::Computed,
                               can_throw,        pure,   no_flops};

}  // namespace plait::ir
