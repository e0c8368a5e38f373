#include "runtime/instantiate.h"

#include <algorithm>

#include "backends/cpu/kernels/chain.h"
#include "core/allocator.h"
#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/host.h"
#include "ir/callee.h"
#include "runtime/footprint.h"
#include "runtime/operation.h"

namespace plait::runtime {
namespace {

using ir::Primitive;

/// An offset from one of the kernel's operands or from its arena, or a constant's own address.
struct Address {
  static constexpr int kArena = -1;
  int operand = kArena;
  int64_t offset = 0;
  std::byte* constant = nullptr;
};

struct Step {
  cpu::Kernel kernel;
  std::vector<Address> operands;
  bool polls = false;
  const ir::Origin* origin = nullptr;
};

/// The arena holds the buffers, then the operand list of the step that is running, then its
/// scratch.
struct Sequence {
  std::vector<Step> steps;
  int64_t list_offset = 0;
  int64_t scratch_offset = 0;

  void operator()(cpu::Operands operands, std::byte* arena) const {
    run(operands, arena, [] {});
  }

  template <class After>
  void run(cpu::Operands operands, std::byte* arena, const After& after_each) const {
    auto** list = reinterpret_cast<std::byte**>(arena + list_offset);
    for (const Step& step : steps) {
      std::byte** next = list;
      for (const auto& [operand, offset, constant] : step.operands) {
        std::byte* base = constant != nullptr ? constant : operand < 0 ? arena : operands[operand];
        *next++ = base + offset;
      }
      try {
        step.kernel.run(list, arena + scratch_offset);
      } catch (const Error&) {
        rethrow_with_origin(step.origin);
      }
      after_each();
      if (step.polls) poll_interrupt();
    }
  }
};

struct ProbedSequence {
  Sequence sequence;
  std::shared_ptr<Tally> tally;

  void operator()(cpu::Operands operands, std::byte* arena) const {
    if (!tally->count_run()) return sequence(operands, arena);
    std::vector<double> marks;
    marks.reserve(sequence.steps.size() + 1);
    marks.push_back(now());
    sequence.run(operands, arena, [&] { marks.push_back(now()); });
    tally->add_timed_run(marks);
  }
};

/// A variable that a branch leaves alone is copied onto itself, which needs no doing.
cpu::Kernel skipping_self_copy(cpu::Kernel copy) {
  return {[run = std::move(copy.run)](cpu::Operands operands, std::byte* scratch) {
    if (operands[0] != operands[1]) run(operands, scratch);
  }};
}

/// For a kernel of one input and one output, with a bool after them.
cpu::Kernel skipping_if_done(cpu::Kernel kernel) {
  return {[run = std::move(kernel.run)](cpu::Operands operands, std::byte* scratch) {
            if (*operands[2] == std::byte{0}) run(operands, scratch);
          },
          kernel.scratch_bytes};
}

class Instantiation {
 public:
  Instantiation(const Program& program, const Setting& setting)
      : program_(program),
        graph_(program.graph),
        setting_(setting),
        layouts_(graph_.values.size()),
        addresses_(graph_.values.size()) {
    for (const Dim& bytes : program.buffers) {
      offsets_.push_back(arena_bytes_);
      arena_bytes_ = checked_add(arena_bytes_, checked_add(setting.sizes(bytes), kAlignment - 1)) /
                     kAlignment * kAlignment;
    }
    for (int i = 0; i < std::ssize(graph_.inputs); ++i) {
      layouts_[graph_.inputs[i]] = setting.inputs[i];
      addresses_[graph_.inputs[i]] = {i};
    }
  }

  cpu::Kernel finish() && {
    for (int i = 0; i < std::ssize(graph_.nodes); ++i) add(graph_.nodes[i], i);
    int64_t list_bytes = 0;
    int64_t scratch_bytes = 0;
    for (const Step& step : steps_) {
      list_bytes =
          std::max<int64_t>(list_bytes, std::ssize(step.operands) * int64_t{sizeof(void*)});
      scratch_bytes = std::max(scratch_bytes, step.kernel.scratch_bytes);
    }
    const int64_t scratch_offset = checked_add(arena_bytes_, round_up(list_bytes, kAlignment));
    const int64_t bytes = checked_add(scratch_offset, round_up(scratch_bytes, kAlignment));
    Sequence sequence{std::move(steps_), arena_bytes_, scratch_offset};
    if (setting_.probe.recorder == nullptr) return {std::move(sequence), bytes};
    for (size_t i = 0; i < tallied_.size(); ++i) {
      tallied_[i].idle_bytes += bytes - sequence.steps[i].kernel.scratch_bytes;
    }
    auto tally = std::make_shared<Tally>(setting_.probe, std::move(tallied_));
    return {ProbedSequence{std::move(sequence), std::move(tally)}, bytes};
  }

 private:
  void add(const ir::Node& node, int index) {
    if (node.primitive == Primitive::Constant) {
      layouts_[node.outputs[0]] = node.attributes.constant->layout();
      addresses_[node.outputs[0]].constant = node.attributes.constant->data();
    } else if (ir::is_view(node.primitive)) {
      add_view(node);
    } else {
      add_step(node, index);
    }
  }

  void add_view(const ir::Node& node) {
    const Layout& in = layouts_[node.inputs[0]];
    const auto view = view_of(node.primitive, node.attributes, setting_.sizes, in);
    if (!view) fail<InternalError>("a reshape of {} was planned as a view.", in.sizes);
    layouts_[node.outputs[0]] = view->layout;
    addresses_[node.outputs[0]] = addresses_[node.inputs[0]];
    addresses_[node.outputs[0]].offset += view->offset * size_of(in.dtype);
  }

  void place(ir::Value value) {
    const auto [kind, index] = program_.places[value];
    const ir::Type& type = graph_.type(value);
    layouts_[value] = Layout::contiguous(type.dtype, setting_.sizes(type.shape));
    if (kind == Place::Kind::Buffer) {
      addresses_[value].offset = offsets_[index];
    } else {
      addresses_[value].operand = static_cast<int>(graph_.inputs.size()) + index;
      if (graph_.outputs[index] == value) layouts_[value] = setting_.outputs[index];
    }
  }

  /// Gives the probe for the programs that the node holds.
  Probe add_probe(const ir::Node& node, int index, std::span<const Layout> inputs,
                  std::span<const Layout> outputs) {
    Recorder* recorder = setting_.probe.recorder;
    if (recorder == nullptr) return {};
    if (in_use_.empty() && setting_.probe.makes_spans) {
      in_use_ = buffers_in_use(program_, setting_.sizes);
    }
    const int site = recorder->site_of(setting_.probe.site, node, &node);
    const bool does_work =
        (node.attributes.graphs.empty() || node.attributes.tiling) && !is_cached(index);
    tallied_.push_back(
        {site, does_work ? work_of(node.primitive, node.attributes, inputs, outputs) : ir::Work{},
         in_use_.empty() ? 0 : -in_use_[index]});
    return {recorder, site};
  }

  bool is_cached(int index) const {
    return std::ranges::binary_search(program_.cached_packs, index);
  }

  cpu::Kernel kernel_of(const ir::Node& node, std::span<const Layout> inputs,
                        std::span<const Layout> outputs) const {
    const ir::Attributes& with = node.attributes;
    const int workers = setting_.workers;
    if (with.callee) return with.callee->prepare(inputs, outputs, workers);
    if (with.formula) return cpu::prepare_chain(*with.formula, inputs, outputs[0].sizes, workers);
    return prepare_kernel(node.primitive, with, setting_.sizes, inputs, outputs[0], workers);
  }

  void add_step(const ir::Node& node, int index) {
    Step& step = steps_.emplace_back();
    std::vector<Layout> operands;
    operands.reserve(node.inputs.size() + node.outputs.size());
    for (const ir::Value output : node.outputs) place(output);
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const ir::Value value : *values) {
        operands.push_back(layouts_[value]);
        step.operands.push_back(addresses_[value]);
      }
    }
    const auto inputs = std::span(operands).first(node.inputs.size());
    const auto outputs = std::span(operands).last(node.outputs.size());
    const bool interruptible = setting_.interruptible && index < program_.commit;
    const std::vector<Program>& nested = program_.nested[index];
    const Probe probe = add_probe(node, index, inputs, outputs);
    if (!nested.empty()) {
      const Setting inner{setting_.sizes, inputs, outputs, setting_.workers, interruptible, probe};
      step.kernel = instantiate_nested(node, nested, inner);
      return;
    }
    step.origin = node.attributes.origin.get();
    step.kernel = kernel_of(node, inputs, outputs);
    if (is_cached(index)) {
      step.operands.push_back({static_cast<int>(graph_.inputs.size() + graph_.outputs.size())});
      step.kernel = skipping_if_done(std::move(step.kernel));
    }
    if (node.primitive == Primitive::Convert && inputs[0].dtype == outputs[0].dtype &&
        inputs[0].strides == outputs[0].strides) {
      step.kernel = skipping_self_copy(std::move(step.kernel));
    }
    // Reading the clock is only worth it after a step that may have taken a while.
    step.polls = interruptible && outputs[0].count() >= 1 << 14;
  }

  const Program& program_;
  const ir::Graph& graph_;
  const Setting& setting_;
  std::vector<Layout> layouts_;
  std::vector<Address> addresses_;
  std::vector<int64_t> offsets_;
  int64_t arena_bytes_ = 0;
  std::vector<Step> steps_;
  /// Only under a probe: by step, and by node.
  std::vector<Tally::Step> tallied_;
  std::vector<int64_t> in_use_;
};

}  // namespace

cpu::Kernel instantiate(const Program& program, const Setting& setting) {
  return Instantiation(program, setting).finish();
}

}  // namespace plait::runtime
