// An op whose result is never used still raises eagerly, as `x[9]` does for a short `x`.
#pragma once

#include "trace/trace.h"

namespace plait {

/// If the function's trace asks for it, hands to an effect each op of `trace` that checks its
/// operands and that neither `results` nor a variable depends on. No pass can then drop the check.
/// Call it last, before the assigned variables are read.
void keep_unused_checks(Trace& trace, const Tensors& results);

}  // namespace plait
