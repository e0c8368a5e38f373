// Runs a matrix product of any size and strides: shares it out, blocks it for the caches, and packs
// what the micro-kernel cannot read well where it lies.
#include <algorithm>

#include "core/allocator.h"
#include "core/machine.h"
#include "core/thread_pool.h"
#include "cpu/kernels.h"
#include "cpu/loop_nest.h"
#include "cpu/scalar_ops.h"
#include "cpu/table.h"

namespace plait::cpu {
namespace {

/// The depth of a block: long enough to repay loading and storing the totals.
constexpr int64_t kDepth = 256;
/// Rows of `a` that meet each panel in turn, while they are in cache.
constexpr int64_t kHeight = 4 * kMatmulRowStep;

struct Matrix {
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;

  static Matrix last_axes(const Layout& layout) {
    const int axis = layout.rank() - 2;
    const int64_t columns = layout.sizes[axis + 1];
    return {layout.sizes[axis], columns, layout.strides[axis],
            columns == 1 ? 1 : layout.strides[axis + 1]};
  }
  Matrix transposed() const { return {columns, rows, column_stride, row_stride}; }
};

/// The operands of one product, with those of its epilogue.
template <class T>
ProductArgs<T> point_at(Operands operands, Epilogue epilogue) {
  const auto next = [&] { return reinterpret_cast<T*>(*operands++); };
  ProductArgs<T> args;
  args.a = next();
  args.b = next();
  if (epilogue.bias) args.bias = next();
  if (epilogue.gate) args.gate = next();
  args.c = next();
  args.accumulate = epilogue.accumulate;
  args.relu = epilogue.relu;
  return args;
}

/// The part of a product that gives `rows` and `columns` of its result from `depth` of its sum.
/// `b` is left for the caller to set.
template <class T>
ProductArgs<T> block_of(ProductArgs<T> args, Range rows, Range columns, Range depth) {
  const int64_t corner = rows.begin * args.c_row + columns.begin;
  const bool last = depth.end == args.k;
  args.a += rows.begin * args.a_row + depth.begin * args.a_column;
  args.c += corner;
  args.accumulate |= depth.begin > 0;
  args.bias = last && args.bias ? args.bias + columns.begin : nullptr;
  args.gate = last && args.gate ? args.gate + corner : nullptr;
  args.relu &= last;
  args.m = rows.size();
  args.n = columns.size();
  args.k = depth.size();
  return args;
}

/// Calls `visit` on nearly equal blocks of at most `most`, and once if `whole` is empty.
template <class Visit>
void for_each_block(Range whole, int64_t most, int64_t step, const Visit& visit) {
  if (whole.size() <= most) return visit(whole);
  const int64_t blocks = divide_up(whole.size(), most);
  for (int64_t i = 0; i < blocks; ++i) {
    const Range block = share(whole.size(), i, blocks, step);
    visit(Range{whole.begin + block.begin, whole.begin + block.end});
  }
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
    const auto scattered = [&](int64_t stride) { return std::abs(stride) * kBytes > 1024; };
    const bool packs_b = b.column_stride != 1 || b.columns % loops_.lanes != 0 ||
                         (scattered(b.row_stride) && a.rows > 12);
    const bool packs_a = a.row_stride == 1 && scattered(a.column_stride) && b.columns > width;
    b_buffer_ = packs_b ? depth * std::min(block_width_, round_up(b.columns, width)) : 0;
    a_buffer_ = packs_a ? depth * kHeight : 0;
  }

  int64_t scratch_bytes() const { return round_up((a_buffer_ + b_buffer_) * kBytes, kAlignment); }

  /// `whole` has the pointers and the epilogue.
  void run(ProductArgs<T> whole, Range rows, Range columns, T* scratch) const {
    whole.k = b_.rows;
    whole.a_row = a_.row_stride;
    whole.a_column = a_.column_stride;
    whole.c_row = b_.columns;
    for_each_block(columns, block_width_, loops_.panel_width, [&](Range some_columns) {
      for_each_block({0, b_.rows}, kDepth, 1, [&](Range depth) {
        const T* b = whole.b + depth.begin * b_.row_stride + some_columns.begin * b_.column_stride;
        if (b_buffer_ > 0) {
          loops_.pack(b, b_.row_stride, b_.column_stride, depth.size(), some_columns.size(),
                      scratch);
        }
        for_each_block(rows, kHeight, 6, [&](Range some_rows) {
          ProductArgs<T> args = block_of(whole, some_rows, some_columns, depth);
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
    for (int64_t k = 0; k < args.k; ++k) {
      std::copy_n(args.a + k * args.a_column, args.m, buffer + k * kHeight);
    }
    args.a = buffer;
    args.a_column = kHeight;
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
  const auto run = [=](Operands operands, std::byte* scratch) {
    const ProductArgs<T> first = point_at<T>(operands, epilogue);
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
        if (args.gate) args.gate += args.c - first.c;
        product.run(args, rows, columns, own);
      });
    });
  };
  return {run, parts * product.scratch_bytes()};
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
      const bool plain = batch.depth() == 0 && !epilogue.bias && !epilogue.relu && !epilogue.gate;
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

Kernel prepare_pack(const Layout& b) {
  return dispatch_real(b.dtype, [from = Matrix::last_axes(b)]<class T>() {
    return Kernel{[from, pack = active_table().product<T>().pack](Operands operands, std::byte*) {
      pack(reinterpret_cast<const T*>(operands[0]), from.row_stride, from.column_stride, from.rows,
           from.columns, reinterpret_cast<T*>(operands[1]));
    }};
  });
}

Kernel prepare_packed_matmul(const Layout& a, int64_t n, Epilogue epilogue, int workers) {
  const Matrix left = Matrix::last_axes(a);
  const int parts = parts_for(matmul_nanoseconds(left.rows, left.columns, n), workers);
  return dispatch_real(a.dtype, [=]<class T>() {
    return Kernel{[=, loops = active_table().product<T>()](Operands operands, std::byte*) {
      ProductArgs<T> whole = point_at<T>(operands, epilogue);
      whole.k = left.columns;
      whole.a_row = left.row_stride;
      whole.a_column = left.column_stride;
      whole.b_row = loops.panel_width;
      whole.b_panel = loops.panel_width * whole.k;
      whole.c_row = n;
      run_parts(parts, [&](int part) {
        const Range columns = parts == 1 ? Range{0, n} : share(n, part, parts, loops.panel_width);
        for_each_block({0, whole.k}, kDepth, 1, [&](Range depth) {
          ProductArgs<T> args = block_of(whole, {0, left.rows}, columns, depth);
          args.b += columns.begin * whole.k + depth.begin * args.b_row;
          loops.multiply(args);
        });
      });
    }};
  });
}

int64_t spin_multiply_adds(int64_t turns) { return active_table().spin(turns); }

double matmul_nanoseconds(int64_t m, int64_t k, int64_t n) {
  // A core does some 50 multiply-adds a nanosecond, but streams only about 4 elements.
  return static_cast<double>(k) * static_cast<double>(round_up(n, 16)) *
         (static_cast<double>(m) / 50 + 0.25);
}

}  // namespace plait::cpu
