#include "plait/debug.h"
#include "runtime/evaluate.h"
#include "trace/bind.h"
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

}  // namespace plait
