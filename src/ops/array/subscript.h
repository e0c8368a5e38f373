// What a host needs to take a subscript apart.
#pragma once

#include "plait/ops/indexing.h"

namespace plait::ops {

/// The first axis that `subscripts[index]` applies to, in a tensor of this rank.
int axis_of_subscript(const std::vector<Subscript>& subscripts, size_t index, int rank);

}  // namespace plait::ops
