// Runs primitives at once, one at a time, each into a new array.
#pragma once

#include <span>
#include <vector>

#include "core/kernel.h"
#include "core/sizes/polynomial.h"
#include "ir/graph.h"

namespace plait::runtime {

/// Counts the memory that work would take, in place of doing it.
struct Rehearsal {
  /// By device.
  std::array<int64_t, kMaxDevices> live_bytes{};
  std::array<int64_t, kMaxDevices> peak_bytes{};
};

/// Inputs may lie anywhere, and results lie on its device, strings apart. What the device has no
/// kernel for runs on the host.
class Evaluator {
 public:
  /// With a `rehearsal`, which must outlive its arrays, those have layouts and no elements.
  explicit Evaluator(Device device, Rehearsal* rehearsal = nullptr)
      : device_(device), rehearsal_(rehearsal) {}

  Device device() const { return device_; }
  bool is_rehearsing() const { return rehearsal_ != nullptr; }

  /// One primitive that holds no graph and has one output. `out` is the type that its shape rule
  /// gives. A constant stays where it is.
  Array evaluate(ir::Primitive primitive, const ir::Attributes& attributes, const Bindings& sizes,
                 std::span<const Array* const> inputs, const ir::Type& out) const;
  /// A Call, which may have several outputs.
  std::vector<Array> call(const ir::Callee& callee, const Bindings& sizes,
                          std::span<const Array* const> inputs,
                          std::span<const ir::Type> out) const;

  /// Contiguous, with unset elements.
  Array allocate(DType dtype, const Ints& sizes) const;
  /// `array` itself if it lies on the device, else a copy there.
  Array fetch(const Array& array) const;
  /// A new contiguous array with the elements of `array`, as `dtype`.
  Array copy_as(const Array& array, DType dtype) const;
  /// Into a view of an array that this evaluator allocated.
  void copy_into(const Array& from, const Array& to) const;

 private:
  Evaluator on(Device device) const { return Evaluator(device, rehearsal_); }
  Array compute(ir::Primitive primitive, const ir::Attributes& attributes, const Bindings& sizes,
                std::span<const Array* const> inputs, const ir::Type& out) const;
  void run(const Kernel& kernel, Operands operands) const;

  Device device_;
  Rehearsal* rehearsal_;
};

/// A contiguous array of strings, as one that keeps nothing else alive.
Array with_own_strings(const Array& strings);

// Wherever their argument lies, these give an array on the host unless told another device.

inline Array fetch(const Array& array, Device device = Device::Cpu) {
  return Evaluator(device).fetch(array);
}
inline Array copy_as(const Array& array, DType dtype, Device device = Device::Cpu) {
  return Evaluator(device).copy_as(array, dtype);
}
/// `array` itself if it is contiguous and there, else a copy.
Array contiguous(const Array& array, Device device = Device::Cpu);

}  // namespace plait::runtime
