// Matrix products and convolutions. The source defines `T`, `kAxes`, `kUsesTf32`, `RightElement`,
// and `Left`, which is a reader of factors.cuh.
//
// Each of a block's four warps has a quarter of the tile. Its lanes hold their sums where tensor
// cores want them, also when they multiply by themselves, so all else is written once.
#include "backends/cuda/device/factors.cuh"

namespace plait::cuda {

/// The padding spreads a fragment's reads over all 32 banks.
template <class Value, bool kOfHalves = kIsHalf<Value>>
struct SlabOf {
  void put(int depth, int line, Value value) {
    if constexpr (kHasTensorCores) value = round_to_tf32(value);
    at[depth][line] = value;
  }

  Value at[kSlab][kTile + 8];
};

template <class Half>
struct SlabOf<Half, true> {
  void put(int depth, int line, Half value) {
    reinterpret_cast<uint16_t*>(pairs[line])[depth] = value.bits;
  }

  uint32_t pairs[kTile][kSlab / 2 + 4];
};

using Slab = SlabOf<Operand>;
constexpr int kQuarter = kTile / 2;
constexpr int kLinesOfThread = kTile * kSlab / kProductThreads;

/// A thread's part in moving one side's slabs to shared memory: one depth, in every eighth line.
template <class Reader>
class SlabLoader {
 public:
  SlabLoader(const ProductArguments& with, const Factor& factor, int64_t matrix, int64_t first,
             int64_t lines)
      : reader_{with, factor, factor.data + offset_of(factor.batch, matrix)} {
    // Either way, eight neighbours read one sector of memory.
    const int inner = threadIdx.x % 8;
    const int outer = threadIdx.x / 8;
    depth_ = factor.is_depth_inner ? inner + outer / 8 * 8 : outer;
    first_line_ = factor.is_depth_inner ? outer % 8 : inner;
    lines_left_ = static_cast<int>(least(lines - first, kTile)) - first_line_;
#pragma unroll
    for (int i = 0; i < kLinesOfThread; ++i) {
      if (8 * i < lines_left_) lines_[i] = reader_.line(first + first_line_ + 8 * i);
    }
  }

  /// What lies beyond the matrix is 0.
  void fetch(int64_t start, int64_t end) {
#pragma unroll
    for (Operand& value : fetched_) value = {};
    if (start + depth_ >= end) return;
    const auto depth = reader_.depth(start + depth_);
#pragma unroll
    for (int i = 0; i < kLinesOfThread; ++i) {
      if (8 * i < lines_left_) fetched_[i] = reader_.at(lines_[i], depth);
    }
  }

  void store(Slab& slab) const {
#pragma unroll
    for (int i = 0; i < kLinesOfThread; ++i) slab.put(depth_, first_line_ + 8 * i, fetched_[i]);
  }

 private:
  Reader reader_;
  int depth_;
  int first_line_;
  int lines_left_;
  decltype(reader_.line(0)) lines_[kLinesOfThread] = {};
  Operand fetched_[kLinesOfThread];
};

/// A lane's sums: in every eighth row, pairs of columns that are eight apart.
template <class Value>
class Sums {
 public:
  /// Whether the warp has any of a tile of which so much lies in the product.
  bool is_needed(int64_t rows, int64_t columns) const { return top_ < rows && left_ < columns; }

  template <class Element>
  void add(const SlabOf<Element>& a, const SlabOf<Element>& b) {
    if constexpr (kIsHalf<Element>) {
      for_each_fragment([&](int row, int column, Value* upper, Value* lower) {
        const auto* top = &a.pairs[row][pair_];
        const auto* bottom = &a.pairs[row + 8][pair_];
        const auto* right = &b.pairs[column][pair_];
        add_half_product<Element>({top[0], bottom[0], top[4], bottom[4]}, {right[0], right[4]},
                                  upper, lower);
      });
    } else if constexpr (kHasTensorCores) {
#pragma unroll
      for (int first = 0; first < kSlab; first += 8) {
        const int k = first + pair_;
        for_each_fragment([&](int row, int column, Value* upper, Value* lower) {
          add_tf32_product({a.at[k][row], a.at[k][row + 8], a.at[k + 4][row], a.at[k + 4][row + 8]},
                           {b.at[k][column], b.at[k + 4][column]}, upper, lower);
        });
      }
    } else {
#pragma unroll 4
      for (int k = 0; k < kSlab; ++k) {
        for_each([&](int row, int column, Value& sum) {
          sum = multiply_add(a.at[k][row], b.at[k][column], sum);
        });
      }
    }
  }

  template <class Visit>
  void for_each(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        visit(top_ + group_ + 8 * i, left_ + 2 * pair_ + j / 2 * 8 + j % 2, sums_[i][j]);
      }
    }
  }

 private:
  static Value multiply_add(Value a, Value b, Value sum) {
    if constexpr (std::is_floating_point_v<Value>) {
      return fma(a, b, sum);
    } else {
      return apply<Opcode::Add>(apply<Opcode::Multiply>(a, b), sum);
    }
  }

  /// Gives `visit` the first row and the column that this lane reads for each, and its sums.
  template <class Visit>
  void for_each_fragment(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
#pragma unroll
      for (int j = 0; j < 8; j += 2)
        visit(top_ + group_ + 8 * i, left_ + group_ + 4 * j, &sums_[i][j], &sums_[i + 1][j]);
    }
  }

  int top_ = threadIdx.x / 64 * kQuarter;
  int left_ = threadIdx.x / 32 % 2 * kQuarter;
  int group_ = threadIdx.x % 32 / 4;
  int pair_ = threadIdx.x % 4;
  Value sums_[4][8] = {};
};

/// Only floats have an epilogue.
template <class Value>
void finish(const ProductArguments& with, int64_t element, int64_t column, Value sum) {
  if constexpr (std::is_floating_point_v<Value>) {
    const EpilogueArguments& epilogue = with.epilogue;
    if (epilogue.scale != nullptr) sum *= read<T>(epilogue.scale);
    if (epilogue.bias != nullptr) sum += read<T>(epilogue.bias, column);
    if (epilogue.addend != nullptr)
      sum = read<T>(epilogue.addend, element) + (epilogue.subtracts ? -sum : sum);
    if (epilogue.relu) sum = apply<Opcode::Relu>(sum);
    if (epilogue.gate != nullptr) sum = apply<Opcode::Gate>(read<T>(epilogue.gate, element), sum);
  }
  write(with.out, element, sum);
}

PLAIT_KERNEL(product, ProductArguments, kProductThreads) {
  __shared__ Slab a;
  __shared__ Slab b;
  const int64_t across = divide_up(with.columns, kTile);
  const int64_t down = divide_up(with.rows, kTile);
  for_each_block(with.splits * with.batch * down * across, [&](int64_t split) {
    const int64_t first_column = peel(split, across) * kTile;
    const int64_t first_row = peel(split, down) * kTile;
    const int64_t matrix = peel(split, with.batch);
    const int rows = least(with.rows - first_row, kTile);
    const int columns = least(with.columns - first_column, kTile);
    const int64_t start = split * with.split_depth;
    const int64_t end = least(start + with.split_depth, with.depth);

    SlabLoader<Left> left(with, with.left, matrix, first_row, with.rows);
    SlabLoader<MatrixOf<RightElement>> right(with, with.right, matrix, first_column, with.columns);
    Sums<T> sums;
    // Each slab is on its way from memory while the one before it is multiplied.
#pragma unroll 1
    for (int64_t k = start;; k += kSlab) {
      left.fetch(k, end);
      right.fetch(k, end);
      if (k > start && sums.is_needed(rows, columns)) sums.add(a, b);
      __syncthreads();
      if (k >= end) break;
      left.store(a);
      right.store(b);
      __syncthreads();
    }

    const int64_t corner =
        ((split * with.batch + matrix) * with.rows + first_row) * with.columns + first_column;
    sums.for_each([&](int row, int column, T sum) {
      if (row >= rows || column >= columns) return;
      const int64_t element = corner + row * with.columns + column;
      if (with.splits > 1) return write(with.partials, element, sum);
      finish(with, element, first_column + column, sum);
    });
  });
}

PLAIT_KERNEL(add_partials, ProductArguments, kThreads) {
  const int64_t count = with.batch * with.rows * with.columns;
  for_each_index(count, [&](int64_t element) {
    T sum = 0;
    for (int64_t split = 0; split < with.splits; ++split) {
      sum = apply<Opcode::Add>(sum, read<T>(with.partials, split * count + element));
    }
    finish(with, element, element % with.columns, sum);
  });
}

}  // namespace plait::cuda
