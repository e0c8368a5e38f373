// Runs a Bands node. Each worker takes a fixed share of an image's lines, and moves down it a band
// at a time. Between two stages it keeps a buffer of a few lines. Those that the next band needs
// again move to the top, so only the halo where two workers meet is computed twice.
#include <algorithm>
#include <cstring>
#include <map>

#include "backends/cpu/backend.h"
#include "backends/cpu/band_schedule.h"
#include "backends/cpu/packed.h"
#include "backends/cpu/schedule.h"
#include "core/fail.h"
#include "core/interrupt.h"
#include "core/thread_pool.h"

namespace plait::cpu {
namespace {

class BandedLoop {
 public:
  BandedLoop(const ir::Banding& banding, std::span<const runtime::Program> programs,
             const runtime::Setting& setting)
      : images_(setting.inputs[0].sizes[0]), interruptible_(setting.interruptible) {
    const Context context{banding, programs, setting, stages_of(banding, programs, setting)};
    const BandPlan plan =
        plan_bands(context.stages, images_, setting.workers, banding.forced_lines);
    for (size_t stage = 0; stage < programs.size(); ++stage) {
      operand_steps_.push_back(steps_of(context, stage));
    }
    buffer_offsets_.resize(programs.size());
    std::map<Shaping, size_t> known;
    for (int part = 0; part < plan.parts; ++part) {
      launches_.push_back(plan.lines == 0 ? launch_whole(context)
                                          : launch_bands(context, plan, part, known));
    }
    if (plan.lines == 0) images_ = 1;
    // The offsets have been the buffers' sizes so far.
    part_bytes_ = round_up(std::ssize(operand_steps_[0]) * int64_t{sizeof(void*)}, kAlignment);
    for (int64_t& offset : buffer_offsets_) {
      part_bytes_ += round_up(std::exchange(offset, part_bytes_), kAlignment);
    }
    arena_offset_ = part_bytes_;
    for (const Kernel& kernel : kernels_) {
      part_bytes_ =
          std::max(part_bytes_, arena_offset_ + round_up(kernel.scratch_bytes, kAlignment));
    }
  }

  int64_t scratch_bytes() const { return checked_multiply(part_bytes_, std::ssize(launches_)); }

  void operator()(Operands operands, std::byte* scratch) const {
    run_parts(static_cast<int>(launches_.size()), [&](int part) {
      for (int64_t image = 0; image < images_; ++image) {
        for (const Launch& launch : launches_[part]) {
          run(launch, image, operands, scratch + part * part_bytes_);
        }
        if (interruptible_) check_for_stop();
      }
    });
  }

 private:
  /// What is needed only while the launches are planned.
  struct Context {
    const ir::Banding& banding;
    std::span<const runtime::Program> programs;
    const runtime::Setting& setting;
    std::vector<BandStage> stages;
  };

  /// A stage, and the values of the banding's symbols.
  struct Shaping {
    size_t stage = 0;
    int64_t images = 0;
    int64_t input_lines = 0;
    int64_t lines = 0;
    int64_t before = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the comparison with 0 for one.
    auto operator<=>(const Shaping&) const = default;
  };

  /// One run of a stage.
  struct Launch {
    size_t stage = 0;
    size_t kernel = 0;
    int64_t first_input_line = 0;
    int64_t first_line = 0;
    /// The bytes of its buffer that move to the top first. The new lines follow them.
    Range kept;
  };

  /// The bytes by which one of the node's operands moves, for a stage.
  struct OperandSteps {
    int64_t image = 0;
    int64_t line = 0;
  };

  static Bindings sizes_for(const ir::Banding& banding, Bindings sizes, const Shaping& shaping) {
    sizes.set(*as_symbol(banding.images), shaping.images);
    sizes.set(*as_symbol(banding.input_lines), shaping.input_lines);
    sizes.set(*as_symbol(banding.output_lines), shaping.lines);
    sizes.set(*as_symbol(banding.before), shaping.before);
    return sizes;
  }

  static std::vector<BandStage> stages_of(const ir::Banding& banding,
                                          std::span<const runtime::Program> programs,
                                          const runtime::Setting& setting) {
    std::vector<BandStage> stages;
    for (const auto& [lines, before, stride, reach] : banding.stages) {
      const ir::Graph& graph = programs[stages.size()].graph;
      BandStage stage{stages.empty() ? setting.inputs[0].sizes[1] : stages.back().lines,
                      setting.sizes(lines), setting.sizes(before), stride, reach};
      const Bindings sizes =
          sizes_for(banding, setting.sizes, {0, 1, stage.input_lines, stage.lines, stage.before});
      stage.layout = Layout::contiguous(DType::Float32, sizes(graph.type(graph.outputs[0]).shape));
      stage.nanoseconds_per_line = estimate_nanoseconds(graph, sizes) /
                                   static_cast<double>(std::max<int64_t>(stage.lines, 1));
      stage.weight_bytes = packed_weight_bytes(graph, sizes);
      stage.is_winograd = std::ranges::any_of(
          graph.nodes, [](const ir::Node& node) { return node.is(kWinogradConvolve); });
      stages.push_back(stage);
    }
    return stages;
  }

  static std::vector<OperandSteps> steps_of(const Context& context, size_t stage) {
    const ir::Graph& graph = context.programs[stage].graph;
    const auto steps_in = [](const Layout& layout, int axis) {
      return layout.strides[axis] * size_of(layout.dtype);
    };
    std::vector<OperandSteps> steps(graph.inputs.size());
    for (size_t i = 1; i < graph.inputs.size(); ++i) {
      const Shape& shape = graph.type(graph.inputs[i]).shape;
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        const int64_t step = steps_in(context.setting.inputs[i], axis);
        if (identical(shape[axis], context.banding.images)) steps[i].image = step;
        if (identical(shape[axis], context.banding.output_lines)) steps[i].line = step;
      }
    }
    const Layout& in = context.setting.inputs[0];
    const Layout& out = context.setting.outputs[0];
    steps[0] = {steps_in(in, 0), steps_in(in, 1)};
    steps.push_back({steps_in(out, 0), steps_in(out, 1)});
    return steps;
  }

  size_t add_kernel(const Context& context, const Shaping& shaping, int workers) {
    const runtime::Program& program = context.programs[shaping.stage];
    const ir::Graph& graph = program.graph;
    runtime::Setting setting{Device::Cpu,
                             sizes_for(context.banding, context.setting.sizes, shaping)};
    std::vector<Layout> inputs(context.setting.inputs.begin(), context.setting.inputs.end());
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i].sizes = setting.sizes(graph.type(graph.inputs[i]).shape);
    }
    if (shaping.stage > 0) inputs[0] = Layout::contiguous(DType::Float32, inputs[0].sizes);
    const Layout output =
        Layout::contiguous(DType::Float32, setting.sizes(graph.type(graph.outputs[0]).shape));
    setting.inputs = inputs;
    setting.outputs = {&output, 1};
    setting.workers = workers;
    setting.probe = context.setting.probe;
    kernels_.push_back(instantiate(program, setting));
    return kernels_.size() - 1;
  }

  void reserve_buffer(size_t stage, int64_t bytes) {
    if (stage + 1 < buffer_offsets_.size()) {
      buffer_offsets_[stage] = std::max(buffer_offsets_[stage], bytes);
    }
  }

  std::vector<Launch> launch_whole(const Context& context) {
    std::vector<Launch> launches;
    for (const BandStage& stage : context.stages) {
      const Shaping shaping{launches.size(), images_, stage.input_lines, stage.lines, stage.before};
      reserve_buffer(shaping.stage, checked_multiply(images_, stage.layout.bytes()));
      launches.push_back({shaping.stage, add_kernel(context, shaping, context.setting.workers)});
    }
    return launches;
  }

  std::vector<Launch> launch_bands(const Context& context, const BandPlan& plan, int part,
                                   std::map<Shaping, size_t>& known) {
    const std::vector<BandStage>& stages = context.stages;
    const Range own = share(stages.back().lines, part, plan.parts);
    const int64_t step = std::ranges::any_of(stages, &BandStage::is_winograd) ? 4 : 1;
    const int64_t bands = divide_up(own.size(), round_up(plan.lines, step));
    std::vector<Launch> launches;
    // By stage, the lines in its buffer.
    std::vector<Range> held(stages.size());
    for (int64_t band = 0; band < bands; ++band) {
      const Range some = share(own.size(), band, bands, step);
      const auto start = std::ssize(launches);
      Range wanted{own.begin + some.begin, own.begin + some.end};
      for (size_t i = stages.size(); i-- > 0 && wanted.size() > 0;) {
        const BandStage& stage = stages[i];
        const Range fresh{std::max(wanted.begin, held[i].end), wanted.end};
        const Range needed = stage.needs(fresh);
        Launch launch{i, kNoKernel, needed.begin, fresh.begin};
        if (wanted.begin < held[i].end) {
          launch.kept = {(wanted.begin - held[i].begin) * stage.line_bytes(),
                         held[i].size() * stage.line_bytes()};
        }
        if (fresh.size() > 0) {
          const Shaping shaping{i, 1, needed.size(), fresh.size(),
                                needed.begin - (fresh.begin * stage.stride - stage.before)};
          if (!known.contains(shaping)) known[shaping] = add_kernel(context, shaping, 1);
          launch.kernel = known[shaping];
        }
        launches.insert(launches.begin() + start, launch);
        reserve_buffer(i, wanted.size() * stage.line_bytes());
        held[i] = std::exchange(wanted, needed);
      }
    }
    return launches;
  }

  /// A worker's scratch holds a stage's operand list, the buffers, then the stage's arena.
  void run(const Launch& launch, int64_t image, Operands operands, std::byte* own) const {
    std::byte* buffer = own + buffer_offsets_[launch.stage];
    std::memmove(buffer, buffer + launch.kept.begin, launch.kept.size());
    if (launch.kernel == kNoKernel) return;
    const std::vector<OperandSteps>& steps = operand_steps_[launch.stage];
    auto** list = reinterpret_cast<std::byte**>(own);
    for (size_t i = 0; i < steps.size(); ++i) {
      const int64_t line = i == 0 ? launch.first_input_line : launch.first_line;
      list[i] = operands[i] + image * steps[i].image + line * steps[i].line;
    }
    if (launch.stage > 0) list[0] = own + buffer_offsets_[launch.stage - 1];
    if (launch.stage + 1 < buffer_offsets_.size())
      list[steps.size() - 1] = buffer + launch.kept.size();
    kernels_[launch.kernel].run(list, own + arena_offset_);
  }

  /// For a band whose lines are all in the buffer already.
  static constexpr size_t kNoKernel = SIZE_MAX;

  int64_t images_;
  bool interruptible_;
  /// By stage, then by operand.
  std::vector<std::vector<OperandSteps>> operand_steps_;
  std::vector<Kernel> kernels_;
  /// By part, for one image.
  std::vector<std::vector<Launch>> launches_;
  /// By stage. The last has an empty one.
  std::vector<int64_t> buffer_offsets_;
  int64_t arena_offset_ = 0;
  int64_t part_bytes_ = 0;
};

}  // namespace

Kernel prepare_banded(const ir::Banding& banding, std::span<const runtime::Program> stages,
                      const runtime::Setting& setting) {
  BandedLoop loop(banding, stages, setting);
  const int64_t scratch_bytes = loop.scratch_bytes();
  return {std::move(loop), scratch_bytes};
}

}  // namespace plait::cpu
