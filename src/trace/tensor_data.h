// What a Tensor points to.
#pragma once

#include <variant>

#include "ir/graph.h"
#include "plait/tensor.h"

namespace plait {

struct detail::TensorData {
  ir::Type type;
  /// Set if concrete.
  Array array;
  /// If traced: which trace, and the value in its graph.
  uint64_t trace = 0;
  ir::Value value = ir::kNoValue;
  /// A weak tensor takes the dtype of a tensor of its kind that it meets. Literals, sizes and
  /// users' float64 arrays are weak.
  bool weak = false;
  /// Whether the ops that use it must run where its array lies. Otherwise it is copied to them.
  bool is_committed = false;
  /// Whether it is concrete and was computed from a variable, such as a random generator's state,
  /// so that the same code may give another value later.
  bool is_stateful = false;
  /// A literal's value before it was rounded to its default dtype.
  /// For a number that changes between calls or iterations, it is a 64-bit scalar.
  std::variant<std::monostate, int64_t, double, Tensor> literal;
};

inline const ir::Type& type_of(const Tensor& x) { return x.data().type; }
inline bool is_weak(const Tensor& x) { return x.data().weak; }
inline bool is_literal(const Tensor& x) { return x.data().literal.index() != 0; }

/// For a tensor that has just been made.
inline void mark_as_stateful(const Tensor& x) {
  const_cast<detail::TensorData&>(x.data()).is_stateful = true;
}

/// The same value as a tensor that no tape has seen.
Tensor detached(const Tensor& x, bool weak = false);

/// How NumPy data enters: a float64 array is weak, since few users mean to compute in it.
Tensor from_user_array(Array array);

}  // namespace plait
