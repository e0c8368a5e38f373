// Reads a `SequenceExample` with the parser of `Example`s, which finds its context by itself.
#pragma once

#include "plait/io.h"

namespace plait::io {

/// For each step of the feature list `name`, an `Example` that has only that feature.
Tensor steps_of_sequence(const Tensor& serialized, const std::string& name, bool may_be_missing);

}  // namespace plait::io
