// A block's float32 products, of operands in its shared memory. The source defines `kUsesTf32`.
#pragma once

#include "backends/cuda/device/tensor_cores.cuh"

namespace plait::cuda {

/// Where an element of a product's operand lies, with a `pitch_of_operand`. A fragment
/// then falls in 32 different banks, whether it is read along the rows or down the columns.
inline unsigned swizzled(unsigned row, unsigned column, unsigned pitch) {
  return row * pitch + (column ^ (row & 4U));
}

/// The warps stand `kWarpsDown` deep, and each has `kDown` by `kAcross` fragments of 16 by 8 sums.
/// A lane has the same sums with or without tensor cores.
template <int kWarpsDown, int kDown, int kAcross, bool kIsExact>
class TileSums {
 public:
  /// Adds the product of `a(row, k)` and `b(k, column)`.
  template <class Left, class Right>
  void add(unsigned rows, unsigned depth, unsigned columns, const Left& a, const Right& b) {
    if (top() >= rows || left() >= columns) return;
    // Sums beyond the edge are never used, so they may read any element that exists.
    const auto row = [&](int i) { return min(top() + group() + 8 * i, rows - 1); };
    const auto column = [&](unsigned j) { return min(left() + j, columns - 1); };
    if constexpr (kHasTensorCores && !kIsExact) {
      const auto step = [&](unsigned k, bool is_whole) {
        const auto at = [&](const auto& element, unsigned later) {
          return is_whole || k + later < depth ? round_to_tf32(element(k + later)) : 0.0F;
        };
        float right[kAcross][2];
#pragma unroll
        for (int j = 0; j < kAcross; ++j) {
          const auto element = [&](unsigned at_depth) {
            return b(at_depth, column(8 * j + group()));
          };
          right[j][0] = at(element, 0);
          right[j][1] = at(element, 4);
        }
#pragma unroll
        for (int i = 0; i < 2 * kDown; i += 2) {
          const auto upper = [&](unsigned at_depth) { return a(row(i), at_depth); };
          const auto lower = [&](unsigned at_depth) { return a(row(i + 1), at_depth); };
          const float left[4] = {at(upper, 0), at(lower, 0), at(upper, 4), at(lower, 4)};
#pragma unroll
          for (int j = 0; j < kAcross; ++j) {
            add_tf32_product(left, right[j], &sums_[i][2 * j], &sums_[i + 1][2 * j]);
          }
        }
      };
#pragma unroll 1
      for (unsigned k = 0; k < depth / 8 * 8; k += 8) step(k + pair(), true);
      if (depth % 8 != 0) step(depth / 8 * 8 + pair(), false);
    } else {
#pragma unroll 1
      for (unsigned k = 0; k < depth; ++k) {
#pragma unroll
        for (int j = 0; j < 2 * kAcross; ++j) {
          const float right = b(k, column(j / 2 * 8 + 2 * pair() + j % 2));
#pragma unroll
          for (int i = 0; i < 2 * kDown; ++i) sums_[i][j] = fma(a(row(i), k), right, sums_[i][j]);
        }
      }
    }
  }

  template <class Factor>
  void scale_rows(unsigned rows, const Factor& factor) {
#pragma unroll
    for (int i = 0; i < 2 * kDown; ++i) {
      const float own = factor(min(top() + group() + 8 * i, rows - 1));
#pragma unroll
      for (float& sum : sums_[i]) sum *= own;
    }
  }

  /// Calls `visit(row, column, sum)`.
  template <class Visit>
  void for_each(unsigned rows, unsigned columns, const Visit& visit) const {
    // Half of the lanes take their odd columns first, or all would meet in the even banks.
    const unsigned odd_first = group() / 4;
#pragma unroll
    for (int i = 0; i < 2 * kDown; ++i) {
#pragma unroll
      for (int j = 0; j < 2 * kAcross; ++j) {
        const unsigned row = top() + group() + 8 * i;
        const unsigned column = left() + j / 2 * 8 + 2 * pair() + (j % 2 ^ odd_first);
        const float sum = odd_first != 0 ? sums_[i][j ^ 1] : sums_[i][j];
        if (row < rows && column < columns) visit(row, column, sum);
      }
    }
  }

 private:
  static unsigned top() { return threadIdx.x / kWarpSize % kWarpsDown * kDown * 16; }
  static unsigned left() { return threadIdx.x / kWarpSize / kWarpsDown * kAcross * 8; }
  static unsigned group() { return threadIdx.x % kWarpSize / 4; }
  static unsigned pair() { return threadIdx.x % 4; }

  float sums_[2 * kDown][2 * kAcross] = {};
};

}  // namespace plait::cuda
