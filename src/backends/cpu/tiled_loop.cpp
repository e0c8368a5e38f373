// Runs a tiled loop. Each worker takes a fixed run of tiles and keeps totals of its own, which are
// combined in the workers' order, so the result does not depend on timing.
#include <algorithm>
#include <atomic>
#include <map>

#include "backends/cpu/backend.h"
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/wide_totals.h"
#include "backends/cpu/schedule.h"
#include "core/allocator.h"
#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/interrupt.h"
#include "core/machine.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

/// An output that the tiles are combined into.
struct Total {
  /// Among the loop's operands.
  int operand = 0;
  Combiner combiner{};
  Layout layout;
  Kernel combine;
  /// In a worker's scratch: its total, and where the body leaves a tile's share of it. A product
  /// adds its share to the total itself, and has no such place.
  int64_t total_offset = 0;
  std::optional<int64_t> share_offset;
  /// Where a float32 sum over many tiles keeps its digits.
  std::optional<int64_t> wide_offset;

  WideTotals wide(std::byte* own) const { return {own + wide_offset.value_or(0), layout.count()}; }

  void add(std::byte* total, std::byte* more) const {
    combine.run(std::array{total, more, total}.data(), nullptr);
  }
};

/// Part of a total: where it is in the loop's operand, and in a worker's scratch.
struct Piece {
  int operand = 0;
  int64_t offset = 0;
  int64_t scratch_offset = 0;
  size_t combiner = 0;
};

class TiledLoop {
 public:
  TiledLoop(const ir::Tiling& tiling, const runtime::Program& body, const runtime::Setting& setting)
      : extent_(setting.sizes(tiling.extent)), interruptible_(setting.interruptible) {
    schedule_ = choose_schedule(extent_, estimate_cost(tiling, body, setting.sizes),
                                setting.workers, cache_bytes());
    if (tiling.forced_rows > 0) schedule_ = {tiling.forced_rows, setting.workers};
    schedule_.rows = std::min(schedule_.rows, std::max<int64_t>(extent_, 1));

    const size_t operands = setting.inputs.size() + setting.outputs.size();
    reserve(static_cast<int64_t>((operands + 1) * sizeof(void*)));
    for (size_t i = 0; i < setting.inputs.size(); ++i) {
      steps_.push_back(step_of(setting.inputs[i], tiling.input_axes[i]));
    }
    for (size_t i = 0; i < setting.outputs.size(); ++i) {
      if (tiling.outputs[i].axis == ir::kNoAxis) {
        const ir::Node* producer = body.graph.producer(body.graph.outputs[i]);
        add_total(tiling.outputs[i].combiner, setting.outputs[i],
                  producer->attributes.epilogue.accumulate);
      }
      steps_.push_back(step_of(setting.outputs[i], tiling.outputs[i].axis));
    }
    if (schedule_.parts > 1) plan_pieces();
    int64_t arena_bytes = 0;
    for (int part = 0; part < schedule_.parts; ++part) {
      const int64_t rows = rows_of_part(extent_, schedule_, part).size();
      for (const int64_t length : {std::min(rows, schedule_.rows), rows % schedule_.rows}) {
        if (length == 0 || bodies_.contains(length)) continue;
        bodies_[length] = instantiate_body(tiling, body, setting, length);
        arena_bytes = std::max(arena_bytes, bodies_[length].scratch_bytes);
      }
    }
    arena_offset_ = reserve(arena_bytes);
  }

  int64_t scratch_bytes() const { return checked_multiply(part_bytes_, schedule_.parts); }

  void operator()(Operands operands, std::byte* scratch) const {
    std::atomic<bool> failed = false;
    run_parts(schedule_.parts, [&](int part) {
      try {
        run_part(operands, scratch + part * part_bytes_, part, failed);
      } catch (...) {
        failed = true;
        throw;
      }
    });
    if (schedule_.parts > 1) combine_workers(operands, scratch);
  }

 private:
  int64_t reserve(int64_t bytes) {
    return std::exchange(part_bytes_, checked_add(part_bytes_, round_up(bytes, kAlignment)));
  }

  /// The bytes by which an operand moves for each row of the loop.
  int64_t step_of(const Layout& layout, int axis) const {
    if (axis == ir::kNoAxis || extent_ == 0 || layout.sizes.contains(0)) return 0;
    return layout.sizes[axis] / extent_ * layout.strides[axis] * size_of(layout.dtype);
  }

  void add_total(Combiner combiner, const Layout& layout, bool accumulates) {
    Total& total = totals_.emplace_back(Total{static_cast<int>(steps_.size()), combiner, layout});
    total.combine = prepare_elementwise(opcode_of(combiner), std::array{layout, layout}, layout, 1);
    if (schedule_.parts > 1) total.total_offset = reserve(layout.bytes());
    if (!accumulates) total.share_offset = reserve(layout.bytes());
    // A large weight's gradient goes without, which would triple each worker's memory for it.
    constexpr int64_t kLargestWideProduct = 4096;
    if (combiner == Combiner::Sum && layout.dtype == DType::Float32 &&
        extent_ / schedule_.parts / schedule_.rows > WideTotals::kRun &&
        (!accumulates || layout.count() <= kLargestWideProduct)) {
      total.wide_offset = reserve(WideTotals::bytes_for(layout.count()));
    }
  }

  /// Cuts the totals into pieces, so that all workers can share the combining of them.
  void plan_pieces() {
    constexpr int64_t kPiece = 4096;
    double elements = 0;
    for (const Total& total : totals_) {
      const int64_t count = total.layout.count();
      for (int64_t first = 0; first < count; first += kPiece) {
        const Layout row =
            Layout::contiguous(total.layout.dtype, {std::min(kPiece, count - first)});
        if (first == 0 || row.count() < kPiece) {
          combiners_.push_back(
              prepare_elementwise(opcode_of(total.combiner), std::array{row, row}, row, 1));
        }
        const int64_t offset = first * size_of(row.dtype);
        pieces_.push_back(
            {total.operand, offset, total.total_offset + offset, combiners_.size() - 1});
      }
      elements += static_cast<double>(count);
    }
    // Most of what it reads is in another core's cache.
    constexpr double kNanosecondsPerElement = 0.5;
    combining_parts_ =
        parts_for(elements * (schedule_.parts - 1) * kNanosecondsPerElement, schedule_.parts);
  }

  void combine_workers(Operands operands, std::byte* scratch) const {
    run_parts(combining_parts_, [&](int own) {
      const Range some = share(std::ssize(pieces_), own, combining_parts_);
      for (const Piece& piece : std::span(pieces_).subspan(some.begin, some.size())) {
        std::byte* total = operands[piece.operand] + piece.offset;
        for (int part = 1; part < schedule_.parts; ++part) {
          std::byte* more = scratch + part * part_bytes_ + piece.scratch_offset;
          combiners_[piece.combiner].run(std::array{total, more, total}.data(), nullptr);
        }
      }
    });
  }

  Kernel instantiate_body(const ir::Tiling& tiling, const runtime::Program& body,
                          const runtime::Setting& setting, int64_t rows) const {
    const auto cut = [&](Layout layout, int axis) {
      if (axis != ir::kNoAxis) layout.sizes[axis] = layout.sizes[axis] / extent_ * rows;
      return layout;
    };
    std::vector<Layout> inputs = {Layout{DType::Int64}};
    std::vector<Layout> outputs;
    for (size_t i = 0; i < setting.inputs.size(); ++i) {
      inputs.push_back(cut(setting.inputs[i], tiling.input_axes[i]));
    }
    for (size_t i = 0; i < setting.outputs.size(); ++i) {
      outputs.push_back(cut(setting.outputs[i], tiling.outputs[i].axis));
    }
    // Workers that the loop has no rows for can still share the kernels of its body.
    runtime::Setting inner{Device::Cpu, setting.sizes, inputs, outputs,
                           schedule_.parts == 1 ? setting.workers : 1};
    inner.probe = setting.probe;
    inner.sizes.set(*as_symbol(tiling.rows), rows);
    return instantiate(body, inner);
  }

  void run_part(Operands operands, std::byte* own, int part,
                const std::atomic<bool>& failed) const {
    const auto total_of = [&](const Total& total) {
      return part == 0 ? operands[total.operand] : own + total.total_offset;
    };
    int64_t start = 0;
    auto** list = reinterpret_cast<std::byte**>(own);
    list[0] = reinterpret_cast<std::byte*>(&start);
    std::copy_n(operands, steps_.size(), list + 1);
    for (const Total& total : totals_) {
      fill_identity(total.combiner, total.layout.dtype, total_of(total), total.layout.count());
      list[1 + total.operand] = total.share_offset ? own + *total.share_offset : total_of(total);
      if (total.wide_offset) total.wide(own).clear();
    }
    int64_t tiles = 0;
    const Range rows = rows_of_part(extent_, schedule_, part);
    for (start = rows.begin; start < rows.end && !failed; start += schedule_.rows) {
      if (interruptible_ && start > 0) check_for_stop();
      for (size_t i = 0; i < steps_.size(); ++i) {
        if (steps_[i] != 0) list[1 + i] = operands[i] + start * steps_[i];
      }
      bodies_.at(std::min(rows.end - start, schedule_.rows)).run(list, own + arena_offset_);
      const bool ends_run = ++tiles % WideTotals::kRun == 0;
      for (const Total& total : totals_) {
        if (total.share_offset) total.add(total_of(total), own + *total.share_offset);
        if (total.wide_offset && ends_run) total.wide(own).take_from(total_of(total));
      }
    }
    for (const Total& total : totals_) {
      if (total.wide_offset) total.wide(own).add_to(total_of(total));
    }
  }

  int64_t extent_;
  bool interruptible_;
  Schedule schedule_;
  std::vector<int64_t> steps_;
  std::vector<Total> totals_;
  std::vector<Piece> pieces_;
  std::vector<Kernel> combiners_;
  int combining_parts_ = 1;
  /// By the length of a tile.
  std::map<int64_t, Kernel> bodies_;
  /// A worker's scratch holds the body's operand list, the totals, then the body's arena.
  int64_t arena_offset_ = 0;
  int64_t part_bytes_ = 0;
};

}  // namespace

Kernel prepare_tiled(const ir::Tiling& tiling, const runtime::Program& body,
                     const runtime::Setting& setting) {
  TiledLoop loop(tiling, body, setting);
  const int64_t scratch_bytes = loop.scratch_bytes();
  return {std::move(loop), scratch_bytes};
}

}  // namespace plait::cpu
