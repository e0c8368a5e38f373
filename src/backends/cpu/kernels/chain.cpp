// Cuts the operands of a formula into chunks. What the vector loop cannot read or write where it
// lies goes through a buffer in the first cache.
#include "backends/cpu/kernels/chain.h"

#include <algorithm>

#include "backends/cpu/kernels/subnormals.h"
#include "backends/cpu/simd/loops.h"
#include "core/allocator.h"
#include "core/loop_nest.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

using Kind = ChainPlace::Kind;

/// Elements in a chunk, with buffers and without.
constexpr int64_t kBuffered = 1024;
constexpr int64_t kUnbuffered = 16 * kBuffered;

struct Axis {
  int64_t size = 1;
  /// By operand, in bytes.
  std::array<int64_t, Formula::kMostOperands> strides{};
};

/// The axes, with those that step as one merged. There are at least two.
std::vector<Axis> merged_axes(std::span<const Layout> operands, const Ints& sizes) {
  std::vector<Axis> axes;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    Axis next{sizes[axis]};
    bool merges = !axes.empty();
    for (size_t i = 0; i < operands.size(); ++i) {
      next.strides[i] = byte_stride(operands[i], axis, sizes.size());
      merges = merges && axes.back().strides[i] == next.strides[i] * next.size;
    }
    if (merges) {
      next.size *= axes.back().size;
      axes.pop_back();
    }
    axes.push_back(next);
  }
  if (axes.size() < 2) axes.insert(axes.begin(), 2 - axes.size(), Axis{});
  return axes;
}

class Chain {
 public:
  Chain(const Formula& formula, std::span<const Layout> operands, const Ints& sizes, int workers)
      : loop_(active_loops().chain),
        flushes_subnormals_(formula.flushes_subnormals),
        block_(kChainVectors * active_loops().product32.lanes),
        outer_(merged_axes(operands, sizes)),
        columns_(outer_.back()),
        rows_(outer_[outer_.size() - 2]) {
    outer_.resize(outer_.size() - 2);
    // Short rows would be mostly tails, so those of a chunk are joined.
    joins_rows_ = rows_.size > 1 && columns_.size % block_ != 0 && columns_.size < 4 * block_;
    for (int i = 0; i < std::ssize(operands); ++i) add_place(i, operands[i], i < formula.inputs);
    operands_ = places_.size();
    steps_ = assemble_chain(formula, places_);
    choose_chunks();
    for (Buffer& buffer : buffers_) prepare_copies(buffer, operands[buffer.operand].dtype);

    parts_ = parts_for(chain_nanoseconds(formula, product(sizes)), workers);
  }

  int64_t scratch_bytes() const { return parts_ * part_bytes(); }

  void operator()(Operands operands, std::byte* scratch) const {
    run_parts(parts_, [&](int part) {
      const SubnormalsFlushed flushed(flushes_subnormals_);
      run_chunks(operands, parts_ == 1 ? Range{0, chunks_} : share(chunks_, part, parts_),
                 reinterpret_cast<float*>(scratch + part * part_bytes()));
    });
  }

 private:
  struct Buffer {
    int operand = 0;
    /// For a whole chunk, and for the shorter one that ends a row or a plane.
    std::array<Kernel, 2> copies;
  };

  void add_place(int operand, const Layout& layout, bool is_input) {
    const int64_t row = rows_.strides[operand];
    const int64_t column = columns_.strides[operand];
    constexpr int64_t kBytes = sizeof(float);
    const bool is_usable = layout.dtype == DType::Float32 && (column == 0 || column == kBytes) &&
                           (!joins_rows_ || row == column * columns_.size);
    const Kind kind = !is_input                  ? Kind::Written
                      : is_usable && column == 0 ? Kind::Repeated
                                                 : Kind::Read;
    places_.push_back({kind, is_usable ? row / kBytes : columns_.size});
    if (!is_usable) buffers_.push_back({operand});
  }

  /// A chunk is some whole rows, or part of one.
  void choose_chunks() {
    const int64_t most = buffers_.empty() ? kUnbuffered : kBuffered;
    chunk_ = {std::clamp<int64_t>(most / columns_.size, 1, rows_.size),
              std::min(columns_.size, most)};
    pieces_ = {divide_up(rows_.size, chunk_.rows), divide_up(columns_.size, chunk_.columns)};
    chunks_ = pieces_.rows * pieces_.columns;
    for (const Axis& axis : outer_) chunks_ *= axis.size;
  }

  Area area_at(int64_t row, int64_t column) const {
    return {std::min(chunk_.rows, rows_.size - row),
            std::min(chunk_.columns, columns_.size - column)};
  }

  bool is_short(Area area) const {
    return area.rows < chunk_.rows || area.columns < chunk_.columns;
  }

  void prepare_copies(Buffer& buffer, DType dtype) const {
    const int i = buffer.operand;
    const Area last =
        area_at((pieces_.rows - 1) * chunk_.rows, (pieces_.columns - 1) * chunk_.columns);
    for (const Area area : {chunk_, last}) {
      Kernel& copy = buffer.copies[is_short(area) ? 1 : 0];
      if (copy.run) continue;
      const Layout dense = Layout::contiguous(DType::Float32, {area.rows, area.columns});
      const Layout own{dtype,
                       dense.sizes,
                       {rows_.strides[i] / size_of(dtype), columns_.strides[i] / size_of(dtype)}};
      copy = is_written(buffer) ? prepare_copy(dense, own, 1) : prepare_copy(own, dense, 1);
    }
  }

  bool is_written(const Buffer& buffer) const {
    return places_[buffer.operand].kind == Kind::Written;
  }

  /// A spare cache line keeps the buffers out of each other's cache sets.
  int64_t buffer_elements() const { return round_up(chunk_.rows * chunk_.columns, 16) + 16; }

  int64_t part_bytes() const {
    const auto temporaries = static_cast<int64_t>(places_.size() - operands_);
    const int64_t elements = std::ssize(buffers_) * buffer_elements() + temporaries * block_;
    return round_up(elements * int64_t{sizeof(float)}, kAlignment);
  }

  /// Sets where each operand's part of a chunk starts.
  Area locate(Operands operands, int64_t chunk, float** at) const {
    for (size_t i = 0; i < operands_; ++i) at[i] = reinterpret_cast<float*>(operands[i]);
    if (chunk == 0) return chunk_;
    const auto advance = [&](const Axis& axis, int64_t pieces, int64_t length) {
      const int64_t index = chunk % pieces * length;
      chunk /= pieces;
      for (size_t i = 0; i < operands_; ++i) {
        at[i] =
            reinterpret_cast<float*>(reinterpret_cast<std::byte*>(at[i]) + index * axis.strides[i]);
      }
      return index;
    };
    const int64_t column =
        pieces_.columns > 1 ? advance(columns_, pieces_.columns, chunk_.columns) : 0;
    const int64_t row = advance(rows_, pieces_.rows, chunk_.rows);
    for (auto axis = outer_.rbegin(); axis != outer_.rend(); ++axis) advance(*axis, axis->size, 1);
    return area_at(row, column);
  }

  void run_chunks(Operands operands, Range chunks, float* scratch) const {
    float* at[kMostChainPlaces];
    for (size_t i = operands_; i < places_.size(); ++i, scratch += block_) at[i] = scratch;
    // By buffer, the memory that it stands for, and whether it holds a whole chunk of that.
    std::byte* owners[Formula::kMostOperands];
    bool is_whole[Formula::kMostOperands] = {};
    const auto buffer_at = [&](size_t i) { return scratch + i * buffer_elements(); };

    for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
      const Area area = locate(operands, chunk, at);
      const auto copy = [&](size_t i, void* from, void* to) {
        const std::array pair = {static_cast<std::byte*>(from), static_cast<std::byte*>(to)};
        buffers_[i].copies[is_short(area) ? 1 : 0].run(pair.data(), nullptr);
      };
      for (size_t i = 0; i < buffers_.size(); ++i) {
        auto* owner =
            reinterpret_cast<std::byte*>(std::exchange(at[buffers_[i].operand], buffer_at(i)));
        // A row that every chunk shares, such as a bias, is copied once.
        if (is_whole[i] && owners[i] == owner) continue;
        owners[i] = owner;
        if (is_written(buffers_[i])) continue;
        copy(i, owner, buffer_at(i));
        is_whole[i] = !is_short(area);
      }
      const Area seen = joins_rows_ ? Area{1, area.rows * area.columns} : area;
      loop_({steps_, {places_.data(), operands_}, {at, places_.size()}, seen.rows, seen.columns});
      for (size_t i = 0; i < buffers_.size(); ++i) {
        if (is_written(buffers_[i])) copy(i, buffer_at(i), owners[i]);
      }
    }
  }

  void (*loop_)(const ChainArgs&);
  bool flushes_subnormals_;
  int64_t block_;
  std::vector<Axis> outer_;
  Axis columns_;
  Axis rows_;
  bool joins_rows_ = false;
  std::vector<ChainPlace> places_;
  size_t operands_ = 0;
  std::vector<ChainStep> steps_;
  std::vector<Buffer> buffers_;
  Area chunk_{};
  /// How many chunks a plane has along each axis, and all planes together.
  Area pieces_{};
  int64_t chunks_ = 0;
  int parts_ = 1;
};

}  // namespace

Kernel prepare_chain(const Formula& formula, std::span<const Layout> inputs, const Ints& sizes,
                     int workers) {
  if (sizes.contains(0)) return {[](Operands, std::byte*) {}};
  std::vector<Layout> operands(inputs.begin(), inputs.end());
  for (const Formula::Result& result : formula.results) {
    operands.push_back(Layout::contiguous(result.dtype, sizes));
  }
  Chain chain(formula, operands, sizes, workers);
  const int64_t scratch_bytes = chain.scratch_bytes();
  return {std::move(chain), scratch_bytes};
}

double chain_nanoseconds(const Formula& formula, int64_t count) {
  constexpr double kPerTermOrOperand = 0.05;
  const size_t each = formula.terms.size() + formula.inputs + formula.results.size();
  return static_cast<double>(count) * static_cast<double>(each) * kPerTermOrOperand;
}

}  // namespace plait::cpu
