// A few rows times the transpose of a large matrix, as in a dense layer's input gradient. Packing
// that would mean transposing all of it. So the product is turned round: the large matrix is the
// left operand, read along its rows where it lies, and only the few rows and the result are turned.
#include <algorithm>

#include "backends/cpu/kernels/product_blocks.h"
#include "core/allocator.h"
#include "core/interrupt.h"
#include "core/machine.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

class TransposedProduct {
 public:
  TransposedProduct(Matrix a, Matrix b, Epilogue epilogue, int workers, RoundsRight rounds)
      : loops_(active_loops().product32),
        round_(rounds == RoundsRight::Yes ? active_loops().round_rows : nullptr),
        finish_(active_loops().window32.finish),
        a_(a),
        b_(b),
        epilogue_(epilogue),
        lanes_(round_up(a.rows, loops_.panel_width)),
        depth_(std::clamp<int64_t>(cache_bytes() / 4 / (lanes_ * kBytes), 1, 4 * kProductDepth)),
        parts_(parts_for(matmul_nanoseconds(a.rows, b.rows, b.columns), workers)) {}

  int64_t scratch_bytes() const { return parts_ * part_elements() * kBytes; }

  void operator()(Operands operands, std::byte* scratch) const {
    const ProductArgs<float> whole = whole_product<float>(operands, epilogue_, a_, b_.columns);
    run_parts(parts_, [&](int part) {
      float* own = reinterpret_cast<float*>(scratch) + part * part_elements();
      StopCheck stop;
      for_each_block(share(b_.columns, part, parts_, kMatmulRowStep), kBand, kMatmulRowStep,
                     [&](Range columns) {
                       run_band(whole, columns, own);
                       stop.after(columns.size() * b_.rows);
                     });
    });
  }

 private:
  static constexpr int64_t kBytes = sizeof(float);
  /// The columns whose sums stay in cache together. For each band, `a` is packed again.
  static constexpr int64_t kBand = 32 * kMatmulRowStep;

  int64_t part_elements() const {
    return (depth_ + kBand) * lanes_ + (round_ != nullptr ? kBlockRows * depth_ : 0);
  }

  void run_band(const ProductArgs<float>& whole, Range columns, float* packed) const {
    float* sums = packed + depth_ * lanes_;
    for_each_block({0, b_.rows}, depth_, 1, [&](Range depth) {
      loops_.pack(whole.a + depth.begin, 1, a_.row_stride, depth.size(), a_.rows, packed);
      // Rounded rows must stay in the first cache.
      const int64_t step = round_ != nullptr ? kBlockRows : kMatmulRowStep;
      for (int64_t first = columns.begin; first < columns.end; first += step) {
        const Range some{first, std::min(first + step, columns.end)};
        multiply(whole.b, some, depth, packed, sums + (first - columns.begin) * lanes_,
                 sums + kBand * lanes_);
      }
    });
    for (int64_t first = columns.begin; first < columns.end; first += loops_.lanes) {
      const int64_t count = std::min(loops_.lanes, columns.end - first);
      const float* from = sums + (first - columns.begin) * lanes_;
      for (int64_t row = 0; row < a_.rows; ++row) {
        for (int64_t i = 0; i < count; ++i)
          whole.c[row * whole.c_row + first + i] = from[i * lanes_ + row];
      }
    }
    if (epilogue_ == Epilogue{}) return;
    finish_(block_of(whole, {0, a_.rows}, columns, {0, b_.rows}, {}), {0, a_.rows});
  }

  void multiply(const float* b, Range columns, Range depth, const float* packed, float* sums,
                float* rounded) const {
    ProductArgs<float> args{columns.size(),
                            round_up(a_.rows, loops_.lanes),
                            depth.size(),
                            b + columns.begin * b_.column_stride + depth.begin,
                            b_.column_stride,
                            1,
                            packed,
                            loops_.panel_width,
                            loops_.panel_width * depth.size(),
                            sums,
                            lanes_};
    if (depth.begin > 0) {
      args.earlier = sums;
      args.earlier_row = lanes_;
    }
    Fetcher ahead;
    if (round_ != nullptr) {
      round_({args.m, args.k}, {rounded, args.k}, {args.a, args.a_row});
      args.a = rounded;
      args.a_row = args.k;
      fetch_block(ahead, b, b_, depth, {columns.end, std::min(columns.end + args.m, b_.columns)});
      ahead.spread_over(divide_up(args.n, loops_.panel_width));
      args.ahead = &ahead;
    }
    loops_.multiply(args);
  }

  const ProductLoops<float>& loops_;
  RoundRows round_;
  decltype(WindowLoops<float>::finish) finish_;
  Matrix a_;
  Matrix b_;
  Epilogue epilogue_;
  /// The rows of `a`, in whole panels.
  int64_t lanes_;
  int64_t depth_;
  int parts_;
};

}  // namespace

bool is_streamed_transposed(Matrix a, Matrix b, DType dtype, Epilogue epilogue) {
  // The sums are in the result before the epilogue runs, so that must not read it.
  if (dtype != DType::Float32 || epilogue.addend || epilogue.accumulate || b.row_stride != 1 ||
      !is_streamed(a, b, dtype)) {
    return false;
  }
  constexpr int64_t kLeastDepth = 2 * kProductDepth;
  const ProductLoops<float>& loops = active_loops().product32;
  return a.rows >= 2 * loops.lanes && 8 * round_up(a.rows, loops.lanes) <= 9 * a.rows &&
         b.rows >= kLeastDepth;
}

Kernel prepare_streamed_transposed(Matrix a, Matrix b, Epilogue epilogue, int workers,
                                   RoundsRight rounds) {
  const TransposedProduct product(a, b, epilogue, workers, rounds);
  return {product, product.scratch_bytes()};
}

}  // namespace plait::cpu
