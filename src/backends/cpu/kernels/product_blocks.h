// What the ways of running a matrix product share: its operands, and cutting it into blocks.
#pragma once

#include <utility>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/simd/fetcher.h"
#include "backends/cpu/simd/loops.h"
#include "core/arithmetic.h"
#include "core/loop_nest.h"

namespace plait::cpu {

struct Matrix {
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
  /// If set, the strides are 0, and an element lies at the sum of its row's and column's offsets.
  const int64_t* row_offsets = nullptr;
  const int64_t* column_offsets = nullptr;

  static Matrix last_axes(const Layout& layout) {
    const int axis = layout.rank() - 2;
    const int64_t columns = layout.sizes[axis + 1];
    return {layout.sizes[axis], columns, layout.strides[axis],
            columns == 1 ? 1 : layout.strides[axis + 1]};
  }
  Matrix transposed() const {
    return {columns, rows, column_stride, row_stride, column_offsets, row_offsets};
  }
};

/// The whole of `a` times a matrix of `n` columns, with its epilogue. The strides of `b` are left
/// for the caller to set.
template <class T>
ProductArgs<T> whole_product(Operands operands, Epilogue epilogue, Matrix a, int64_t n) {
  const auto next = [&] { return reinterpret_cast<T*>(*operands++); };
  ProductArgs<T> args{a.rows, n, a.columns, next(), a.row_stride, a.column_stride, next()};
  if (epilogue.early_bias) args.early_bias = next();
  if (epilogue.centre) args.centre = next();
  if (epilogue.scale) args.scale = next();
  if (epilogue.bias) args.bias = next();
  if (epilogue.addend) args.addend = next();
  if (epilogue.gate) args.gate = next();
  operands += epilogue.formula_operands;
  args.c = next();
  args.c_row = args.earlier_row = n;
  if (epilogue.accumulate) args.earlier = args.c;
  args.a_rows = a.row_offsets;
  args.a_columns = a.column_offsets;
  args.subtracts = epilogue.subtracts;
  args.relu = epilogue.relu;
  args.scales_columns = epilogue.scales_columns;
  args.ceiling = epilogue.ceiling;
  args.rounds_product = epilogue.rounds_product;
  args.rounds_biased = epilogue.rounds_biased;
  args.rounds_sum = epilogue.rounds_sum;
  return args;
}

/// The product of one of a batch, whose `a`, `b` and result are `at`.
template <class T>
ProductArgs<T> moved_to(ProductArgs<T> args, const LoopNest::Pointers& at) {
  T* const first = std::exchange(args.c, reinterpret_cast<T*>(at[2]));
  args.a = reinterpret_cast<const T*>(at[0]);
  args.b = reinterpret_cast<const T*>(at[1]);
  for (const T** moved : {&args.earlier, &args.addend, &args.gate}) {
    if (*moved != nullptr) *moved += args.c - first;
  }
  return args;
}

/// The part of a product that gives `rows` and `columns` of its result from `depth` of its sum.
/// Until the last of it, the sums for that block wait in `partial`.
template <class T>
ProductArgs<T> block_of(ProductArgs<T> args, Range rows, Range columns, Range depth,
                        Rows<T> partial) {
  const int64_t corner = rows.begin * args.c_row + columns.begin;
  args.a += rows.begin * args.a_row + depth.begin * args.a_column;
  if (args.a_rows && args.a_columns) {
    args.a_rows += rows.begin;
    args.a_columns += depth.begin;
  }
  if (depth.begin > 0) {
    args.earlier = partial.first;
    args.earlier_row = partial.stride;
  } else if (args.earlier) {
    args.earlier += corner;
  }
  if (depth.end == args.k) {
    args.c += corner;
    if (args.scale && args.scales_columns) args.scale += columns.begin;
    for (const T** row : {&args.early_bias, &args.centre, &args.bias}) {
      if (*row != nullptr) *row += columns.begin;
    }
    if (args.addend) args.addend += corner;
    if (args.gate) args.gate += corner;
  } else {
    args.c = partial.first;
    args.c_row = partial.stride;
    args.early_bias = args.centre = args.scale = args.bias = args.addend = args.gate = nullptr;
    args.subtracts = args.relu = false;
    args.rounds_product = args.rounds_biased = args.rounds_sum = false;
    args.ceiling = ProductArgs<T>{}.ceiling;
  }
  args.m = rows.size();
  args.n = columns.size();
  args.k = depth.size();
  return args;
}

/// Adds a block of a matrix at `first` to what is fetched, if it lies in runs.
template <class T>
void fetch_block(Fetcher& fetcher, const T* first, Matrix matrix, Range rows, Range columns) {
  constexpr int64_t kBytes = sizeof(T);
  first += rows.begin * matrix.row_stride + columns.begin * matrix.column_stride;
  if (matrix.column_stride == 1) {
    fetcher.add(first, rows.size(), columns.size() * kBytes, matrix.row_stride * kBytes);
  } else if (matrix.row_stride == 1) {
    fetcher.add(first, columns.size(), rows.size() * kBytes, matrix.column_stride * kBytes);
  }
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

/// The loops over the matrices of `a`, `b` and their product.
LoopNest batch_nest(const Layout& a, const Layout& b);

/// For any `a`. If `is_packed`, only the sizes of `b` count.
Kernel prepare_blocked(Matrix a, Matrix b, bool is_packed, DType dtype, Epilogue epilogue,
                       int workers, const BlockChain& chain = {});

/// Whether workers should share the columns of a product with packed weights, and not its rows.
/// Each reads all of what they do not share.
constexpr bool shares_columns(int64_t rows, int64_t columns) { return columns >= rows; }

/// Whether `b` is too large for the cache, and `a` has too few rows to hide the wait for it.
bool is_streamed(Matrix a, Matrix b, DType dtype);
/// Whether such a `b` is a transpose, and `a` has enough rows to fill vectors.
bool is_streamed_transposed(Matrix a, Matrix b, DType dtype, Epilogue epilogue);

/// Whether a float32 `b` is rounded to bfloat16 as it is read.
enum class RoundsRight : uint8_t { No, Yes };

Kernel prepare_streamed_transposed(Matrix a, Matrix b, Epilogue epilogue, int workers,
                                   RoundsRight rounds = RoundsRight::No);
Kernel prepare_streamed(Matrix a, Matrix b, DType dtype, Epilogue epilogue, int workers,
                        RoundsRight rounds = RoundsRight::No);

}  // namespace plait::cpu
