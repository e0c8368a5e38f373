// The record of ops that differentiation walks backwards.
#pragma once

#include <deque>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "ir/primitive.h"
#include "plait/variable.h"

namespace plait {

struct TapeEntry {
  ir::Primitive primitive{};
  ir::Attributes attributes;
  Tensors inputs;
  Tensors outputs;
};

class Tape {
 public:
  explicit Tape(bool watch_variables) : watch_variables_(watch_variables) {}

  void clear();
  void watch(const Tensor& x);
  void watch(const Variable& variable);
  bool follows(const Tensor& x) const { return followed_.contains(&x.data()); }

  /// Keeps the op if a float that it gives depends on something watched.
  void record(ir::Primitive primitive, const ir::Attributes& attributes,
              const std::shared_ptr<const ir::Origin>& origin, std::span<const Tensor> inputs,
              const Tensors& outputs);
  void record_read(const Variable& variable, const Tensor& value);

  /// A deque, because differentiating under an open tape adds entries while it reads others.
  const std::deque<TapeEntry>& entries() const { return entries_; }
  const std::vector<Variable>& variables_read() const { return variables_read_; }
  /// The values that reads of `variable` gave.
  Tensors reads_of(const Variable& variable) const;

  bool open = false;

 private:
  bool watch_variables_;
  std::deque<TapeEntry> entries_;
  /// Tensors are followed by address, so `entries_` or `watched_` keeps each of them alive.
  std::unordered_set<const detail::TensorData*> followed_;
  Tensors watched_;
  std::unordered_map<std::shared_ptr<VariableState>, Tensors> reads_;
  std::vector<Variable> variables_read_;
};

}  // namespace plait
