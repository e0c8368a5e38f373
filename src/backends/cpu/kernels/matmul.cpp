// Runs a matrix product of any size and strides: shares it out, blocks it for the caches, and packs
// what the micro-kernel cannot read well where it lies.
#include <algorithm>
#include <optional>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/product_blocks.h"
#include "core/allocator.h"
#include "core/dispatch.h"
#include "core/interrupt.h"
#include "core/loop_nest.h"
#include "core/machine.h"
#include "core/scalar_ops.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

/// Rows of `a` that meet each panel in turn, while they are in cache.
constexpr int64_t kHeight = 6 * kMatmulRowStep;

/// Partial sums wait in the result, unless that may be the addend, which is read last.
int64_t partial_bytes(Matrix a, int64_t n, Epilogue epilogue, int64_t element_bytes) {
  return epilogue.addend && a.columns > kProductDepth
             ? round_up(a.rows * n * element_bytes, kAlignment)
             : 0;
}

/// One matrix times another, on one thread.
template <class T>
class BlockedProduct {
 public:
  /// If `is_packed`, only the sizes of `b` count.
  BlockedProduct(Matrix a, Matrix b, bool is_packed, Epilogue epilogue, BlockChain chain)
      : loops_(active_loops().product<T>()),
        a_(a),
        b_(b),
        is_packed_(is_packed),
        chain_(std::move(chain)) {
    const int64_t depth = std::clamp<int64_t>(b.rows, 1, kProductDepth);
    const int64_t width = loops_.panel_width;
    // Rows far apart fall in the same cache sets, and each on a page of its own.
    const auto is_beyond = [&](int64_t stride, int64_t bytes) {
      return std::abs(stride) * kBytes > bytes;
    };
    const bool packs_b = b.column_stride != 1 || b.columns % loops_.lanes != 0 ||
                         (is_beyond(b.row_stride, 256) && a.rows > 2 * kBlockRows);
    const bool packs_a = a.row_stride == 1 && a.rows > 1 && b.columns > width &&
                         is_beyond(a.column_stride, b.columns >= 16 * width ? 1024 : 2048);
    block_width_ = std::max(width, cache_bytes() / 3 / (depth * kBytes) / width * width);
    // A short sum into a wide addend, as in a weight's update, waits on memory. That gives long
    // runs faster than it gives a little of many rows.
    if (epilogue.addend && b.rows <= kProductDepth / 2 && b.columns >= kWideAddend) {
      height_ = 2 * int64_t{kBlockRows};
    }
    keeps_panels_ = a.rows > height_ || b.column_stride != 1;
    if (packs_b && !is_packed) {
      b_buffer_ =
          depth * (keeps_panels_ ? std::min(block_width_, round_up(b.columns, width)) : width);
    }
    a_buffer_ = packs_a ? depth * kHeight : 0;
    fetches_a_ = a.rows * a.columns * kBytes > cache_bytes() / 2;
    fetches_b_ = !is_packed && b.rows * b.columns * kBytes > cache_bytes() / 2;
  }

  /// For workers that all read the whole of `a`, most of which is then in another's cache.
  void always_fetch_a() { fetches_a_ = true; }

  int64_t scratch_bytes() const { return round_up((a_buffer_ + b_buffer_) * kBytes, kAlignment); }

  /// `partials` is laid out as the result is. If `b` is packed, `columns` may begin within a panel.
  void run(const ProductArgs<T>& whole, Operands chain_operands, Range rows, Range columns,
           T* partials, T* scratch, StopCheck& stop) const {
    // Each block runs once the next is known, so that it can fetch for that.
    std::optional<Block> waiting;
    const auto run_waiting = [&](const Block* next) {
      if (!waiting) return;
      run_block(whole, *waiting, next, partials, scratch);
      if (waiting->depth.end == b_.rows)
        chain_.run(chain_operands, waiting->rows, waiting->columns);
    };
    const auto add_columns = [&](Range some_columns) {
      for_each_block({0, b_.rows}, kProductDepth, 1, [&](Range depth) {
        for_each_block(rows, height_, kBlockRows, [&](Range some_rows) {
          const Block next{some_rows, some_columns, depth, some_rows.begin == rows.begin};
          run_waiting(&next);
          waiting = next;
          stop.after(some_rows.size() * some_columns.size() * depth.size() / loops_.panel_width +
                     1);
        });
      });
    };
    const int64_t edge = std::min(round_up(columns.begin, loops_.panel_width), columns.end);
    if (edge > columns.begin) add_columns({columns.begin, edge});
    if (edge < columns.end)
      for_each_block({edge, columns.end}, block_width_, loops_.panel_width, add_columns);
    run_waiting(nullptr);
  }

 private:
  static constexpr int64_t kBytes = sizeof(T);

  struct Block {
    Range rows;
    Range columns;
    Range depth;
    /// Whether it is the first to meet its part of `b`.
    bool is_first = false;
  };

  int64_t offset_in_b(const Block& block) const {
    const int64_t column = block.columns.begin;
    if (!is_packed_) return block.depth.begin * b_.row_stride + column * b_.column_stride;
    const int64_t within = column % loops_.panel_width;
    return block.depth.begin * loops_.panel_width + (column - within) * b_.rows + within;
  }

  void run_block(const ProductArgs<T>& whole, const Block& block, const Block* next, T* partials,
                 T* scratch) const {
    const auto& [rows, columns, depth, is_first] = block;
    const int64_t width = loops_.panel_width;
    T* partial = partials + rows.begin * whole.c_row + columns.begin;
    ProductArgs<T> args = block_of(whole, rows, columns, depth, {partial, whole.c_row});
    args.b += offset_in_b(block);
    if (is_packed_ && (is_first || (next != nullptr && next->is_first))) {
      args.next_panel = next != nullptr ? whole.b + offset_in_b(*next) : args.b;
    }
    args.b_row = is_packed_ ? width : b_.row_stride;
    args.b_panel = is_packed_ ? width * b_.rows : width;
    if (b_buffer_ > 0 && is_first && b_.column_stride == 1) {
      args.packed = scratch;
      args.packed_panel = keeps_panels_ ? width * args.k : 0;
    } else if (b_buffer_ > 0) {
      if (is_first) loops_.pack(args.b, b_.row_stride, b_.column_stride, args.k, args.n, scratch);
      args.b = scratch;
      args.b_row = width;
      args.b_panel = width * args.k;
    }
    if (a_buffer_ > 0) {
      T* together = scratch + b_buffer_;
      copy_({args.k, args.m}, {together, kHeight}, {args.a, args.a_column});
      args.a = together;
      args.a_column = kHeight;
    }
    Fetcher ahead;
    if (next != nullptr && (fetches_a_ || fetches_b_)) {
      if (fetches_a_ && (next->rows.begin != rows.begin || next->depth.begin != depth.begin)) {
        fetch_block(ahead, whole.a, a_, next->rows, next->depth);
      }
      if (fetches_b_ && next->is_first) fetch_block(ahead, whole.b, b_, next->depth, next->columns);
      ahead.spread_over(args.m / kBlockRows * divide_up(args.n, width));
      args.ahead = &ahead;
    }
    loops_.multiply(args);
  }

  const ProductLoops<T>& loops_;
  decltype(WindowLoops<T>::copy) copy_ = active_loops().window<T>().copy;
  Matrix a_;
  Matrix b_;
  bool is_packed_;
  BlockChain chain_;
  int64_t height_ = kHeight;
  int64_t block_width_ = 0;
  /// Whether packed panels are needed again after the block that packs them.
  bool keeps_panels_ = false;
  bool fetches_a_ = false;
  bool fetches_b_ = false;
  int64_t a_buffer_ = 0;
  int64_t b_buffer_ = 0;
};

template <class T>
Kernel blocked_kernel(Matrix a, Matrix b, const LoopNest& batch, Epilogue epilogue, int workers,
                      bool is_packed = false, const BlockChain& chain = {}) {
  BlockedProduct<T> product(a, b, is_packed, epilogue, chain);
  const int64_t panel = active_loops().product<T>().panel_width;
  // Half panels are a little slower, but even out the shares.
  const int64_t width = is_packed ? panel / 2 : panel;
  const double nanoseconds =
      static_cast<double>(batch.count()) * matmul_nanoseconds(a.rows, b.rows, b.columns);
  const int parts = parts_for(nanoseconds, workers);
  const bool by_batch = batch.count() >= parts;
  // Each part packs only its own columns, so splitting them repeats no work.
  const bool by_columns = !by_batch && b.columns >= parts * width &&
                          shares_columns(is_packed ? a.rows : a.rows / 2, b.columns);
  if (by_columns) product.always_fetch_a();
  const int64_t spare_bytes = partial_bytes(a, b.columns, epilogue, sizeof(T));
  const int64_t spare_offset = parts * product.scratch_bytes();
  const auto run = [=](Operands operands, std::byte* scratch) {
    const ProductArgs<T> first = whole_product<T>(operands, epilogue, a, b.columns);
    run_parts(parts, [&](int part) {
      Range iterations{0, batch.count()};
      Range rows{0, a.rows};
      Range columns{0, b.columns};
      if (parts > 1) {
        Range& split = by_batch ? iterations : by_columns ? columns : rows;
        split = share(split.size(), part, parts, by_batch ? 1 : by_columns ? width : kBlockRows);
      }
      auto* own = reinterpret_cast<T*>(scratch + part * product.scratch_bytes());
      const LoopNest::Pointers start = {operands[0], operands[1],
                                        reinterpret_cast<std::byte*>(first.c)};
      StopCheck stop;
      batch.for_each(start, iterations, [&](const LoopNest::Pointers& at) {
        const ProductArgs<T> args = moved_to(first, at);
        T* partials = spare_bytes == 0 ? args.c
                                       : reinterpret_cast<T*>(scratch + spare_offset +
                                                              (by_batch ? part * spare_bytes : 0));
        product.run(args, operands + epilogue.formula_position(), rows, columns, partials, own,
                    stop);
      });
    });
  };
  return {run, spare_offset + (by_batch ? parts : 1) * spare_bytes};
}

/// For a packed `b`. Each part is one call of the micro-kernel.
template <class T>
Kernel unblocked_kernel(Matrix a, int64_t n, Epilogue epilogue, int most_parts,
                        const BlockChain& chain) {
  const ProductLoops<T>& loops = active_loops().product<T>();
  const auto parts = static_cast<int>(std::clamp<int64_t>(n / loops.panel_width, 1, most_parts));
  return {[=, &loops](Operands operands, std::byte*) {
    ProductArgs<T> whole = whole_product<T>(operands, epilogue, a, n);
    whole.b_row = loops.panel_width;
    whole.b_panel = loops.panel_width * a.columns;
    whole.next_panel = whole.b;
    Operands rest = operands + epilogue.formula_position();
    if (parts == 1) {
      loops.multiply(whole);
      return chain.run(rest, {0, a.rows}, {0, n});
    }
    // By value, since each pointer that a worker follows into this thread's stack costs it a wait.
    run_parts(parts, [whole, parts, rest, &loops, &chain](int part) {
      const Range columns = share(whole.n, part, parts, loops.panel_width);
      ProductArgs<T> own = block_of(whole, {0, whole.m}, columns, {0, whole.k}, {});
      own.b += columns.begin * whole.k;
      loops.multiply(own);
      chain.run(rest, {0, whole.m}, columns);
    });
  }};
}

/// A narrow result would leave most lanes idle. Where the columns of `a` are adjacent in memory,
/// the transposed product fills them.
template <class T>
Kernel prepare_transposed(Matrix a, Matrix b, bool accumulate, int workers) {
  const Kernel product = blocked_kernel<T>(b.transposed(), a.transposed(), {}, {}, workers);
  const int64_t m = a.rows;
  const int64_t n = b.columns;
  const auto run = [=](Operands operands, std::byte* scratch) {
    std::byte* buffer = scratch + product.scratch_bytes;
    product.run(std::array{operands[1], operands[0], buffer}.data(), scratch);
    const auto* from = reinterpret_cast<const T*>(buffer);
    auto* to = reinterpret_cast<T*>(operands[2]);
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < m; ++i)
        to[i * n + j] = from[j * m + i] + (accumulate ? to[i * n + j] : 0);
    }
  };
  return {run, product.scratch_bytes + m * n * static_cast<int64_t>(sizeof(T))};
}

template <class T>
Kernel prepare_integral(Matrix a, Matrix b, const LoopNest& batch, bool accumulate) {
  const auto multiply = [=](const LoopNest::Pointers& at, StopCheck& stop) {
    const auto* left = reinterpret_cast<const T*>(at[0]);
    const auto* right = reinterpret_cast<const T*>(at[1]);
    for (int64_t i = 0; i < a.rows; ++i) {
      T* out = reinterpret_cast<T*>(at[2]) + i * b.columns;
      stop.after(b.rows * b.columns);
      if (!accumulate) std::fill_n(out, b.columns, T{0});
      for (int64_t k = 0; k < b.rows; ++k) {
        const T factor = left[i * a.row_stride + k * a.column_stride];
        for (int64_t j = 0; j < b.columns; ++j) {
          const T term =
              apply<Opcode::Multiply>(factor, right[k * b.row_stride + j * b.column_stride]);
          out[j] = apply<Opcode::Add>(out[j], term);
        }
      }
    }
  };
  return {[=](Operands operands, std::byte*) {
    StopCheck stop;
    batch.for_each({operands[0], operands[1], operands[2]}, {0, batch.count()},
                   [&](const LoopNest::Pointers& at) { multiply(at, stop); });
  }};
}

template <class Visit>
auto dispatch_real(DType dtype, const Visit& visit) {
  return dtype == DType::Float32 ? visit.template operator()<float>()
                                 : visit.template operator()<double>();
}

}  // namespace

LoopNest batch_nest(const Layout& a, const Layout& b) {
  LoopNest nest;
  if (a.rank() == 2) return nest;
  Ints sizes = a.sizes;
  sizes.back() = b.sizes.back();
  const Layout out = Layout::contiguous(a.dtype, sizes);
  for (int axis = 0; axis + 2 < a.rank(); ++axis) {
    nest.add({sizes[axis], {byte_stride(a, axis), byte_stride(b, axis), byte_stride(out, axis)}});
  }
  return nest;
}

Kernel prepare_blocked(Matrix a, Matrix b, bool is_packed, DType dtype, Epilogue epilogue,
                       int workers, const BlockChain& chain) {
  return dispatch_real(dtype, [&]<class T>() {
    return blocked_kernel<T>(a, b, {}, epilogue, workers, is_packed, chain);
  });
}

Kernel prepare_matmul(const Layout& a, const Layout& b, Epilogue epilogue, int workers) {
  const Matrix left = Matrix::last_axes(a);
  const Matrix right = Matrix::last_axes(b);
  const LoopNest batch = batch_nest(a, b);
  return dispatch_arithmetic(a.dtype, [&]<class T>() {
    if constexpr (std::is_floating_point_v<T>) {
      if (batch.depth() == 0 && is_streamed_transposed(left, right, a.dtype, epilogue)) {
        return prepare_streamed_transposed(left, right, epilogue, workers);
      }
      if (batch.depth() == 0 && is_streamed(left, right, a.dtype)) {
        return prepare_streamed(left, right, a.dtype, epilogue, workers);
      }
      const bool plain =
          batch.depth() == 0 && epilogue.input_count() == 2 && !epilogue.relu && !epilogue.rounds();
      const int64_t lanes = active_loops().product<T>().lanes;
      // A short sum would not repay turning the result round.
      if (plain && right.columns < lanes && left.rows >= lanes && left.row_stride == 1 &&
          left.columns >= lanes) {
        return prepare_transposed<T>(left, right, epilogue.accumulate, workers);
      }
      return blocked_kernel<T>(left, right, batch, epilogue, workers);
    } else {
      return prepare_integral<T>(left, right, batch, epilogue.accumulate);
    }
  });
}

int64_t panel_width(DType dtype) {
  return dispatch_real(dtype, []<class T>() { return active_loops().product<T>().panel_width; });
}

Kernel prepare_pack(const Layout& b, int workers) {
  // Both the weights and their last copy tend to be in another core's cache.
  constexpr double kNanosecondsPerElement = 0.5;
  const int parts = parts_for(static_cast<double>(b.count()) * kNanosecondsPerElement, workers);
  return dispatch_real(b.dtype, [parts, from = Matrix::last_axes(b)]<class T>() {
    return Kernel{[=, loops = active_loops().product<T>()](Operands operands, std::byte*) {
      run_parts(parts, [&](int part) {
        const Range columns = share(from.columns, part, parts, loops.panel_width);
        if (columns.size() == 0) return;
        loops.pack(reinterpret_cast<const T*>(operands[0]) + columns.begin * from.column_stride,
                   from.row_stride, from.column_stride, from.rows, columns.size(),
                   reinterpret_cast<T*>(operands[1]) + columns.begin * from.rows);
      });
    }};
  });
}

Kernel prepare_packed_matmul(const Layout& a, int64_t n, Epilogue epilogue, int workers,
                             const BlockChain& chain) {
  const Matrix left = Matrix::last_axes(a);
  return dispatch_real(a.dtype, [=]<class T>() {
    const int64_t k = left.columns;
    const int parts = parts_for(matmul_nanoseconds(left.rows, k, n), workers);
    const bool is_small = parts == 1 && left.rows <= kHeight && k <= kProductDepth &&
                          k * n * int64_t{sizeof(T)} <= cache_bytes() / 3;
    // One block of rows reads each weight once, so the caches need no blocking.
    const bool has_few_rows = left.rows <= kBlockRows && k <= 4 * kProductDepth;
    if (left.column_stride == 1 && (is_small || has_few_rows)) {
      return unblocked_kernel<T>(left, n, epilogue, parts, chain);
    }
    return blocked_kernel<T>(left, {k, n, n, 1}, {}, epilogue, workers, true, chain);
  });
}

int64_t spin_multiply_adds(int64_t iterations) { return active_loops().spin(iterations); }

double matmul_nanoseconds(int64_t m, int64_t k, int64_t n) {
  // A core does some 50 multiply-adds a nanosecond, but streams only about 4 elements.
  return static_cast<double>(k) * static_cast<double>(round_up(n, 16)) *
         (static_cast<double>(m) / 50 + 0.25);
}

}  // namespace plait::cpu
