// The largest of each row of a product, which is made a panel at a time and never stored. The
// source defines `kUsesTf32`.
#include "backends/cuda/device/tile.cuh"
#include "backends/cuda/device/tile_product.cuh"

namespace plait::cuda {

constexpr int kWarps = kThreads / kWarpSize;
constexpr int kRowsOfWarp = kTopRows / kWarps;
constexpr int kTopSlab = 32;

/// A warp's best candidates so far, one in each lane and in order. The less, the better: a
/// candidate is a score's key, inverted, and then its column.
class Leaders {
 public:
  static constexpr uint64_t kNobody = ~0ULL;

  static uint64_t candidate(float score, int64_t column) {
    return ~key_of(score) >> 32U << 32U | column;
  }

  /// Each lane offers one. Only the first `kept` lanes are sure to be right.
  void offer(uint64_t own, int kept) {
    const uint64_t last = __shfl_sync(~0U, leader_, kept - 1);
#pragma unroll 1
    for (uint32_t better = __ballot_sync(~0U, own < last); better != 0; better &= better - 1) {
      const uint64_t entering = __shfl_sync(~0U, own, __ffs(better) - 1);
      const uint64_t before = __shfl_up_sync(~0U, leader_, 1);
      if (entering < leader_)
        leader_ = threadIdx.x % kWarpSize > 0 && entering < before ? before : entering;
    }
  }

  uint64_t own() const { return leader_; }
  int column() const { return static_cast<int>(leader_); }
  float score() const {
    constexpr uint32_t kSign = 1U << 31U;
    const auto key = static_cast<uint32_t>(~leader_ >> 32U);
    return std::bit_cast<float>((key & kSign) != 0 ? key ^ kSign : ~key);
  }

 private:
  uint64_t leader_ = kNobody;
};

template <int kRows, int kWidth>
struct SharedMatrix {
  float operator()(unsigned row, unsigned column) const { return data[place(row, column)]; }
  static unsigned place(unsigned row, unsigned column) {
    return swizzled(row, column, pitch_of_operand(kWidth));
  }

  template <class Element>
  void load(unsigned rows, unsigned columns, const Element& element) {
    for_each_in_tile<4>(rows * kWidth, [&](unsigned i) {
      if (i % kWidth < columns)
        data[place(i / kWidth, i % kWidth)] = element(i / kWidth, i % kWidth);
    });
  }

  float data[kRows * pitch_of_operand(kWidth)];
};

/// Each block has some rows and every `splits`-th panel, and leaves its own leaders.
PLAIT_KERNEL(find_leaders, TopArguments, kThreads) {
  __shared__ SharedMatrix<kTopRows, kTopSlab> a;
  __shared__ SharedMatrix<kTopSlab, kTopPanel> b;
  __shared__ SharedMatrix<kTopRows, kTopPanel> scores;
  const unsigned lane = threadIdx.x % kWarpSize;
  for_each_block(divide_up(with.rows, kTopRows) * with.splits, [&](int64_t tile) {
    const int64_t split = peel(tile, with.splits);
    const int64_t top = tile * kTopRows;
    const unsigned rows = least(with.rows - top, kTopRows);
    Leaders leaders[kRowsOfWarp];
    const auto for_each_row = [&](const auto& visit) {
#pragma unroll
      for (int i = 0; i < kRowsOfWarp; ++i) {
        const unsigned row = threadIdx.x / kWarpSize + i * kWarps;
        if (row < rows) visit(row, leaders[i]);
      }
    };
#pragma unroll 1
    for (int64_t left = split * kTopPanel; left < with.columns; left += with.splits * kTopPanel) {
      const unsigned columns = least(with.columns - left, kTopPanel);
      TileSums<1, kTopRows / 16, kTopPanel / 8 / kWarps, false> sums;
#pragma unroll 1
      for (int64_t start = 0; start < with.depth; start += kTopSlab) {
        const unsigned depth = least(with.depth - start, kTopSlab);
        const auto in = [&](const Factor& side, int64_t line, unsigned k) {
          return read<float>(side.data + line * side.line_stride + (start + k) * side.depth_stride);
        };
        a.load(rows, depth, [&](unsigned i, unsigned k) { return in(with.left, top + i, k); });
        b.load(depth, columns, [&](unsigned k, unsigned j) { return in(with.right, left + j, k); });
        __syncthreads();
        sums.add(rows, depth, columns, a, b);
        __syncthreads();
      }
      sums.for_each(rows, columns, [&](unsigned row, unsigned column, float sum) {
        scores.data[scores.place(row, column)] =
            with.bias != nullptr ? sum + read<float>(with.bias, left + column) : sum;
      });
      __syncthreads();
      for_each_row([&](unsigned row, Leaders& own) {
#pragma unroll 1
        for (unsigned column = lane; column < kTopPanel; column += kWarpSize) {
          own.offer(column < columns ? Leaders::candidate(scores(row, column), left + column)
                                     : Leaders::kNobody,
                    with.kept);
        }
      });
      __syncthreads();
    }
    for_each_row([&](unsigned row, const Leaders& own) {
      if (lane < with.kept)
        with.leaders[((top + row) * with.splits + split) * with.kept + lane] = own.own();
    });
  });
}

PLAIT_KERNEL(merge_leaders, TopArguments, kThreads) {
  const unsigned lane = threadIdx.x % kWarpSize;
  const int64_t count = with.splits * with.kept;
  for_each_index(with.rows * kWarpSize, [&](int64_t thread) {
    const int64_t row = thread / kWarpSize;
    Leaders leaders;
#pragma unroll 1
    for (int64_t first = 0; first < count; first += kWarpSize) {
      leaders.offer(
          first + lane < count ? with.leaders[row * count + first + lane] : Leaders::kNobody,
          with.kept);
    }
    if (lane >= with.kept) return;
    const int64_t place = row * with.kept + lane;
    if (with.bytes_of_column == sizeof(int32_t)) {
      write<int32_t>(with.out_columns, place, leaders.column());
    } else {
      write<int64_t>(with.out_columns, place, leaders.column());
    }
    write(with.out_scores, place, leaders.score());
  });
}

}  // namespace plait::cuda
