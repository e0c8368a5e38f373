#include "trace/effect.h"

#include "plait/debug.h"
#include "runtime/evaluate.h"
#include "trace/bind.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait {

void run_effect(ir::Effect effect, const Tensors& operands) {
  Trace* trace = context().trace;
  if (trace == nullptr) {
    std::vector<Array> arrays;
    for (const Tensor& x : operands) arrays.push_back(runtime::fetch(x.array()));
    effect(arrays);
    return;
  }
  const Variable& token = trace->effect_token();
  Tensors inputs = {token};
  inputs.insert(inputs.end(), operands.begin(), operands.end());
  token.assign(bind_all(ir::Primitive::Effect, inputs,
                        {.effect = std::make_shared<const ir::Effect>(std::move(effect))})[0]);
}

ir::Callee ordered_callee(std::string name, std::vector<ir::Type> types, OrderedKernel kernel) {
  types.insert(types.begin(), {DType::Bool});
  const auto prepare = [kernel = std::move(kernel)](std::span<const Layout> in,
                                                    std::span<const Layout> out, int) {
    return Kernel{[kernel, in = std::vector(in.begin() + 1, in.end()),
                   out = std::vector(out.begin() + 1, out.end())](Operands all, std::byte*) {
      *all[in.size() + 1] = *all[0];
      kernel(in, out, all + 1, all + in.size() + 2);
    }};
  };
  return {.name = std::move(name),
          .settings = ir::unique_settings(),
          .infer = ir::giving(std::move(types)),
          .prepare = prepare,
          .has_effects = true};
}

Tensors bind_ordered(ir::Callee callee, Tensors operands) {
  const Variable& token = context().trace->effect_token();
  operands.insert(operands.begin(), token);
  const Tensors outputs =
      bind_all(ir::Primitive::Call, operands,
               {.callee = std::make_shared<const ir::Callee>(std::move(callee))});
  token.assign(outputs[0]);
  Tensors results;
  for (const Tensor& x : std::span(outputs).subspan(1)) results.push_back(detached(x));
  return results;
}

}  // namespace plait
