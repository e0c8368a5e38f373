// The positions of the largest elements of each line, without sorting the rest.
#include <algorithm>
#include <bit>
#include <functional>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/simd/loops.h"
#include "core/allocator.h"
#include "core/dispatch.h"
#include "core/loop_nest.h"
#include "core/scalar_ops.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

/// An element of any dtype. The larger comes first, and of equal ones the earlier.
struct Ranked {
  uint64_t rank;
  int64_t position;

  bool operator<(const Ranked& other) const {
    return rank > other.rank || (rank == other.rank && position < other.position);
  }
};

/// A number that is ordered as the elements are, with NaN the greatest.
template <class T>
uint64_t rank_of(T value) {
  constexpr uint64_t kTop = uint64_t{1} << 63U;
  if constexpr (std::is_floating_point_v<T>) {
    if (is_nan(value)) return UINT64_MAX;
    // Adding zero makes -0 equal to 0.
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(value) + 0.0);
    return (bits & kTop) != 0 ? ~bits : bits | kTop;
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<uint64_t>(static_cast<int64_t>(value)) ^ kTop;
  } else {
    return value;
  }
}

/// For any dtype, stride and values. `ranked` has room for the line.
template <class T>
void sort_largest(const std::byte* line, int64_t stride, std::span<Ranked> ranked,
                  std::span<int64_t> out) {
  for (int64_t i = 0; i < std::ssize(ranked); ++i) {
    ranked[i] = {rank_of(reinterpret_cast<const T*>(line)[i * stride]), i};
  }
  const auto end = ranked.begin() + std::ssize(out);
  std::nth_element(ranked.begin(), end, ranked.end());
  std::sort(ranked.begin(), end);
  std::transform(ranked.begin(), end, out.begin(), std::mem_fn(&Ranked::position));
}

}  // namespace

Kernel prepare_arg_largest(const Layout& in, int64_t k, int workers) {
  if (k == 0) return {[](Operands, std::byte*) {}};
  const int64_t size = in.sizes.back();
  const int64_t stride = in.strides.back();
  Ints sizes = in.sizes;
  sizes.back() = k;
  const Layout out = Layout::contiguous(DType::Int64, sizes);
  LoopNest lines;
  for (int axis = 0; axis + 1 < in.rank(); ++axis) {
    lines.add({in.sizes[axis], {byte_stride(in, axis), byte_stride(out, axis)}});
  }
  const bool suits_vectors =
      in.dtype == DType::Float32 && stride == 1 && k <= kTopGroups && size >= kTopGroups;
  const auto pick = suits_vectors ? active_loops().pick_largest : nullptr;
  const auto sort = dispatch_arithmetic(in.dtype, []<class T>() { return &sort_largest<T>; });
  const int parts = parts_for(static_cast<double>(in.count()) * (pick ? 0.15 : 5), workers);
  const int64_t part_bytes = round_up(size * int64_t{sizeof(Ranked)}, kAlignment);
  const auto run = [=](Operands operands, std::byte* scratch) {
    run_parts(parts, [&](int part) {
      const std::span ranked(reinterpret_cast<Ranked*>(scratch + part * part_bytes), size);
      const auto run_line = [&](const LoopNest::Pointers& at) {
        const std::span positions(reinterpret_cast<int64_t*>(at[1]), k);
        const auto* line = reinterpret_cast<const float*>(at[0]);
        if (pick && pick(line, size, k, positions.data(), line + size)) return;
        sort(at[0], stride, ranked, positions);
      };
      lines.for_each({operands[0], operands[1]}, share(lines.count(), part, parts), run_line);
    });
  };
  return {run, parts * part_bytes};
}

}  // namespace plait::cpu
