// A few rows times a matrix that comes from memory. One small piece of it at a time is packed into
// the first cache, and a later piece is fetched while that one is multiplied.
#include <algorithm>

#include "backends/cpu/kernels/product_blocks.h"
#include "core/allocator.h"
#include "core/machine.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

/// Most of the first cache.
constexpr int64_t kPieceBytes = 32 << 10;
/// Memory is slow to give less than this of a row at once.
constexpr int64_t kLeastRunBytes = 256;
/// The columns that are finished before the next begin. Their partial sums stay in cache.
constexpr int64_t kBandBytes = 2048;
constexpr int kPiecesAhead = 2;

template <class T>
class StreamedProduct {
 public:
  StreamedProduct(Matrix a, Matrix b, Epilogue epilogue, int workers, RoundsRight rounds)
      : loops_(active_loops().product<T>()),
        round_(rounds == RoundsRight::Yes ? active_loops().round_rows : nullptr),
        a_(a),
        b_(b),
        epilogue_(epilogue),
        width_(b.column_stride == 1 ? kLeastRunBytes / kBytes : loops_.panel_width),
        depth_(kPieceBytes / kBytes / width_),
        // Pieces follow each other along the rows of b in memory.
        band_(b.column_stride == 1 ? kBandBytes / kBytes : width_),
        parts_(parts_for(matmul_nanoseconds(a.rows, b.rows, b.columns), workers)) {}

  int64_t scratch_bytes() const { return parts_ * part_elements() * kBytes; }

  void operator()(Operands operands, std::byte* scratch) const {
    const ProductArgs<T> whole = whole_product<T>(operands, epilogue_, a_, b_.columns);
    run_parts(parts_, [&](int part) {
      T* own = reinterpret_cast<T*>(scratch) + part * part_elements();
      run_columns(whole, share(b_.columns, part, parts_, width_), own);
    });
  }

 private:
  static constexpr int64_t kBytes = sizeof(T);

  struct Piece {
    Range depth;
    Range columns;
  };

  /// Visits a part's pieces: band by band, and within a band along its rows.
  class Cursor {
   public:
    Cursor(const StreamedProduct& product, Range columns)
        : product_(product), end_(columns.end), band_(columns.begin), column_(columns.begin) {}

    bool is_done() const { return band_ >= end_; }
    int64_t column_in_band() const { return column_ - band_; }
    Piece piece() const {
      return {{depth_, std::min(depth_ + product_.depth_, product_.b_.rows)},
              {column_, std::min(column_ + product_.width_, end_)}};
    }
    void advance() {
      if ((column_ += product_.width_) < std::min(band_ + product_.band_, end_)) return;
      if ((depth_ += product_.depth_) >= product_.b_.rows) {
        depth_ = 0;
        band_ += product_.band_;
      }
      column_ = band_;
    }

   private:
    const StreamedProduct& product_;
    int64_t end_;
    int64_t band_;
    int64_t column_;
    int64_t depth_ = 0;
  };

  /// A piece, the partial sums of a band, and `a` in blocks of `depth_` columns.
  int64_t part_elements() const {
    return depth_ * width_ + a_.rows * (band_ + round_up(a_.columns, depth_));
  }

  const T* corner_of(const T* b, Piece piece) const {
    return b + piece.depth.begin * b_.row_stride + piece.columns.begin * b_.column_stride;
  }

  void gather_a(const T* a, T* blocks) const {
    for (int64_t row = 0; row < a_.rows; ++row) {
      for (int64_t first = 0; first < a_.columns; first += depth_) {
        std::copy_n(a + row * a_.row_stride + first, std::min(depth_, a_.columns - first),
                    blocks + first * a_.rows + row * depth_);
      }
    }
  }

  void pack(const T* corner, int64_t depth, int64_t columns, T* packed) const {
    if (b_.column_stride != 1) loops_.pack(corner, 1, b_.column_stride, depth, columns, packed);
    if constexpr (std::is_same_v<T, float>) {
      const int64_t width = loops_.panel_width;
      for (int64_t first = 0; round_ != nullptr && first < columns; first += width) {
        T* panel = packed + first * depth;
        const Rows<const T> from = b_.column_stride == 1
                                       ? Rows<const T>{corner + first, b_.row_stride}
                                       : Rows<const T>{panel, width};
        round_({depth, std::min(width, columns - first)}, {panel, width}, from);
      }
    }
  }

  void run_columns(const ProductArgs<T>& whole, Range columns, T* packed) const {
    T* partials = packed + depth_ * width_;
    T* a_blocks = partials + a_.rows * band_;
    gather_a(whole.a, a_blocks);
    Cursor later(*this, columns);
    for (int i = 0; i < kPiecesAhead; ++i) later.advance();
    for (Cursor now(*this, columns); !now.is_done(); now.advance(), later.advance()) {
      const Piece piece = now.piece();
      T* partial = partials + now.column_in_band() * a_.rows;
      ProductArgs<T> args =
          block_of(whole, {0, a_.rows}, piece.columns, piece.depth, {partial, width_});
      args.a = a_blocks + piece.depth.begin * a_.rows;
      args.a_row = depth_;
      args.a_column = 1;
      if (b_.column_stride == 1 && round_ == nullptr) {
        args.b = corner_of(whole.b, piece);
        args.b_row = b_.row_stride;
        args.b_panel = loops_.panel_width;
        args.packed = packed;
      } else {
        pack(corner_of(whole.b, piece), args.k, args.n, packed);
        args.b = packed;
        args.b_row = loops_.panel_width;
        args.b_panel = loops_.panel_width * args.k;
      }
      Fetcher ahead;
      if (!later.is_done())
        fetch_block(ahead, whole.b, b_, later.piece().depth, later.piece().columns);
      ahead.spread_over(divide_up(args.m, kBlockRows) * divide_up(args.n, loops_.panel_width));
      args.ahead = &ahead;
      loops_.multiply(args);
    }
  }

  const ProductLoops<T>& loops_;
  RoundRows round_;
  Matrix a_;
  Matrix b_;
  Epilogue epilogue_;
  int64_t width_;
  int64_t depth_;
  int64_t band_;
  int parts_;
};

template <class T>
Kernel streamed_kernel(Matrix a, Matrix b, Epilogue epilogue, int workers, RoundsRight rounds) {
  const StreamedProduct<T> product(a, b, epilogue, workers, rounds);
  return {product, product.scratch_bytes()};
}

}  // namespace

bool is_streamed(Matrix a, Matrix b, DType dtype) {
  constexpr int64_t kMostRows = 256;
  return a.rows > 0 && a.rows <= kMostRows && a.column_stride == 1 &&
         b.columns >= 4 * panel_width(dtype) && (b.row_stride == 1 || b.column_stride == 1) &&
         b.rows * b.columns * size_of(dtype) > cache_bytes();
}

Kernel prepare_streamed(Matrix a, Matrix b, DType dtype, Epilogue epilogue, int workers,
                        RoundsRight rounds) {
  return dtype == DType::Float32 ? streamed_kernel<float>(a, b, epilogue, workers, rounds)
                                 : streamed_kernel<double>(a, b, epilogue, workers, rounds);
}

}  // namespace plait::cpu
