// Attention and its gradients, a square of scores at a time, so that the whole matrix never exists.
// The source defines `T`, `kUsesTf32`, `kSide`, the widths `kKeyWidth` and `kValueWidth`, and the
// `TileSums` for each of those three: `ScoreSums`, `KeySums` and `ValueSums`.
#include "backends/cuda/device/tile.cuh"

namespace plait::cuda {

/// `kSide` rows of shared memory.
template <int kWidth>
struct Tile {
  static constexpr int kPitch = pitch_of_operand(kWidth);

  explicit Tile(float*& unused) : data(unused) { unused += kSide * kPitch; }

  float& operator()(unsigned row, unsigned column) const {
    return data[swizzled(row, column, kPitch)];
  }
  auto turned() const {
    return [*this](unsigned row, unsigned column) { return (*this)(column, row); };
  }

  float* data;
};

/// Up to `kSide` neighbouring positions of one head.
struct Span {
  int64_t batch;
  int64_t head;
  int64_t first;
  unsigned count;

  /// That with this number, among all of arrays that are `length` long.
  static Span numbered(int64_t number, int64_t length, int64_t heads) {
    const int64_t first = peel(number, divide_up(length, kSide)) * kSide;
    const int64_t head = peel(number, heads);
    return from(number, head, first, length);
  }
  static Span from(int64_t batch, int64_t head, int64_t first, int64_t length) {
    return {batch, head, first, static_cast<unsigned>(least(length - first, kSide))};
  }

  /// Its row's number in a contiguous (batch, length, heads) array.
  int64_t place(unsigned row, int64_t length, int64_t heads) const {
    return (batch * length + first + row) * heads + head;
  }
};

inline const std::byte* address_in(const Strided& array, int64_t a, int64_t b, int64_t c,
                                   int64_t d) {
  return array.data + a * array.strides[0] + b * array.strides[1] + c * array.strides[2] +
         d * array.strides[3];
}

template <int kWidth>
void load(const Tile<kWidth>& tile, const Strided& array, const Span& span, float factor = 1) {
  for_each_in_tile<4>(span.count * kWidth, [&](unsigned i) {
    const T value =
        read<T>(address_in(array, span.batch, span.first + i / kWidth, span.head, i % kWidth));
    tile(i / kWidth, i % kWidth) = convert<float>(value) * factor;
  });
}

/// A softmax that is given its row in pieces. `kLanes` neighbours share a row, and agree on it.
class RunningSoftmax {
 public:
  static constexpr unsigned kLanes = kThreads / kSide;
  static unsigned row() { return threadIdx.x / kLanes; }

  /// Replaces this row's scores by their exponentials, and gives the factor that brings the
  /// earlier ones to the same scale.
  float add(const Tile<kSide>& scores, unsigned rows, unsigned columns) {
    float most = most_;
    for_each(rows, columns,
             [&](unsigned j) { most = apply<Opcode::Maximum>(most, scores(row(), j)); });
    most = across_lanes<Opcode::Maximum>(most);
    // While all are minus infinity, each exponential is 0.
    const float shift = most == -std::numeric_limits<float>::infinity() ? 0 : most;
    const float factor = std::exp(most_ - shift);
    most_ = most;
    total_ = total_ * factor + sum(rows, columns, [&](unsigned j) {
               return scores(row(), j) = std::exp(scores(row(), j) - shift);
             });
    return factor;
  }

  template <class Term>
  static float sum(unsigned rows, unsigned columns, const Term& term) {
    float total = 0;
    for_each(rows, columns, [&](unsigned j) { total += term(j); });
    return across_lanes<Opcode::Add>(total);
  }

  float most() const { return most_; }
  float total() const { return total_; }

 private:
  template <class Visit>
  static void for_each(unsigned rows, unsigned columns, const Visit& visit) {
    if (row() >= rows) return;
#pragma unroll 2
    for (unsigned j = threadIdx.x % kLanes; j < columns; j += kLanes) visit(j);
  }

  template <Opcode op>
  static float across_lanes(float value) {
#pragma unroll
    for (int half = kLanes / 2; half > 0; half /= 2)
      value = apply<op>(value, __shfl_xor_sync(~0U, value, half));
    return value;
  }

  float most_ = -std::numeric_limits<float>::infinity();
  float total_ = 0;
};

/// A block's tiles, and the steps that all three kernels take with them. Those that only gradients
/// use come last, so the first kernel has no memory for them.
struct Block {
  Block(const AttentionArguments& with, std::byte* shared)
      : with(with),
        unused(reinterpret_cast<float*>(shared) + kSide * kStatistics),
        by_row(reinterpret_cast<float*>(shared)) {}

  float scale() const { return read<float>(with.scale); }

  void load_keys(const Span& span) const {
    load(key, with.key, span);
    load(value, with.value, span);
  }

  /// Calls `visit(keys)` for each span of the keys that the queries meet, once it is loaded.
  template <class Visit>
  void for_each_keys(const Span& queries, const Visit& visit) const {
#pragma unroll 1
    for (int64_t first = 0; first < with.keys; first += kSide) {
      const Span keys = Span::from(queries.batch, queries.head / with.group, first, with.keys);
      load_keys(keys);
      __syncthreads();
      visit(keys);
      __syncthreads();
    }
  }

  /// Calls `visit(row, column, score, is_seen)`.
  template <class Visit>
  void for_each_score(const Span& queries, const Span& keys, const Visit& visit) const {
    ScoreSums sums;
    sums.add(queries.count, kKeyWidth, keys.count, query, key.turned());
    sums.for_each(queries.count, keys.count, [&](unsigned row, unsigned column, float score) {
      const int64_t from = queries.first + row;
      const int64_t to = keys.first + column;
      const auto in = [&](const Strided& array) {
        return address_in(array, queries.batch, queries.head, from, to);
      };
      if (with.bias.data != nullptr) score += read<float>(in(with.bias));
      const bool is_seen = (with.is_causal == 0 || from >= to) &&
                           (with.mask.data == nullptr || read<bool>(in(with.mask)));
      visit(row, column, is_seen ? score : std::bit_cast<float>(with.unseen_score), is_seen);
    });
  }

  void make_scores(const Span& queries, const Span& keys) const {
    for_each_score(queries, keys, [&](unsigned row, unsigned column, float score, bool) {
      weights(row, column) = score;
    });
  }

  /// Gives `slopes` the gradient of the weights.
  void make_slopes(const Span& queries, const Span& keys) const {
    ScoreSums sums;
    sums.add(queries.count, kValueWidth, keys.count, gradient, value.turned());
    sums.for_each(queries.count, keys.count,
                  [&](unsigned row, unsigned column, float slope) { slopes(row, column) = slope; });
  }

  /// Gives `weights` the softmax, and `slopes` the gradient of the scores. `by_row` has each row's
  /// greatest score, the reciprocal of its total, and the mean slope of its weights.
  void make_weights_and_slopes(const Span& queries, const Span& keys) const {
    make_slopes(queries, keys);
    for_each_score(queries, keys, [&](unsigned row, unsigned column, float score, bool is_seen) {
      const float* own = by_row + row * kStatistics;
      const float weight = weights(row, column) = std::exp(score - own[0]) * own[1];
      slopes(row, column) = is_seen ? weight * (slopes(row, column) - own[2]) : 0;
    });
    __syncthreads();
  }

  /// Writes the rows of a (batch, length, heads, width) result.
  template <int kWidth, class Sums, class Factor>
  static void store(std::byte* out, const Sums& sums, const Span& span, int64_t length,
                    int64_t heads, const Factor& factor) {
    sums.for_each(span.count, kWidth, [&](unsigned row, unsigned column, float sum) {
      write(out, span.place(row, length, heads) * kWidth + column, convert<T>(sum * factor(row)));
    });
  }

  const AttentionArguments& with;
  float* unused;
  float* by_row;
  Tile<kKeyWidth> query{unused};
  Tile<kKeyWidth> key{unused};
  Tile<kValueWidth> value{unused};
  Tile<kSide> weights{unused};
  Tile<kValueWidth> gradient{unused};
  Tile<kSide> slopes{unused};
};

extern __shared__ __align__(16) std::byte shared[];

PLAIT_KERNEL(attend, AttentionArguments, kThreads) {
  const Block block(with, shared);
  for_each_block(with.batch * with.heads * divide_up(with.queries, kSide), [&](int64_t number) {
    const Span queries = Span::numbered(number, with.queries, with.heads);
    const auto share = [&](float factor) {
      if (threadIdx.x % RunningSoftmax::kLanes == 0) block.by_row[RunningSoftmax::row()] = factor;
      __syncthreads();
      return [&](unsigned row) { return block.by_row[row]; };
    };
    load(block.query, with.query, queries, block.scale());
    RunningSoftmax softmax;
    ValueSums sums;
    block.for_each_keys(queries, [&](const Span& keys) {
      block.make_scores(queries, keys);
      __syncthreads();
      sums.scale_rows(queries.count, share(softmax.add(block.weights, queries.count, keys.count)));
      sums.add(queries.count, keys.count, kValueWidth, block.weights, block.value);
    });
    Block::store<kValueWidth>(with.outs[0], sums, queries, with.queries, with.heads,
                              share(with.keys > 0 ? 1 / softmax.total() : 0));
    __syncthreads();
  });
}

/// Also leaves each query's statistics for the next kernel.
PLAIT_KERNEL(query_gradient, AttentionArguments, kThreads) {
  const Block block(with, shared);
  for_each_block(with.batch * with.heads * divide_up(with.queries, kSide), [&](int64_t number) {
    const Span queries = Span::numbered(number, with.queries, with.heads);
    const unsigned row = RunningSoftmax::row();
    load(block.query, with.query, queries, block.scale());
    load(block.gradient, with.gradient, queries);
    RunningSoftmax softmax;
    float slope = 0;
    block.for_each_keys(queries, [&](const Span& keys) {
      block.make_slopes(queries, keys);
      block.make_scores(queries, keys);
      __syncthreads();
      slope *= softmax.add(block.weights, queries.count, keys.count);
      slope += RunningSoftmax::sum(queries.count, keys.count, [&](unsigned j) {
        return block.weights(row, j) * block.slopes(row, j);
      });
    });
    if (threadIdx.x % RunningSoftmax::kLanes == 0 && row < queries.count) {
      const float own[kStatistics] = {softmax.most(), 1 / softmax.total(), slope / softmax.total()};
#pragma unroll
      for (int i = 0; i < kStatistics; ++i) {
        block.by_row[row * kStatistics + i] = own[i];
        write(with.statistics, queries.place(row, with.queries, with.heads) * kStatistics + i,
              own[i]);
      }
    }
    KeySums sums;
    block.for_each_keys(queries, [&](const Span& keys) {
      block.make_weights_and_slopes(queries, keys);
      sums.add(queries.count, keys.count, kKeyWidth, block.slopes, block.key);
    });
    Block::store<kKeyWidth>(with.outs[0], sums, queries, with.queries, with.heads,
                            [&](unsigned) { return block.scale(); });
    __syncthreads();
  });
}

PLAIT_KERNEL(key_gradients, AttentionArguments, kThreads) {
  const Block block(with, shared);
  const int64_t heads = with.heads / with.group;
  const int64_t spans = divide_up(with.queries, kSide);
  for_each_block(with.batch * heads * divide_up(with.keys, kSide), [&](int64_t number) {
    const Span keys = Span::numbered(number, with.keys, heads);
    block.load_keys(keys);
    KeySums key_sums;
    ValueSums value_sums;
#pragma unroll 1
    for (int64_t i = 0; i < with.group * spans; ++i) {
      const Span queries = Span::from(keys.batch, keys.head * with.group + i / spans,
                                      i % spans * kSide, with.queries);
      load(block.query, with.query, queries, block.scale());
      load(block.gradient, with.gradient, queries);
      for_each_in_tile(queries.count * kStatistics, [&](unsigned j) {
        const int64_t place = queries.place(j / kStatistics, with.queries, with.heads);
        block.by_row[j] = read<float>(with.statistics, place * kStatistics + j % kStatistics);
      });
      __syncthreads();
      block.make_weights_and_slopes(queries, keys);
      key_sums.add(keys.count, queries.count, kKeyWidth, block.slopes.turned(), block.query);
      value_sums.add(keys.count, queries.count, kValueWidth, block.weights.turned(),
                     block.gradient);
      __syncthreads();
    }
    const auto one = [](unsigned) { return 1.0F; };
    Block::store<kKeyWidth>(with.outs[1], key_sums, keys, with.keys, heads, one);
    Block::store<kValueWidth>(with.outs[2], value_sums, keys, with.keys, heads, one);
    __syncthreads();
  });
}

}  // namespace plait::cuda
