// Branches and loops that stay single nodes in a traced function. Their bodies may use any tensor
// in scope, assign variables, and be differentiated.
#pragma once

#include <functional>

#include "plait/tensor.h"

namespace plait {

using Branch = std::function<Tensors()>;

/// Runs one branch. If the predicate is traced both are traced, and they must give the same types.
Tensors cond(const Tensor& predicate, const Branch& if_true, const Branch& if_false);

/// Replaces `state` by `body(state)` while `condition(state)` holds. Its types may not change.
Tensors while_loop(const std::function<Tensor(const Tensors&)>& condition,
                   const std::function<Tensors(const Tensors&)>& body, Tensors state);

/// Replaces `state` by `body(i, state)` for each i from `lower` up to, and not including, `upper`.
Tensors fori_loop(const Tensor& lower, const Tensor& upper,
                  const std::function<Tensors(const Tensor& index, const Tensors& state)>& body,
                  Tensors state);

struct ScanResult {
  Tensors state;
  Tensors rows;
};
using ScanBody = std::function<ScanResult(const Tensors& state, const Tensors& rows)>;

/// Carries `state` along the first axis of `sequences`, and stacks the rows that `body` gives.
/// `length` is needed if there is no sequence.
ScanResult scan(const ScanBody& body, Tensors state, const Tensors& sequences,
                std::optional<Dim> length = std::nullopt, bool reverse = false);

/// Calls `body` with the value of the integer scalar `size` as a size, even if that is known only
/// when the function runs. The shapes of the results may not depend on it.
Tensors with_size(const Tensor& size, const std::function<Tensors(const Dim&)>& body);

}  // namespace plait
