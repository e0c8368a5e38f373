// Rules of the primitives that make values, or compute each element on its own.
#include "core/formula.h"
#include "ir/rules/rules.h"

namespace plait::ir {
namespace {

Types infer_constant(InputTypes /*in*/, const Attributes& with) {
  return one(with.constant->dtype(), to_shape(with.constant->sizes()));
}

Types infer_size(InputTypes /*in*/, const Attributes& /*with*/) { return one(DType::Int64, {}); }

Types infer_iota(InputTypes in, const Attributes& with) {
  if (in[0].dtype != DType::Int64 || in[0].rank() != 0 || with.shape.empty()) {
    fail<TypeError>("arange: cannot count from {} to fill {}.", in[0], with.shape);
  }
  check_shape("arange", with.shape);
  return one(DType::Int64, with.shape);
}

/// The one primitive that depends on position: a tile of it must move its start.
Links link_iota(InputTypes /*in*/, const Type& /*out*/, const Attributes& /*with*/) {
  return {{{kNoAxis}, 0}};
}

Types infer_elementwise(InputTypes in, const Attributes& with) {
  const OpcodeInfo& op = info(with.opcode);
  if (in.size() != op.arity) fail("{}: takes {} operands, not {}.", op.name, op.arity, in.size());
  const DType dtype = in[op.arity - 1].dtype;
  if (!op.takes(dtype)) fail<TypeError>("{}: is not defined for {}.", op.name, in[op.arity - 1]);
  Shape shape = in[0].shape;
  for (int i = 0; i < op.arity; ++i) {
    const DType wanted = with.opcode == Opcode::Select && i == 0 ? DType::Bool : dtype;
    if (in[i].dtype != wanted) fail<TypeError>("{}: needs {}, not {}.", op.name, wanted, in[i]);
    if (!identical(shape, in[i].shape)) shape = broadcast_shapes(op.name, shape, in[i].shape);
  }
  return one(op.gives(dtype), std::move(shape));
}

Types infer_chain(InputTypes in, const Attributes& with) {
  const Formula& formula = *with.formula;
  if (in.size() != formula.inputs)
    fail("a formula takes {} values, not {}.", formula.inputs, in.size());
  for (int i = 0; i < in.size(); ++i) {
    if (!decide_equal(broadcast_shapes("a formula", with.shape, in[i].shape), with.shape)) {
      fail("a formula of shape {} cannot take {}.", with.shape, in[i]);
    }
  }
  Types types;
  for (const Formula::Result& result : formula.results) types.push_back({result.dtype, with.shape});
  return types;
}

Types infer_convert(InputTypes in, const Attributes& with) {
  if ((in[0].dtype == DType::String) != (with.dtype == DType::String)) {
    fail<TypeError>("astype: cannot convert {} to {}.", in[0], with.dtype);
  }
  return one(with.dtype, in[0].shape);
}

Types infer_same(InputTypes in, const Attributes& /*with*/) { return {in[0]}; }

bool elementwise_may_throw(const Type& out, const Attributes& with) {
  return may_throw(with.opcode, out.dtype);
}

bool chain_may_throw(const Type& /*out*/, const Attributes& with) {
  return std::ranges::any_of(with.formula->terms, [](const Formula::Term& term) {
    return may_throw(term.opcode, term.dtype);
  });
}

double elementwise_flops(Layouts in, const Layout& out, const Attributes& /*with*/) {
  return count_floats({in.back().dtype, out.sizes});
}

double chain_flops(Layouts in, const Layout& out, const Attributes& with) {
  const Formula& formula = *with.formula;
  double flops = 0;
  for (const Formula::Term& term : formula.terms) {
    if (term.is_copy()) continue;
    const int last = term.operands[info(term.opcode).arity - 1];
    const DType dtype =
        last < formula.inputs ? in[last].dtype : formula.terms[last - formula.inputs].dtype;
    flops += count_floats({dtype, out.sizes});
  }
  return flops;
}

}  // namespace

const Rules kConstantRules = {infer_constant, opaque, Output::Computed,
                              never_throws,   pure,   no_flops};
const Rules kSizeRules = {infer_size, opaque, Output::Computed, never_throws, pure, no_flops};
const Rules kIotaRules = {infer_iota, link_iota, Output::Computed, never_throws, pure, no_flops};
const Rules kElementwiseRules = {
    infer_elementwise, link_broadcasting, Output::Computed, elementwise_may_throw, pure,
    elementwise_flops};
const Rules kChainRules = {infer_chain,     opaque, Output::Computed,
                           chain_may_throw, pure,   chain_flops};
const Rules kConvertRules = {infer_convert, link_broadcasting, Output::Computed, never_throws,
                             pure,          no_flops};
// It waits for the device, and so finds the errors of the work before it.
const Rules kTransferRules = {infer_same, opaque, Output::Computed, can_throw, pure, no_flops};
const Rules kStopGradientRules = {infer_same, link_broadcasting, Output::View, never_throws,
                                  pure,       no_flops};

}  // namespace plait::ir
