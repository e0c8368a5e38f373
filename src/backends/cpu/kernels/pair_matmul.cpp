// Products in bfloat16. The operands arrive as float32, and are rounded as they are paired.
#include "backends/cpu/kernels/narrow.h"
#include "backends/cpu/kernels/panel_product.h"
#include "core/allocator.h"
#include "core/machine.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

constexpr int64_t kBytes = sizeof(float);
constexpr int64_t kLineFloats = kAlignment / kBytes;

/// Makes panels of pairs from a block of a matrix.
class PairPacker {
 public:
  explicit PairPacker(Matrix b)
      : pairs_(active_loops().pairs), floats_(active_loops().product32), b_(b) {}

  /// `depth` counts pairs, and the panels are `stride` apart.
  void pack(const float* b, Range depth, Range columns, float* out, int64_t stride) const {
    const int64_t width = floats_.panel_width;
    const auto area_of = [&](Range pairs, int64_t column, int64_t most) {
      return Area{std::min(2 * pairs.end, b_.rows) - 2 * pairs.begin,
                  std::min(most, columns.end - column)};
    };
    const auto corner = [&](Range pairs, int64_t column) {
      return b + 2 * pairs.begin * b_.row_stride + column * b_.column_stride;
    };
    const auto place = [&](Range pairs, int64_t column) {
      const int64_t at = column - columns.begin;
      return out + at / width * stride + (pairs.begin - depth.begin) * width + at % width;
    };
    if (b_.column_stride == 1) {
      // A few rows at a time, so that both the reads and the writes go in runs.
      return for_each_block(depth, kPairsTogether, 1, [&](Range pairs) {
        for (int64_t column = columns.begin; column < columns.end; column += width) {
          pairs_.pair_rows(area_of(pairs, column, width), {place(pairs, column), width},
                           {corner(pairs, column), b_.row_stride});
        }
      });
    }
    alignas(kAlignment) float paired[kLineFloats * kProductDepth];
    for (int64_t column = columns.begin; column < columns.end; column += kLineFloats) {
      for_each_block(depth, kProductDepth, kLineFloats, [&](Range pairs) {
        const Area area = area_of(pairs, column, kLineFloats);
        pairs_.pair_columns({area.columns, area.rows}, {paired, kProductDepth},
                            {corner(pairs, column), b_.column_stride});
        floats_.pack(paired, 1, kProductDepth, pairs.size(), area.columns, place(pairs, column));
      });
    }
  }

 private:
  static constexpr int64_t kPairsTogether = 4;

  const PairLoops& pairs_;
  const ProductLoops<float>& floats_;
  Matrix b_;
};

class PairProduct {
 public:
  /// If `is_packed`, only the sizes of `b` count.
  PairProduct(Matrix a, Matrix b, bool is_packed, const LoopNest& batch, Epilogue epilogue,
              int workers, const BlockChain& chain)
      : loops_(active_loops().pairs),
        packer_(b),
        a_(a),
        columns_(b.columns),
        depth_(divide_up(a.columns, 2)),
        is_packed_(is_packed),
        batch_(batch),
        epilogue_(epilogue),
        product_{.multiply = loops_.multiply,
                 .panel_width = panel_width(DType::Float32),
                 .chain = chain},
        parts_(parts_for(
            static_cast<double>(batch.count()) * matmul_nanoseconds(a.rows, depth_, columns_),
            workers)),
        by_batch_(batch.count() >= parts_) {
    const int64_t width = product_.panel_width;
    const bool streams_rows =
        !is_packed && is_streamed(a, b, DType::Float32) && b.column_stride == 1;
    // Memory gives long runs fastest, so a block of a matrix that comes from there is wide.
    const int64_t most_depth = streams_rows           ? kProductDepth / 4
                               : a.rows <= kBlockRows ? 4 * kProductDepth
                                                      : kProductDepth;
    product_.depth = std::clamp<int64_t>(depth_, 1, most_depth);
    product_.width = std::clamp(cache_bytes() / 3 / (product_.depth * kBytes) / width * width,
                                width, round_up(std::max<int64_t>(columns_, 1), width));
    const bool updates_weight =
        epilogue.addend && depth_ <= kProductDepth / 2 && columns_ >= kWideAddend;
    product_.height = updates_weight ? 2 * int64_t{kBlockRows} : 6 * kMatmulRowStep;

    int64_t rows = 0;
    for (int part = 0; part < parts_; ++part) rows = std::max(rows, share_of(part).first.size());
    left_stride_ = round_up(is_row_major() ? depth_ : rows, kLineFloats);
    // Rows a power of two apart would fall in the same cache sets.
    if (left_stride_ % (16 * kLineFloats) == 0) left_stride_ += kLineFloats;
    left_elements_ = left_stride_ * (is_row_major() ? rows : depth_);
    right_elements_ = is_packed ? 0 : product_.depth * product_.width;
    part_elements_ =
        left_elements_ + right_elements_ + product_.spare_elements(rows, depth_, epilogue);
  }

  int64_t scratch_bytes() const { return parts_ * part_elements_ * kBytes; }

  void operator()(Operands operands, std::byte* scratch) const {
    const ProductArgs<float> first = whole_product<float>(operands, epilogue_, a_, columns_);
    run_parts(parts_, [&](int part) {
      const Range iterations =
          by_batch_ ? share(batch_.count(), part, parts_) : Range{0, batch_.count()};
      const LoopNest::Pointers start = {operands[0], operands[1],
                                        reinterpret_cast<std::byte*>(first.c)};
      batch_.for_each(start, iterations, [&](const LoopNest::Pointers& at) {
        run(moved_to(first, at), operands + epilogue_.formula_position(), part,
            reinterpret_cast<float*>(scratch) + part * part_elements_);
      });
    });
  }

 private:
  bool is_row_major() const { return a_.column_stride == 1; }

  std::pair<Range, Range> share_of(int part) const {
    return share_of_product(a_.rows, columns_, product_.panel_width, by_batch_ ? 0 : part,
                            by_batch_ ? 1 : parts_);
  }

  void run(const ProductArgs<float>& whole, Operands chain_operands, int part, float* left) const {
    const auto [rows, columns] = share_of(part);
    ProductArgs<float> own = block_of(whole, rows, {0, whole.n}, {0, whole.k}, {});
    if (is_row_major()) {
      loops_.pair_columns({own.m, own.k}, {left, left_stride_}, {own.a, a_.row_stride});
    } else {
      loops_.pair_rows({own.k, own.m}, {left, left_stride_}, {own.a, a_.column_stride});
    }
    own.a = left;
    own.a_row = is_row_major() ? left_stride_ : 1;
    own.a_column = is_row_major() ? 1 : left_stride_;
    own.k = depth_;
    float* right = left + left_elements_;
    const int64_t width = product_.panel_width;
    product_.run(own, chain_operands, rows, columns, right + right_elements_,
                 [&](Range depth, Range across) -> Panels {
                   if (!is_packed_) {
                     packer_.pack(whole.b, depth, across, right, depth.size() * width);
                     return {right, depth.size() * width};
                   }
                   const float* panel = whole.b + across.begin * depth_;
                   const float* next = depth.end < depth_ ? panel + depth.end * width
                                                          : whole.b + across.end * depth_;
                   return {panel + depth.begin * width, depth_ * width, next};
                 });
  }

  const PairLoops& loops_;
  PairPacker packer_;
  Matrix a_;
  int64_t columns_;
  /// In pairs.
  int64_t depth_;
  bool is_packed_;
  LoopNest batch_;
  Epilogue epilogue_;
  PanelProduct product_;
  int parts_;
  bool by_batch_;
  // Each part's scratch holds its rows of `a`, a block of `b`, and partial sums.
  int64_t left_stride_ = 0;
  int64_t left_elements_ = 0;
  int64_t right_elements_ = 0;
  int64_t part_elements_ = 0;
};

Kernel kernel_of(const PairProduct& product) { return {product, product.scratch_bytes()}; }

}  // namespace

bool multiplies_pairs() { return active_loops().pairs.multiply != nullptr; }

Kernel prepare_pair_pack(const Layout& b, int workers) {
  constexpr double kNanosecondsPerElement = 0.4;
  const int parts = parts_for(static_cast<double>(b.count()) * kNanosecondsPerElement, workers);
  const Matrix matrix = Matrix::last_axes(b);
  return {[=, packer = PairPacker(matrix), width = panel_width(DType::Float32)](Operands operands,
                                                                                std::byte*) {
    const int64_t depth = divide_up(matrix.rows, 2);
    run_parts(parts, [&](int part) {
      const Range columns = share(matrix.columns, part, parts, width);
      packer.pack(reinterpret_cast<const float*>(operands[0]), {0, depth}, columns,
                  reinterpret_cast<float*>(operands[1]) + columns.begin * depth, depth * width);
    });
  }};
}

Kernel prepare_pair_matmul(const Layout& a, const Layout& b, Epilogue epilogue, int workers) {
  return kernel_of(
      {Matrix::last_axes(a), Matrix::last_axes(b), false, batch_nest(a, b), epilogue, workers, {}});
}

Kernel prepare_packed_pair_matmul(const Layout& a, int64_t n, Epilogue epilogue, int workers,
                                  const BlockChain& chain) {
  const Matrix left = Matrix::last_axes(a);
  return kernel_of({left, {left.columns, n, n, 1}, true, {}, epilogue, workers, chain});
}

}  // namespace plait::cpu
