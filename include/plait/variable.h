// State that outlives a call: a tensor of fixed shape and dtype whose value can be replaced.
#pragma once

#include <memory>
#include <string>

#include "plait/tensor.h"

namespace plait {

class VariableState;

/// Copies share one value. Reads and assignments take effect in program order, traced or not.
class Variable {
 public:
  /// In a traced function, `initial` may not depend on the arguments. A tape watches the trainable
  /// variables that are read under it.
  explicit Variable(const Tensor& initial, bool trainable = true, std::string name = "");

  DType dtype() const;
  Shape shape() const;
  /// That of the `DeviceScope` it was made in, else of its initial value, else the default.
  Device device() const;
  const std::string& name() const;
  bool trainable() const;
  void set_trainable(bool trainable) const;

  /// The value now, which later assignments leave alone.
  Tensor value() const;
  operator Tensor() const { return value(); }  // NOLINT(google-explicit-constructor)

  /// `value` must have the variable's shape. It is converted to the variable's dtype, except from a
  /// float to an integer.
  void assign(const Tensor& value) const;
  void assign_add(const Tensor& change) const;
  void assign_sub(const Tensor& change) const;

  const std::shared_ptr<VariableState>& state() const { return state_; }

 private:
  std::shared_ptr<VariableState> state_;
};

}  // namespace plait
