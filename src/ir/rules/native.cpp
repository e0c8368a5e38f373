// The rules of a Native node, which are those that its back end states.
#include "ir/rules/rules.h"

namespace plait::ir {
namespace {

Types infer_native(InputTypes in, const Attributes& with) { return with.native->infer(in, with); }

Links link_native(InputTypes in, const Type& out, const Attributes& with) {
  return (with.native->link != nullptr ? with.native->link : opaque)(in, out, with);
}

double native_flops(Layouts in, const Layout& out, const Attributes& with) {
  return with.native->count_flops(in, out, with);
}

}  // namespace

const Rules kNativeRules = {infer_native, link_native, Output::Computed,
                            never_throws, pure,        native_flops};

}  // namespace plait::ir
