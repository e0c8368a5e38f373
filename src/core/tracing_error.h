// The error for what eager code may do and traced code cannot.
#pragma once

#include "plait/errors.h"

namespace plait {

/// Such as reading the elements of a traced tensor. A host may answer it by running eagerly.
struct TracingError : TypeError {
  using TypeError::TypeError;
};

}  // namespace plait
