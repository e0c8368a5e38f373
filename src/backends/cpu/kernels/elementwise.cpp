// Runs an elementwise loop over operands with any strides.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/simd/loops.h"
#include "core/dispatch.h"
#include "core/loop_nest.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

using Pointers = LoopNest::Pointers;

/// Elements in a staged block: four operands of them stay well within the level 1 cache.
constexpr int64_t kStage = 512;
/// Rows shorter than this cost more in tails than they do to stage.
constexpr int64_t kShortRow = 8;

struct Plane {
  std::byte* data;
  int64_t row;
  int64_t column;
};

template <class T>
void move_plane(Plane from, Plane to, int64_t rows, int64_t columns) {
  if (rows > columns) {
    std::swap(rows, columns);
    std::swap(from.row, from.column);
    std::swap(to.row, to.column);
  }
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      std::memcpy(to.data + i * to.row + j * to.column, from.data + i * from.row + j * from.column,
                  sizeof(T));
    }
  }
}

class Map {
 public:
  Map(MapLoop loop, std::span<const Layout> inputs, const Layout& out, int workers)
      : loop_(loop), arity_(static_cast<int>(inputs.size())) {
    const auto operand = [&](int i) -> const Layout& { return i < arity_ ? inputs[i] : out; };
    for (int axis = 0; axis < out.rank(); ++axis) {
      LoopNest::Loop step{out.sizes[axis]};
      for (int i = 0; i <= arity_; ++i) step.strides[i] = byte_stride(operand(i), axis, out.rank());
      outer_.add(step);
    }
    columns_ = outer_.pop();
    rows_ = outer_.pop();
    staged_ = columns_.size < kShortRow && rows_.size > kShortRow;
    for (int i = 0; i <= arity_; ++i) {
      dtypes_[i] = operand(i).dtype;
      staged_ |= columns_.strides[i] != 0 && columns_.strides[i] != size_of(dtypes_[i]);
    }
    constexpr double kNanosecondsPerElement = 0.25;
    parts_ = parts_for(static_cast<double>(out.count()) * kNanosecondsPerElement, workers);
  }

  void operator()(Operands operands, std::byte* /*scratch*/) const {
    Pointers start{};
    for (int i = 0; i <= arity_; ++i) start[i] = operands[i];
    if (parts_ == 1 && outer_.depth() == 0) return run_plane(start, rows_.size, columns_.size);
    run_parts(parts_, [&](int part) { run_part(start, part); });
  }

 private:
  /// Shares out the outermost loop that has enough iterations.
  void run_part(Pointers start, int part) const {
    Range iterations{0, outer_.count()};
    Range rows{0, rows_.size};
    Range columns{0, columns_.size};
    if (iterations.size() >= std::min({int64_t{8} * parts_, rows.size() + 1, columns.size()})) {
      iterations = share(iterations.size(), part, parts_);
    } else if (rows.size() >= std::min(int64_t{8} * parts_, columns.size())) {
      rows = share(rows.size(), part, parts_);
    } else {
      columns = share(columns.size(), part, parts_, 64);
    }
    if (rows.size() == 0 || columns.size() == 0) return;
    LoopNest::advance(start, rows_.strides, rows.begin);
    LoopNest::advance(start, columns_.strides, columns.begin);
    outer_.for_each(start, iterations,
                    [&](const Pointers& at) { run_plane(at, rows.size(), columns.size()); });
  }

  void run_plane(const Pointers& at, int64_t rows, int64_t columns) const {
    if (staged_) return run_staged(at, rows, columns);
    MapArgs args{rows, columns, at[arity_], rows_.strides[arity_]};
    for (int i = 0; i < arity_; ++i) {
      args.in[i] = at[i];
      args.in_stride[i] = rows_.strides[i];
      args.repeats[i] = columns_.strides[i] == 0;
    }
    loop_(args);
  }

  void run_staged(const Pointers& start, int64_t rows, int64_t columns) const {
    // Near-square blocks use whole cache lines on both sides of a transpose.
    const int64_t width = std::min(columns, std::max<int64_t>(32, kStage / rows));
    const int64_t height = kStage / width;
    for (int64_t row = 0; row < rows; row += height) {
      for (int64_t column = 0; column < columns; column += width) {
        Pointers at = start;
        LoopNest::advance(at, rows_.strides, row);
        LoopNest::advance(at, columns_.strides, column);
        run_block(at, std::min(height, rows - row), std::min(width, columns - column));
      }
    }
  }

  /// Runs a block as one row, moving the operands that are not one already through buffers.
  void run_block(const Pointers& at, int64_t rows, int64_t columns) const {
    alignas(64) std::byte buffers[LoopNest::kMaxOperands][kStage * sizeof(double)];
    const auto own = [&](int i) { return Plane{at[i], rows_.strides[i], columns_.strides[i]}; };
    const auto buffer = [&](int i) {
      return Plane{buffers[i], columns * size_of(dtypes_[i]), size_of(dtypes_[i])};
    };
    const auto is_row = [&](int i) {
      return own(i).column == buffer(i).column && (rows == 1 || own(i).row == buffer(i).row);
    };
    const auto move = [&](int i, Plane from, Plane to) {
      dispatch_width(dtypes_[i], [&]<class T>() { move_plane<T>(from, to, rows, columns); });
    };
    MapArgs args{1, rows * columns, is_row(arity_) ? at[arity_] : buffers[arity_]};
    for (int i = 0; i < arity_; ++i) {
      args.repeats[i] = own(i).row == 0 && own(i).column == 0;
      args.in[i] = args.repeats[i] || is_row(i) ? at[i] : buffers[i];
      if (args.in[i] != at[i]) move(i, own(i), buffer(i));
    }
    loop_(args);
    if (!is_row(arity_)) move(arity_, buffer(arity_), own(arity_));
  }

  MapLoop loop_;
  int arity_;
  int parts_ = 1;
  bool staged_ = false;
  std::array<DType, LoopNest::kMaxOperands> dtypes_{};
  LoopNest::Loop rows_;
  LoopNest::Loop columns_;
  LoopNest outer_;
};

Kernel prepare_map(MapLoop loop, std::span<const Layout> inputs, const Layout& out, int workers) {
  if (out.sizes.contains(0)) return {[](Operands, std::byte*) {}};
  return {Map(loop, inputs, out, workers)};
}

}  // namespace

Kernel prepare_elementwise(Opcode opcode, std::span<const Layout> inputs, const Layout& out,
                           int workers) {
  const DType dtype = inputs.back().dtype;
  const MapLoop loop = active_loops().elementwise[index_of(opcode)][index_of(dtype)];
  return prepare_map(loop != nullptr ? loop : portable_elementwise(opcode, dtype), inputs, out,
                     workers);
}

Kernel prepare_copy(const Layout& in, const Layout& out, int workers) {
  const MapLoop loop = active_loops().convert[index_of(in.dtype)][index_of(out.dtype)];
  return prepare_map(loop != nullptr ? loop : portable_convert(in.dtype, out.dtype), {&in, 1}, out,
                     workers);
}

Kernel prepare_iota(int64_t count) {
  return {[count](Operands operands, std::byte*) {
    auto* out = reinterpret_cast<int64_t*>(operands[1]);
    std::iota(out, out + count, *reinterpret_cast<const int64_t*>(operands[0]));
  }};
}

}  // namespace plait::cpu
