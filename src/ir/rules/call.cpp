// The rules of a Call, which are those that its callee states.
#include <atomic>

#include "ir/callee.h"
#include "ir/rules/rules.h"

namespace plait::ir {
namespace {

Types infer_call(InputTypes in, const Attributes& with) {
  const Callee& callee = *with.callee;
  const auto mapped = [&](const Type& type) {
    if (type.rank() < callee.mapped_axes) {
      fail("{}: {} has fewer than {} axes.", callee.name, type, callee.mapped_axes);
    }
    return Shape(type.shape.begin(), type.shape.begin() + callee.mapped_axes);
  };
  for (int i = 0; i < in.size(); ++i) {
    if (!decide_equal(mapped(in[0]), mapped(in[i]))) {
      fail("{}: the shapes {} and {} start differently.", callee.name, in[0].shape, in[i].shape);
    }
  }
  Types types = callee.infer(in);
  for (const Type& type : types) check_shape(callee.name, type.shape);
  return types;
}

Links link_call(InputTypes in, const Type& /*out*/, const Attributes& with) {
  Links links(with.callee->mapped_axes);
  for (int axis = 0; axis < std::ssize(links); ++axis) {
    links[axis] = {std::vector<int>(in.size(), axis), axis};
  }
  return links;
}

bool is_call_pure(const Attributes& with) { return !with.callee->has_effects; }

}  // namespace

std::function<Types(InputTypes)> giving(Types types) {
  return [types = std::move(types)](InputTypes) {
    Types resolved = types;
    for (Type& type : resolved) {
      for (Dim& size : type.shape) size = resolve(size);
    }
    return resolved;
  };
}

std::string unique_settings() {
  static std::atomic<uint64_t> made = 0;
  return std::to_string(++made);
}

const Rules kCallRules = {infer_call, link_call,    Output::Computed,
                          can_throw,  is_call_pure, no_flops};

}  // namespace plait::ir
