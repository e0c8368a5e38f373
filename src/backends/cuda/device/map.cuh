// A walk over operands of any strides, an element at a time. The host writes what is done to each.
#pragma once

#include "backends/cuda/device/common.cuh"

namespace plait::cuda {

template <int kOperands>
class Element {
 public:
  Element(const MapArguments<kOperands>& with, int64_t index) : with_(with), index_(index) {
    int axis = 0;
#pragma unroll 1
    for (; axis + 1 < with.rank; ++axis) advance(axis, peel(index, with.sizes[axis]));
    advance(axis, index);
  }

  int64_t index() const { return index_; }
  std::byte* address(int operand) const { return with_.operands[operand].data + offsets_[operand]; }

  template <class T>
  T load(int operand) const {
    return read<T>(address(operand));
  }
  template <class T>
  T immediate(int operand) const {
    return std::bit_cast<T>(with_.operands[operand].data);
  }
  template <class T>
  T load_or_immediate(int operand) const {
    return ((with_.immediates >> operand) & 1U) != 0 ? immediate<T>(operand) : load<T>(operand);
  }
  template <class T>
  void store(int operand, T value) const {
    write(address(operand), 0, value);
  }

 private:
  void advance(int axis, int64_t steps) {
#pragma unroll
    for (int i = 0; i < kOperands; ++i) offsets_[i] += steps * with_.operands[i].strides[axis];
  }

  const MapArguments<kOperands>& with_;
  int64_t index_;
  int64_t offsets_[kOperands] = {};
};

template <int kOperands, class Visit>
void for_each_element(const MapArguments<kOperands>& with, const Visit& visit) {
  for_each_index(with.count, [&](int64_t index) { visit(Element<kOperands>(with, index)); });
}

/// One op, whose result is the operand after its inputs.
template <Opcode op, int kArity, class T>
void apply_at(const Element<4>& at, const Reporter& reporter) {
  if constexpr (kArity == 3) {
    at.store(
        3, at.load_or_immediate<bool>(0) ? at.load_or_immediate<T>(1) : at.load_or_immediate<T>(2));
  } else if constexpr (kArity == 2) {
    const T a = at.load_or_immediate<T>(0);
    const T b = at.load_or_immediate<T>(1);
    if (is_refused<op>(a, b)) report(reporter, static_cast<int64_t>(a), static_cast<int64_t>(b));
    at.store(2, apply<op>(a, b));
  } else {
    const T x = at.load_or_immediate<T>(0);
    if (is_refused<op>(x)) report(reporter, 0, 0);
    at.store(1, apply<op>(x));
  }
}

}  // namespace plait::cuda
