#include "backends/cuda/tasks/tile_plan.h"

#include <algorithm>
#include <limits>
#include <map>

#include "backends/cuda/device/arguments.h"
#include "backends/cuda/kernels/source.h"
#include "compile/rewriter.h"
#include "core/arithmetic.h"
#include "core/sizes/polynomial.h"

namespace plait::cuda {
namespace {

using ir::Primitive;
using ir::Value;

constexpr int kWholeLoop = std::numeric_limits<int>::max();

/// The lowest free bytes, for values that are taken in the order of their first phases.
class SharedMemory {
 public:
  int64_t take(int64_t bytes, int first_phase, int last_phase) {
    std::erase_if(taken_, [&](const auto& entry) { return entry.second.last_phase < first_phase; });
    int64_t offset = 0;
    for (const auto& [start, piece] : taken_) {
      if (offset + bytes <= start) break;
      offset = piece.end;
    }
    taken_[offset] = {round_up(offset + bytes, 16), last_phase};
    size_ = std::max(size_, taken_[offset].end);
    return offset;
  }
  int64_t size() const { return size_; }

 private:
  struct Piece {
    int64_t end;
    int last_phase;
  };
  std::map<int64_t, Piece> taken_;
  int64_t size_ = 0;
};

int64_t registers_of_total(const ir::Node& node, const Ints& sizes) {
  if (node.primitive == Primitive::Matmul) return WarpGrid(sizes[0], sizes[1]).registers();
  return 2 * divide_up(product(sizes), kThreads);
}

}  // namespace

TilePlan::TilePlan(const ir::Graph& body, const ir::Tiling& tiling, int64_t rows)
    : homes(body.values.size()), is_total(body.values.size()), waits(body.nodes.size()) {
  Bindings bindings;
  bindings.set(*as_symbol(tiling.rows), rows);
  for (const auto& value : body.values) sizes.push_back(bindings(value.type.shape));
  for (size_t i = 0; i < body.outputs.size(); ++i) {
    if (tiling.outputs[i].axis != ir::kNoAxis) continue;
    is_total[body.outputs[i]] = true;
    registers += registers_of_total(*body.producer(body.outputs[i]), sizes[body.outputs[i]]);
  }

  for (const ir::Node& node : body.nodes) {
    for (int side = 0; side < 2 && node.primitive == Primitive::Matmul; ++side) {
      multiplies = true;
      const Value operand = compile::base_of(body, node.inputs[side]);
      if (product(body.type(operand).shape).constant() == 1) continue;
      homes[operand].pitch = pitch_of_operand(sizes[operand].back());
    }
  }

  // Barriers divide a tile's work into phases. In the first, products' inputs are loaded.
  std::vector<int> written(body.values.size(), -1);
  std::vector<int> last_read(body.values.size(), -1);
  for (size_t i = 0; i < tiling.input_axes.size(); ++i) {
    const Value input = body.inputs[i + 1];
    if (homes[input].pitch == 0) continue;
    written[input] = 0;
    if (tiling.input_axes[i] == ir::kNoAxis) last_read[input] = kWholeLoop;
  }
  int phase = 0;
  for (size_t i = 0; i < body.nodes.size(); ++i) {
    const ir::Node& node = body.nodes[i];
    if (ir::is_view(node.primitive) || node.inputs.empty()) continue;
    waits[i] = std::ranges::any_of(
        node.inputs, [&](Value input) { return written[compile::base_of(body, input)] == phase; });
    phase += waits[i] ? 1 : 0;
    for (const Value input : node.inputs) {
      int& last = last_read[compile::base_of(body, input)];
      last = std::max(last, phase);
    }
    for (const Value output : node.outputs) written[output] = phase;
  }

  SharedMemory memory;
  const auto place = [&](Value value) {
    if (written[value] < 0 || last_read[value] < 0) return;
    const Ints& own = sizes[value];
    const int64_t pitch = homes[value].pitch;
    const int64_t count = pitch > 0 ? product(own) / own.back() * pitch : product(own);
    homes[value].offset =
        memory.take(count * size_of(body.type(value).dtype), written[value], last_read[value]);
  };
  std::ranges::for_each(body.inputs, place);
  for (const ir::Node& node : body.nodes) std::ranges::for_each(node.outputs, place);
  // At the end, threads that share a total combine it there.
  shared_bytes = std::max<int64_t>(memory.size(), registers > 0 ? 8 * kThreads : 0);
}

}  // namespace plait::cuda
