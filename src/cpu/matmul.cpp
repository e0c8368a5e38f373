// Runs a matrix product of any size and strides: shares it out, blocks it for the caches, and packs
// what the micro-kernel cannot read well where it lies.
#include <algorithm>
#include <cstring>

#include "core/allocator.h"
#include "core/machine.h"
#include "core/thread_pool.h"
#include "cpu/kernels.h"
#include "cpu/loop_nest.h"
#include "cpu/product_blocks.h"
#include "cpu/scalar_ops.h"

namespace plait::cpu {
namespace {

/// The depth of a block: long enough to repay loading and storing the totals.
constexpr int64_t kDepth = 256;
/// Rows of `a` that meet each panel in turn, while they are in cache.
constexpr int64_t kHeight = 4 * kMatmulRowStep;
/// Rows of a transposed `a` that are brought together, and stay in the first cache for all panels.
constexpr int64_t kStrip = 12;

/// Partial sums wait in the result, unless that may be the addend, which is read last.
int64_t partial_bytes(Matrix a, int64_t n, Epilogue epilogue, int64_t element_bytes) {
  return epilogue.addend && a.columns > kDepth ? round_up(a.rows * n * element_bytes, kAlignment)
                                               : 0;
}

/// One matrix times another, on one thread.
template <class T>
class BlockedProduct {
 public:
  BlockedProduct(Matrix a, Matrix b) : loops_(active_table().product<T>()), a_(a), b_(b) {
    const int64_t depth = std::clamp<int64_t>(b.rows, 1, kDepth);
    const int64_t width = loops_.panel_width;
    block_width_ = std::max(width, cache_bytes() / 2 / (depth * kBytes) / width * width);
    // Rows far apart fall in the same cache sets, and each on a page of its own.
    // A panel of one cache line a row is slow to read at any stride but its own.
    const bool is_narrow = width * kBytes <= kAlignment;
    const auto scattered = [&](int64_t stride) {
      return std::abs(stride) * kBytes > (is_narrow && depth > 64 ? kAlignment : 1024);
    };
    const bool packs_b = b.column_stride != 1 || b.columns % loops_.lanes != 0 ||
                         (scattered(b.row_stride) && a.rows > 2 * kStrip);
    const bool packs_a = a.row_stride == 1 && scattered(a.column_stride) && b.columns > width;
    b_buffer_ = packs_b ? depth * std::min(block_width_, round_up(b.columns, width)) : 0;
    a_buffer_ = packs_a ? depth * kStrip : 0;
  }

  int64_t scratch_bytes() const { return round_up((a_buffer_ + b_buffer_) * kBytes, kAlignment); }

  /// `partials` is laid out as the result is.
  void run(const ProductArgs<T>& whole, Range rows, Range columns, T* partials, T* scratch) const {
    for_each_block(columns, block_width_, loops_.panel_width, [&](Range some_columns) {
      for_each_block({0, b_.rows}, kDepth, 1, [&](Range depth) {
        const T* b = whole.b + depth.begin * b_.row_stride + some_columns.begin * b_.column_stride;
        if (b_buffer_ > 0) {
          loops_.pack(b, b_.row_stride, b_.column_stride, depth.size(), some_columns.size(),
                      scratch);
        }
        for_each_block(rows, a_buffer_ > 0 ? kStrip : kHeight, 6, [&](Range some_rows) {
          T* partial = partials + some_rows.begin * whole.c_row + some_columns.begin;
          ProductArgs<T> args =
              block_of(whole, some_rows, some_columns, depth, {partial, whole.c_row});
          args.b = b_buffer_ > 0 ? scratch : b;
          args.b_row = b_buffer_ > 0 ? loops_.panel_width : b_.row_stride;
          args.b_panel = loops_.panel_width * (b_buffer_ > 0 ? depth.size() : 1);
          if (a_buffer_ > 0) bring_a_together(args, scratch + b_buffer_);
          loops_.multiply(args);
        });
      });
    });
  }

 private:
  static constexpr int64_t kBytes = sizeof(T);

  static void bring_a_together(ProductArgs<T>& args, T* buffer) {
    const T* from = args.a;
    const int64_t stride = args.a_column;
    T* const end = buffer + args.k * kStrip;
    if (args.m == kStrip) {
      for (T* to = buffer; to != end; to += kStrip, from += stride)
        std::memcpy(to, from, kStrip * kBytes);
    } else {
      for (T* to = buffer; to != end; to += kStrip, from += stride) std::copy_n(from, args.m, to);
    }
    args.a = buffer;
    args.a_column = kStrip;
  }

  const ProductLoops<T>& loops_;
  Matrix a_;
  Matrix b_;
  int64_t block_width_ = 0;
  int64_t a_buffer_ = 0;
  int64_t b_buffer_ = 0;
};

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

template <class T>
Kernel prepare_blocked(Matrix a, Matrix b, const LoopNest& batch, Epilogue epilogue, int workers) {
  const BlockedProduct<T> product(a, b);
  const int64_t width = active_table().product<T>().panel_width;
  const double nanoseconds =
      static_cast<double>(batch.count()) * matmul_nanoseconds(a.rows, b.rows, b.columns);
  const int parts = parts_for(nanoseconds, workers);
  const bool by_batch = batch.count() >= parts;
  // Each part packs only its own columns, so splitting them repeats no work.
  const bool by_columns = !by_batch && b.columns >= parts * width && b.columns * 2 >= a.rows;
  const int64_t spare_bytes = partial_bytes(a, b.columns, epilogue, sizeof(T));
  const int64_t spare_offset = parts * product.scratch_bytes();
  const auto run = [=](Operands operands, std::byte* scratch) {
    const ProductArgs<T> first = whole_product<T>(operands, epilogue, a, b.columns);
    run_parts(parts, [&](int part) {
      Range turns{0, batch.count()};
      Range rows{0, a.rows};
      Range columns{0, b.columns};
      if (parts > 1) {
        Range& split = by_batch ? turns : by_columns ? columns : rows;
        split = share(split.size(), part, parts, by_batch ? 1 : by_columns ? width : 6);
      }
      auto* own = reinterpret_cast<T*>(scratch + part * product.scratch_bytes());
      const LoopNest::Pointers start = {operands[0], operands[1],
                                        reinterpret_cast<std::byte*>(first.c)};
      batch.for_each(start, turns, [&](const LoopNest::Pointers& at) {
        ProductArgs<T> args = first;
        args.a = reinterpret_cast<const T*>(at[0]);
        args.b = reinterpret_cast<const T*>(at[1]);
        args.c = reinterpret_cast<T*>(at[2]);
        for (const T** moved : {&args.earlier, &args.addend, &args.gate}) {
          if (*moved != nullptr) *moved += args.c - first.c;
        }
        T* partials = spare_bytes == 0 ? args.c
                                       : reinterpret_cast<T*>(scratch + spare_offset +
                                                              (by_batch ? part * spare_bytes : 0));
        product.run(args, rows, columns, partials, own);
      });
    });
  };
  return {run, spare_offset + (by_batch ? parts : 1) * spare_bytes};
}

/// A narrow result would leave most lanes idle. Where the columns of `a` are adjacent in memory,
/// the transposed product fills them.
template <class T>
Kernel prepare_transposed(Matrix a, Matrix b, bool accumulate, int workers) {
  const Kernel product = prepare_blocked<T>(b.transposed(), a.transposed(), {}, {}, workers);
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
  const auto multiply = [=](const LoopNest::Pointers& at) {
    const auto* left = reinterpret_cast<const T*>(at[0]);
    const auto* right = reinterpret_cast<const T*>(at[1]);
    for (int64_t i = 0; i < a.rows; ++i) {
      T* out = reinterpret_cast<T*>(at[2]) + i * b.columns;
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
    batch.for_each({operands[0], operands[1], operands[2]}, {0, batch.count()}, multiply);
  }};
}

template <class Visit>
auto dispatch_real(DType dtype, const Visit& visit) {
  return dtype == DType::Float32 ? visit.template operator()<float>()
                                 : visit.template operator()<double>();
}

}  // namespace

Kernel prepare_matmul(const Layout& a, const Layout& b, Epilogue epilogue, int workers) {
  const Matrix left = Matrix::last_axes(a);
  const Matrix right = Matrix::last_axes(b);
  const LoopNest batch = batch_nest(a, b);
  return dispatch_arithmetic(a.dtype, [&]<class T>() {
    if constexpr (std::is_floating_point_v<T>) {
      if (batch.depth() == 0 && is_streamed(left, right, a.dtype)) {
        return prepare_streamed(left, right, a.dtype, epilogue, workers);
      }
      const bool plain = batch.depth() == 0 && epilogue.input_count() == 2 && !epilogue.relu;
      const int64_t lanes = active_table().product<T>().lanes;
      if (plain && right.columns < lanes && left.rows >= lanes && left.row_stride == 1) {
        return prepare_transposed<T>(left, right, epilogue.accumulate, workers);
      }
      return prepare_blocked<T>(left, right, batch, epilogue, workers);
    } else {
      return prepare_integral<T>(left, right, batch, epilogue.accumulate);
    }
  });
}

int64_t panel_width(DType dtype) {
  return dispatch_real(dtype, []<class T>() { return active_table().product<T>().panel_width; });
}

Kernel prepare_pack(const Layout& b, int workers) {
  constexpr double kNanosecondsPerElement = 0.15;
  const int parts = parts_for(static_cast<double>(b.count()) * kNanosecondsPerElement, workers);
  return dispatch_real(b.dtype, [parts, from = Matrix::last_axes(b)]<class T>() {
    return Kernel{[=, loops = active_table().product<T>()](Operands operands, std::byte*) {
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

Kernel prepare_packed_matmul(const Layout& a, int64_t n, Epilogue epilogue, int workers) {
  const Matrix left = Matrix::last_axes(a);
  const int parts = parts_for(matmul_nanoseconds(left.rows, left.columns, n), workers);
  return dispatch_real(a.dtype, [=]<class T>() {
    const int64_t spare_bytes = partial_bytes(left, n, epilogue, sizeof(T));
    const auto run = [=, loops = active_table().product<T>()](Operands operands, std::byte* spare) {
      ProductArgs<T> whole = whole_product<T>(operands, epilogue, left, n);
      whole.b_row = loops.panel_width;
      whole.b_panel = loops.panel_width * whole.k;
      if (parts == 1 && whole.k <= kDepth) return loops.multiply(whole);
      T* partials = spare_bytes > 0 ? reinterpret_cast<T*>(spare) : whole.c;
      run_parts(parts, [&](int part) {
        const Range columns = parts == 1 ? Range{0, n} : share(n, part, parts, loops.panel_width);
        for_each_block({0, whole.k}, kDepth, 1, [&](Range depth) {
          ProductArgs<T> args =
              block_of(whole, {0, left.rows}, columns, depth, {partials + columns.begin, n});
          args.b += columns.begin * whole.k + depth.begin * args.b_row;
          loops.multiply(args);
        });
      });
    };
    return Kernel{run, spare_bytes};
  });
}

int64_t spin_multiply_adds(int64_t turns) { return active_table().spin(turns); }

double matmul_nanoseconds(int64_t m, int64_t k, int64_t n) {
  // A core does some 50 multiply-adds a nanosecond, but streams only about 4 elements.
  return static_cast<double>(k) * static_cast<double>(round_up(n, 16)) *
         (static_cast<double>(m) / 50 + 0.25);
}

}  // namespace plait::cpu
