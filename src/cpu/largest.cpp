// The positions of the largest elements of each line, without sorting the rest.
#include <algorithm>
#include <bit>
#include <numeric>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/kernels.h"
#include "cpu/loop_nest.h"
#include "cpu/scalar_ops.h"
#include "cpu/table.h"

namespace plait::cpu {
namespace {

/// Lists the positions that can be among the `k` largest, and gives their number. Of any groups of
/// the elements, k have a maximum as large as the k-th largest such maximum.
int64_t shortlist(const float* line, int64_t size, int64_t k, int64_t* listed) {
  const Table& table = active_table();
  float maxima[kTopGroups];
  table.group_maxima(line, size / kTopGroups, maxima);
  // Targets differ on the maximum of a NaN, so such a group vouches for nothing.
  std::replace_if(std::begin(maxima), std::end(maxima), is_nan<float>, -INFINITY);
  std::nth_element(maxima, maxima + k - 1, std::end(maxima), std::greater());
  return table.find_not_below(line, size, maxima[k - 1], listed);
}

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

using RankLine = void (*)(const std::byte*, int64_t, const int64_t*, int64_t, Ranked*);

template <class T>
void rank_line(const std::byte* line, int64_t stride, const int64_t* listed, int64_t count,
               Ranked* ranked) {
  for (int64_t i = 0; i < count; ++i) {
    ranked[i] = {rank_of(reinterpret_cast<const T*>(line)[listed[i] * stride]), listed[i]};
  }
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
  const bool shortlists =
      in.dtype == DType::Float32 && stride == 1 && k <= kTopGroups && size >= kTopGroups;
  const RankLine rank = dispatch_arithmetic(in.dtype, []<class T>() { return &rank_line<T>; });
  const int parts = parts_for(static_cast<double>(in.count()) * (shortlists ? 0.15 : 5), workers);
  const int64_t part_bytes = round_up(size * int64_t{sizeof(Ranked) + sizeof(int64_t)}, kAlignment);

  const auto run = [=](Operands operands, std::byte* scratch) {
    run_parts(parts, [&](int part) {
      auto* ranked = reinterpret_cast<Ranked*>(scratch + part * part_bytes);
      auto* listed = reinterpret_cast<int64_t*>(ranked + size);
      if (!shortlists) std::iota(listed, listed + size, 0);
      lines.for_each({operands[0], operands[1]}, share(lines.count(), part, parts),
                     [&](const LoopNest::Pointers& at) {
                       const int64_t count =
                           shortlists
                               ? shortlist(reinterpret_cast<const float*>(at[0]), size, k, listed)
                               : size;
                       rank(at[0], stride, listed, count, ranked);
                       if (count > 2 * k) std::nth_element(ranked, ranked + k, ranked + count);
                       std::sort(ranked, ranked + (count > 2 * k ? k : count));
                       for (int64_t i = 0; i < k; ++i)
                         reinterpret_cast<int64_t*>(at[1])[i] = ranked[i].position;
                     });
    });
  };
  return {run, parts * part_bytes};
}

}  // namespace plait::cpu
