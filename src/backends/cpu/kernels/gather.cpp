// Gather and scatter: a walk over the indices, which moves one row with an elementwise kernel.
#include <algorithm>
#include <bit>
#include <cstring>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/simd/loops.h"
#include "core/allocator.h"
#include "core/fail.h"
#include "core/loop_nest.h"
#include "core/machine.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

int64_t checked_row(std::string_view op, int64_t index, int64_t length) {
  if (index < -length || index >= length) fail_on_index(op, index, length);
  return index < 0 ? index + length : index;
}

/// Pairs each row of `rows`, which is (B..., I..., R...), with the table's row that it indexes.
class IndexWalk {
 public:
  IndexWalk(std::string_view op, const Layout& table, const Layout& indices, const Layout& rows,
            int batch_rank)
      : op_(op), size_(table.sizes[batch_rank]), stride_(byte_stride(table, batch_rank)) {
    if (size_ * stride_ > cache_bytes()) fetched_bytes_ = std::min(stride_, 4 * kAlignment);
    for (int axis = 0; axis < indices.rank(); ++axis) {
      nest_.add({indices.sizes[axis],
                 {axis < batch_rank ? byte_stride(table, axis) : 0, byte_stride(indices, axis),
                  byte_stride(rows, axis)}});
    }
  }

  int64_t count() const { return nest_.count(); }

  /// The rows of a large table are asked for a block at a time, so that the waits overlap.
  template <class Wanted, class Visit>
  void for_each(const LoopNest::Pointers& start, Range range, const Wanted& is_wanted,
                const Visit& visit) const {
    constexpr int64_t kBlock = 32;
    if (fetched_bytes_ == 0) return walk(start, range, is_wanted, visit);
    for (int64_t first = range.begin; first < range.end; first += kBlock) {
      const Range block{first, std::min(first + kBlock, range.end)};
      walk(start, block, is_wanted, [&](const std::byte* row, const std::byte* /*other*/) {
        for (int64_t at = 0; at < fetched_bytes_; at += kAlignment) __builtin_prefetch(row + at);
      });
      walk(start, block, is_wanted, visit);
    }
  }

 private:
  template <class Wanted, class Visit>
  void walk(const LoopNest::Pointers& start, Range range, const Wanted& is_wanted,
            const Visit& visit) const {
    nest_.for_each(start, range, [&](const LoopNest::Pointers& at) {
      const int64_t index = *reinterpret_cast<const int64_t*>(at[1]);
      std::byte* row = at[0] + checked_row(op_, index, size_) * stride_;
      if (is_wanted(row)) visit(row, at[2]);
    });
  }

  std::string_view op_;
  int64_t fetched_bytes_ = 0;
  int64_t size_;
  int64_t stride_;
  LoopNest nest_;
};

}  // namespace

Kernel prepare_gather(const Layout& table, const Layout& indices, int batch_rank, int workers) {
  const Layout row = trailing_axes(table, batch_rank + 1);
  Ints sizes = indices.sizes;
  for (const int64_t size : row.sizes) sizes.push_back(size);
  const Layout out = Layout::contiguous(table.dtype, sizes);
  const IndexWalk walk("take", table, indices, out, batch_rank);
  const int parts = parts_for(
      static_cast<double>(walk.count()) * (5 + static_cast<double>(row.bytes()) / 16), workers);
  const Kernel strided =
      row.is_contiguous() ? Kernel{} : prepare_copy(row, trailing_axes(out, indices.rank()), 1);
  return {[=, bytes = row.bytes()](Operands operands, std::byte*) {
    run_parts(parts, [&](int part) {
      walk.for_each(
          {operands[0], operands[1], operands[2]}, share(walk.count(), part, parts),
          [](const std::byte*) { return true; },
          [&](std::byte* from, std::byte* to) {
            if (strided.run) {
              strided.run(std::array{from, to}.data(), nullptr);
            } else {
              std::memcpy(to, from, bytes);
            }
          });
    });
  }};
}

Kernel prepare_last_equal(const Layout& indices, int64_t length) {
  struct Slot {
    int64_t row = -1;
    int64_t position = 0;
  };
  const int64_t count = indices.sizes[0];
  // A hash table that is at most half full.
  const auto bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(count))) + 1;
  const int64_t slots = int64_t{1} << bits;
  const auto run = [=, stride = indices.strides[0]](Operands operands, std::byte* scratch) {
    const auto* in = reinterpret_cast<const int64_t*>(operands[0]);
    auto* out = reinterpret_cast<int64_t*>(operands[1]);
    auto* table = reinterpret_cast<Slot*>(scratch);
    std::uninitialized_fill_n(table, slots, Slot{});
    for (int64_t i = count - 1; i >= 0; --i) {
      const int64_t row = checked_row("take", in[i * stride], length);
      constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
      auto at = static_cast<int64_t>(static_cast<uint64_t>(row) * kGoldenRatio >> (64 - bits));
      while (table[at].row != row && table[at].row >= 0) at = (at + 1) & (slots - 1);
      if (table[at].row < 0) table[at] = {row, i};
      out[i] = table[at].position;
    }
  };
  return {run, slots * static_cast<int64_t>(sizeof(Slot))};
}

Kernel prepare_scatter(Combiner combiner, const Layout& table, const Layout& indices,
                       const Layout& updates, int batch_rank, int workers) {
  const Layout out = Layout::contiguous(table.dtype, table.sizes);
  const std::array<Layout, 2> rows = {trailing_axes(updates, indices.rank()),
                                      trailing_axes(out, batch_rank + 1)};
  const Kernel copy = prepare_copy(table, out, workers);
  const bool is_plain = rows[0].is_contiguous() && table.dtype == DType::Float32 &&
                        (combiner == Combiner::Replace || combiner == Combiner::Sum);
  // A whole kernel for each short row would cost more than its arithmetic.
  const WindowLoops<float>& loops = active_loops().window32;
  const auto plain = !is_plain ? nullptr : combiner == Combiner::Sum ? loops.add : loops.copy;
  const Area area{1, rows[0].count()};
  const Kernel combine = combiner == Combiner::Replace
                             ? prepare_copy(rows[0], rows[1], 1)
                             : prepare_elementwise(opcode_of(combiner), rows, rows[1], 1);
  const IndexWalk walk("scatter", out, indices, updates, batch_rank);
  const auto row_bytes = static_cast<double>(rows[1].bytes());
  // Each part reads every index, so it must save more than that on the rows that it skips.
  const int parts = row_bytes < 2 * kAlignment
                        ? 1
                        : parts_for(static_cast<double>(walk.count()) * row_bytes / 8, workers);
  return {[=, bytes = out.bytes()](Operands operands, std::byte*) {
    std::byte* whole = operands[3];
    if (operands[0] != whole) copy.run(std::array{operands[0], whole}.data(), nullptr);
    // A row belongs to one part, which takes its updates in order: repeated indices then give the
    // same bits every time.
    run_parts(parts, [&](int part) {
      const Range own = share(bytes, part, parts);
      const auto is_own = [&](const std::byte* row) {
        return parts == 1 || (row - whole >= own.begin && row - whole < own.end);
      };
      const auto visit = [&](std::byte* row, std::byte* update) {
        if (plain == nullptr) return combine.run(std::array{update, row, row}.data(), nullptr);
        plain(area, {reinterpret_cast<float*>(row), 0},
              {reinterpret_cast<const float*>(update), 0});
      };
      walk.for_each({whole, operands[1], operands[2]}, {0, walk.count()}, is_own, visit);
    });
  }};
}

}  // namespace plait::cpu
