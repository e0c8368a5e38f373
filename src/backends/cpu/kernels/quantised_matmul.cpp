// Floats times a quantised matrix. No more of it than one block is ever in floats.
#include "backends/cpu/kernels/narrow.h"
#include "backends/cpu/kernels/panel_product.h"
#include "core/allocator.h"
#include "core/fail.h"
#include "core/machine.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

constexpr int64_t kWordBytes = sizeof(uint32_t);

/// A packed matrix starts with `CodePanel::places`, and whether those are the same within each step
/// of rows. Then each panel has its tables, and its codes.
struct CodeLayout {
  CodeLayout(int64_t rows, const ir::Coding& coding)
      : width(panel_width(DType::Float32)),
        codes_in_word(32 / coding.bits),
        places(round_up(rows + kCodeRowStep, kAlignment / kWordBytes)),
        tables(2 * coding.groups * width),
        panel(tables + round_up(rows, kCodeRowStep) * width / codes_in_word) {}

  int64_t start_of(int64_t column) const { return places + column / width * panel; }

  bool is_in_steps(const float* packed) const {
    return reinterpret_cast<const int32_t*>(packed)[places - 1] != 0;
  }

  /// `rows` starts at a multiple of `kCodeRowStep`.
  CodePanel at(const float* packed, Range rows, int64_t column) const {
    const float* first = packed + start_of(column);
    return {reinterpret_cast<const uint32_t*>(first + tables + rows.begin * width / codes_in_word),
            reinterpret_cast<const int32_t*>(packed) + rows.begin, first, rows.size()};
  }

  int64_t width;
  int64_t codes_in_word;
  // In words.
  int64_t places;
  int64_t tables;
  int64_t panel;
};

class CodePacker {
 public:
  CodePacker(std::span<const Layout> inputs, const ir::Coding& coding, int workers)
      : codes_(Matrix::last_axes(inputs[0])),
        zeros_(Matrix::last_axes(inputs[1])),
        scales_(Matrix::last_axes(inputs[2])),
        group_stride_(inputs[3].strides[0]),
        coding_(coding),
        layout_(codes_.rows, coding),
        lanes_(active_loops().product32.lanes),
        parts_(parts_for(static_cast<double>(inputs[0].count()), workers)) {}

  void operator()(Operands operands, std::byte* /*scratch*/) const {
    auto* places = reinterpret_cast<int32_t*>(operands[4]);
    std::fill_n(places, layout_.places, 0);
    for (int64_t row = 0; row < codes_.rows; ++row) {
      const int64_t group = reinterpret_cast<const int64_t*>(operands[3])[row * group_stride_];
      const int64_t count = coding_.groups;
      if (group < -count || group >= count) fail_on_index("take", group, count);
      places[row] = static_cast<int32_t>((group + count) % count * 2 * layout_.width);
    }
    bool is_in_steps = codes_.rows % kCodeRowStep == 0;
    for (int64_t row = 0; row < codes_.rows; ++row) {
      is_in_steps = is_in_steps && places[row] == places[row - row % kCodeRowStep];
    }
    places[layout_.places - 1] = is_in_steps ? 1 : 0;
    run_parts(parts_, [&](int part) {
      const Range own = share(codes_.columns, part, parts_, layout_.width);
      for (int64_t column = own.begin; column < own.end; column += layout_.width) {
        const Range columns{column, std::min(column + layout_.width, own.end)};
        std::byte* panel = operands[4] + layout_.start_of(column) * kWordBytes;
        std::fill_n(panel, layout_.panel * kWordBytes, std::byte{0});
        pack_tables(operands, columns, reinterpret_cast<float*>(panel));
        pack_codes(operands[0], columns, reinterpret_cast<uint32_t*>(panel) + layout_.tables);
      }
    });
  }

 private:
  template <class T>
  static T element(const std::byte* data, Matrix matrix, int64_t row, int64_t column) {
    return reinterpret_cast<const T*>(
        data)[row * matrix.row_stride + column * matrix.column_stride];
  }

  void pack_tables(Operands operands, Range columns, float* out) const {
    for (int64_t group = 0; group < coding_.groups; ++group, out += 2 * layout_.width) {
      for (int64_t i = 0; i < columns.size(); ++i) {
        out[i] = element<float>(operands[1], zeros_, group, columns.begin + i) -
                 static_cast<float>(coding_.lowest);
        out[layout_.width + i] = element<float>(operands[2], scales_, group, columns.begin + i);
      }
    }
  }

  void pack_codes(const std::byte* codes, Range columns, uint32_t* out) const {
    for (int64_t row = 0; row < codes_.rows; ++row) {
      for (int64_t first = 0; first < columns.size(); first += lanes_) {
        const int64_t vector = (row * layout_.width + first) / lanes_;
        uint32_t* words = out + vector / layout_.codes_in_word * lanes_;
        const auto shift = vector % layout_.codes_in_word * coding_.bits;
        const int64_t count = std::min(lanes_, columns.size() - first);
        for (int64_t i = 0; i < count; ++i) {
          // Signed or not, the byte's distance from the lowest is the same modulo 256.
          const auto code = element<uint8_t>(codes, codes_, row, columns.begin + first + i);
          words[i] |= uint32_t{static_cast<uint8_t>(code - coding_.lowest)} << shift;
        }
      }
    }
  }

  Matrix codes_;
  Matrix zeros_;
  Matrix scales_;
  int64_t group_stride_;
  ir::Coding coding_;
  CodeLayout layout_;
  int64_t lanes_;
  int parts_;
};

class QuantisedProduct {
 public:
  QuantisedProduct(Matrix a, int64_t n, const ir::Coding& coding, Epilogue epilogue, int workers,
                   const BlockChain& chain)
      : floats_(active_loops().product32),
        expand_(active_loops().expand_loop(coding.bits, coding.rounds)),
        a_(a),
        columns_(n),
        is_transposed_(coding.is_transposed),
        layout_(is_transposed_ ? n : a.columns, coding),
        epilogue_(epilogue),
        parts_(parts_for(matmul_nanoseconds(a.rows, a.columns, n), workers)) {
    const int64_t width = layout_.width;
    if (a.rows <= kMostDotRows && a.column_stride == 1 && !is_transposed_ && !coding.rounds) {
      dot_ = active_loops().code_dot_loop(coding.bits);
    }
    // Few rows use each float once, so it should get no further than the first cache.
    const bool has_few_rows = a.rows <= kBlockRows;
    const int64_t deep = kProductDepth * kWordBytes * width;
    product_ = {
        .multiply = floats_.multiply,
        .panel_width = width,
        .height = 6 * kMatmulRowStep,
        .width = has_few_rows ? width : std::max<int64_t>(cache_bytes() / 4 / deep, 1) * width,
        .depth = has_few_rows && !is_transposed_
                     ? std::min(kFirstCacheFloats / width, kProductDepth)
                     : kProductDepth,
        .depth_step = is_transposed_ ? width : kCodeRowStep,
        .chain = chain};
    part_elements_ = block_elements() + product_.spare_elements(a.rows, a.columns, epilogue);
  }

  int64_t scratch_bytes() const { return parts_ * part_elements_ * kWordBytes; }

  void operator()(Operands operands, std::byte* scratch) const {
    const ProductArgs<float> whole = whole_product<float>(operands, epilogue_, a_, columns_);
    run_parts(parts_, [&](int part) {
      const auto [rows, columns] = share_of_product(whole.m, whole.n, layout_.width, part, parts_);
      float* block = reinterpret_cast<float*>(scratch) + part * part_elements_;
      if (dot_ != nullptr && layout_.is_in_steps(whole.b)) {
        multiply_by_dots(whole, rows, columns, block);
        return product_.chain.run(operands + epilogue_.formula_position(), rows, columns);
      }
      product_.run(
          block_of(whole, rows, {0, whole.n}, {0, whole.k}, {}),
          operands + epilogue_.formula_position(), rows, columns, block + block_elements(),
          [&](Range depth, Range across) { return expand(whole.b, depth, across, block); });
    });
  }

 private:
  static constexpr int64_t kFirstCacheFloats = 6 << 10;
  /// So few rows do better to decode the matrix again for each, than to store it.
  static constexpr int64_t kMostDotRows = 2;

  void multiply_by_dots(const ProductArgs<float>& whole, Range rows, Range columns,
                        float* sums) const {
    const int64_t width = layout_.width;
    for (int64_t column = columns.begin; column < columns.end; column += width) {
      const Range panel{column, std::min(column + width, columns.end)};
      ProductArgs<float> args = block_of(whole, rows, panel, {0, whole.k}, {});
      for (int64_t row = 0; row < args.m; ++row) {
        const float* x = args.a + row * args.a_row;
        if (!dot_(layout_.at(whole.b, {0, whole.k}, column), x, sums + row * width)) {
          dot_with_floats(whole.b, column, x, sums + row * width);
        }
      }
      // With no terms left to add, only the epilogue runs.
      args.k = 0;
      args.earlier = sums;
      args.earlier_row = width;
      floats_.multiply(args);
    }
  }

  /// Slow, but it has the infinities and NaNs of the product with the whole matrix in floats.
  void dot_with_floats(const float* packed, int64_t column, const float* x, float* sums) const {
    const int64_t width = layout_.width;
    std::vector<float> weights(kCodeRowStep * width);
    std::fill_n(sums, width, 0.0F);
    for (int64_t first = 0; first < a_.columns; first += kCodeRowStep) {
      expand_(layout_.at(packed, {first, first + kCodeRowStep}, column), weights.data());
      for (int64_t i = 0; i < kCodeRowStep * width; ++i) {
        sums[i % width] += x[first + i / width] * weights[i];
      }
    }
  }

  /// The block, and then a square of the matrix that is yet to be transposed.
  int64_t block_elements() const {
    const int64_t square = std::max(layout_.width, kCodeRowStep) * layout_.width;
    return round_up(product_.depth * product_.width + (is_transposed_ ? square : 0),
                    kAlignment / kWordBytes);
  }

  Panels expand(const float* packed, Range depth, Range columns, float* block) const;

  const ProductLoops<float>& floats_;
  ExpandLoop expand_;
  CodeDotLoop dot_ = nullptr;
  Matrix a_;
  int64_t columns_;
  bool is_transposed_;
  CodeLayout layout_;
  Epilogue epilogue_;
  int parts_;
  PanelProduct product_;
  int64_t part_elements_ = 0;
};

Panels QuantisedProduct::expand(const float* packed, Range depth, Range columns,
                                float* block) const {
  const int64_t width = layout_.width;
  const int64_t stride = product_.depth * width;
  float* square = block + product_.depth * product_.width;
  float* panel = block;
  for (int64_t column = columns.begin; column < columns.end; column += width, panel += stride) {
    if (!is_transposed_) {
      expand_(layout_.at(packed, depth, column), panel);
      continue;
    }
    // A panel may be narrower than the rows that share a word.
    const Range rows{column - column % kCodeRowStep, std::min(column + width, columns.end)};
    for (int64_t first = depth.begin; first < depth.end; first += width) {
      expand_(layout_.at(packed, rows, first), square);
      floats_.pack(square + (column - rows.begin) * width, 1, width,
                   std::min(width, depth.end - first), rows.end - column,
                   panel + (first - depth.begin) * width);
    }
  }
  return {block, stride};
}

}  // namespace

int64_t quantised_words(int64_t rows, int64_t columns, const ir::Coding& coding) {
  const CodeLayout layout(rows, coding);
  return layout.start_of(round_up(columns, layout.width));
}

Kernel prepare_quantised_pack(std::span<const Layout> inputs, const ir::Coding& coding,
                              int workers) {
  return {CodePacker(inputs, coding, workers)};
}

Kernel prepare_quantised_matmul(const Layout& a, int64_t n, const ir::Coding& coding,
                                Epilogue epilogue, int workers, const BlockChain& chain) {
  const QuantisedProduct product(Matrix::last_axes(a), n, coding, epilogue, workers, chain);
  return {product, product.scratch_bytes()};
}

}  // namespace plait::cpu
