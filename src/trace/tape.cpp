#include "trace/tape.h"

#include <algorithm>

namespace plait {

void Tape::clear() {
  Tape empty(watch_variables_);
  empty.open = open;
  *this = std::move(empty);
}

void Tape::watch(const Tensor& x) {
  if (followed_.insert(&x.data()).second) watched_.push_back(x);
}

void Tape::watch(const Variable& variable) { reads_.try_emplace(variable.state()); }

void Tape::record(ir::Primitive primitive, const ir::Attributes& attributes,
                  const std::shared_ptr<const ir::Origin>& origin, std::span<const Tensor> inputs,
                  const Tensors& outputs) {
  if (primitive == ir::Primitive::StopGradient ||
      std::none_of(inputs.begin(), inputs.end(), [&](const Tensor& x) { return follows(x); })) {
    return;
  }
  bool differentiable = false;
  for (const Tensor& output : outputs) {
    if (is_float(output.dtype())) differentiable |= followed_.insert(&output.data()).second;
  }
  if (differentiable) {
    entries_.push_back({primitive, attributes, {inputs.begin(), inputs.end()}, outputs});
    entries_.back().attributes.origin = origin;
  }
}

void Tape::record_read(const Variable& variable, const Tensor& value) {
  const bool by_default = watch_variables_ && variable.trainable() && is_float(variable.dtype());
  if (!by_default && !reads_.contains(variable.state())) return;
  Tensors& reads = reads_[variable.state()];
  if (reads.empty()) variables_read_.push_back(variable);
  reads.push_back(value);
  followed_.insert(&value.data());
}

Tensors Tape::reads_of(const Variable& variable) const {
  const auto found = reads_.find(variable.state());
  return found == reads_.end() ? Tensors() : found->second;
}

}  // namespace plait
