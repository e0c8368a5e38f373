#include "runtime/instantiate.h"

#include <algorithm>

#include "core/allocator.h"
#include "core/arithmetic.h"
#include "core/fail.h"
#include "runtime/back_to_back.h"
#include "runtime/backend.h"

namespace plait::runtime {
namespace {

using ir::Primitive;

/// An offset from one of the kernel's operands or arenas, or a constant's own address.
struct Address {
  static constexpr int kArena = -1;
  static constexpr int kHostArena = -2;
  int operand = kArena;
  int64_t offset = 0;
  std::byte* constant = nullptr;
};

struct Launch {
  Kernel kernel;
  std::vector<Address> operands;
  bool on_host = true;
  /// Whether work on a GPU that may have failed must be checked first: it is the first to write a
  /// variable, or it may act on the host, as a print or the read of a dataset does.
  bool checks = false;
  /// Whether the GPU could make that check by itself, since all the variables lie there.
  bool may_skip = false;
  bool polls = false;
  /// For the first launch to write a variable, the operand that is the function to call before it.
  int on_commit = -1;
  const ir::Origin* origin = nullptr;
};

/// The arena holds the buffers, then the scratch of the kernel that is running. The host's arena
/// holds that kernel's operand list, then the same two for the host. On the CPU it ends the other.
struct Sequence {
  std::vector<Launch> launches;
  Backend* backend = nullptr;
  int64_t scratch_offset = 0;
  int64_t host_scratch_offset = 0;
  /// 0 on the CPU.
  int64_t host_bytes = 0;
  bool waits_at_end = false;

  void operator()(Operands operands, std::byte* arena) const {
    run(operands, arena, [] {});
  }

  template <class After>
  void run(Operands operands, std::byte* arena, const After& after_each) const {
    if (host_bytes == 0) return run(operands, arena, arena + scratch_offset, after_each);
    const Block host(host_bytes);
    run(operands, arena, host.data(), after_each);
  }

  template <class After>
  void run(Operands operands, std::byte* arena, std::byte* host, const After& after_each) const {
    auto** list = reinterpret_cast<std::byte**>(host);
    for (const Launch& launch : launches) {
      if (launch.may_skip && (waits_at_end || BackToBack::current() != nullptr)) {
        backend->skip_after_errors(true);
      } else if (launch.checks) {
        backend->check();
      }
      // It may move outputs, so it comes before their addresses are read.
      if (launch.on_commit >= 0) {
        (*reinterpret_cast<const std::function<void()>*>(operands[launch.on_commit]))();
      }
      std::byte** next = list;
      for (const auto& [operand, offset, constant] : launch.operands) {
        std::byte* base = constant != nullptr          ? constant
                          : operand >= 0               ? operands[operand]
                          : operand == Address::kArena ? arena
                                                       : host;
        *next++ = base + offset;
      }
      try {
        launch.kernel.run(list,
                          launch.on_host ? host + host_scratch_offset : arena + scratch_offset);
      } catch (const Error&) {
        rethrow_with_origin(launch.origin);
      }
      after_each();
      if (launch.polls) poll_between_calls();
    }
  }
};

struct ProbedSequence {
  Sequence sequence;
  std::shared_ptr<Tally> tally;

  void operator()(Operands operands, std::byte* arena) const {
    if (!tally->count_run()) return sequence(operands, arena);
    std::vector<Mark> marks;
    marks.reserve(sequence.launches.size() + 1);
    const auto mark = [&] { marks.push_back(sequence.backend->mark()); };
    mark();
    sequence.run(operands, arena, mark);
    tally->add_timed_run(sequence.backend->seconds_at(marks));
  }
};

/// Appends to `offsets` where each buffer starts, after `start`, and gives where the last ends.
int64_t lay_out(std::span<const Dim> buffers, const Bindings& sizes, int64_t start,
                int64_t alignment, std::vector<int64_t>& offsets) {
  for (const Dim& bytes : buffers) {
    offsets.push_back(start);
    start = checked_add(start, checked_add(sizes(bytes), alignment - 1)) / alignment * alignment;
  }
  return start;
}

/// Of the list for the launch with the most operands.
int64_t operand_list_bytes(const ir::Graph& graph) {
  size_t most = 1;
  size_t count = 0;
  for (const ir::Node& node : graph.nodes) {
    count = (node.attributes.shares_launch ? count : 0) + node.inputs.size() + node.outputs.size();
    most = std::max(most, count);
  }
  return round_up(static_cast<int64_t>(most * sizeof(void*)), kAlignment);
}

/// A variable that a branch leaves alone is copied onto itself, which needs no doing.
Kernel skipping_self_copy(Kernel copy) {
  return {[run = std::move(copy.run)](Operands operands, std::byte* scratch) {
    if (operands[0] != operands[1]) run(operands, scratch);
  }};
}

class Instantiation {
 public:
  Instantiation(const Program& program, const Setting& setting)
      : program_(program),
        graph_(program.graph),
        setting_(setting),
        backend_(backend_of(setting.device)),
        layouts_(graph_.values.size()),
        addresses_(graph_.values.size()) {
    arena_bytes_ = lay_out(program.buffers, setting.sizes, 0,
                           is_on_cpu() ? kAlignment : kDeviceAlignment, offsets_);
    host_bytes_ = lay_out(program.host_buffers, setting.sizes, operand_list_bytes(graph_),
                          kAlignment, host_offsets_);
    for (int i = 0; i < std::ssize(graph_.inputs); ++i) {
      layouts_[graph_.inputs[i]] = setting.inputs[i];
      addresses_[graph_.inputs[i]] = {i};
    }
  }

  Kernel finish() && {
    for (int i = 0; i < std::ssize(graph_.nodes); ++i) add(graph_.nodes[i], i);
    int64_t scratch_bytes = 0;
    int64_t host_scratch_bytes = 0;
    for (const Launch& launch : launches_) {
      int64_t& most = launch.on_host ? host_scratch_bytes : scratch_bytes;
      most = std::max(most, round_up(launch.kernel.scratch_bytes, kAlignment));
    }
    const int64_t host_bytes = checked_add(host_bytes_, host_scratch_bytes);
    const int64_t bytes = checked_add(arena_bytes_, is_on_cpu() ? host_bytes : scratch_bytes);
    Sequence sequence{
        std::move(launches_), &backend_, arena_bytes_, host_bytes_, is_on_cpu() ? 0 : host_bytes,
        program_.waits_at_end};
    if (setting_.probe.recorder == nullptr) return {std::move(sequence), bytes};
    for (size_t i = 0; i < tallied_.size(); ++i) {
      const Launch& launch = sequence.launches[i];
      const bool uses_arena = is_on_cpu() || !launch.on_host;
      tallied_[i].idle_bytes += bytes - (uses_arena ? launch.kernel.scratch_bytes : 0);
    }
    auto tally = std::make_shared<Tally>(setting_.probe, setting_.device, std::move(tallied_));
    return {ProbedSequence{std::move(sequence), std::move(tally)}, bytes};
  }

 private:
  bool is_on_cpu() const { return setting_.device == Device::Cpu; }

  int commit_operand() const {
    return static_cast<int>(graph_.inputs.size() + graph_.outputs.size());
  }

  void add(const ir::Node& node, int index) {
    if (node.primitive == Primitive::Constant) {
      layouts_[node.outputs[0]] = node.attributes.constant->layout();
      addresses_[node.outputs[0]].constant = node.attributes.constant->data();
    } else if (ir::is_view(node.primitive)) {
      add_view(node);
    } else if (is_derived(node)) {
      for (const ir::Value output : node.outputs) place(output);
    } else if (program_.generated.contains(index)) {
      add_generated(index);
    } else if (!node.attributes.shares_launch) {
      add_launch(node, index);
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
    } else if (kind == Place::Kind::HostBuffer) {
      addresses_[value] = {Address::kHostArena, host_offsets_[index]};
    } else if (kind == Place::Kind::Derived) {
      addresses_[value].operand = commit_operand() + 1 + index;
    } else {
      addresses_[value].operand = static_cast<int>(graph_.inputs.size()) + index;
      if (graph_.outputs[index] == value) layouts_[value] = setting_.outputs[index];
    }
  }

  ir::Work work_at(const ir::Node& node, std::span<const Layout> operands) const {
    const ir::Attributes& with = node.attributes;
    if (!with.graphs.empty() && !with.tiling && !with.banding) return {};
    ir::Work work = work_of(node.primitive, with, operands.first(node.inputs.size()),
                            operands.last(node.outputs.size()));
    // No probe runs inside it, to count its body's work.
    if (with.is_generated_loop()) {
      Bindings whole = setting_.sizes;
      whole.set(*as_symbol(with.tiling->rows), whole(with.tiling->extent));
      work.flops = flops_of(graph_, node, whole);
    }
    return work;
  }

  /// Gives the probe for the programs that the node holds.
  Probe add_probe(const ir::Node& node, int index, const ir::Work& work) {
    Recorder* recorder = setting_.probe.recorder;
    if (in_use_.empty() && setting_.probe.makes_spans) {
      in_use_ = buffers_in_use(program_, setting_.sizes);
    }
    const int site = recorder->site_of(setting_.probe.site, node, &graph_.nodes[index]);
    tallied_.push_back({site, work, in_use_.empty() ? 0 : -in_use_[index]});
    return {recorder, site};
  }

  Kernel prepare_transfer(const ir::Node& node, const Layout& layout) const {
    const auto direction =
        graph_.on_host(node.outputs[0]) ? Direction::ToHost : Direction::ToDevice;
    return {
        [&backend = backend_, bytes = layout.bytes(), direction](Operands operands, std::byte*) {
          backend.transfer(operands[1], operands[0], bytes, direction);
        }};
  }

  Kernel prepare(const ir::Node& node, bool on_host, std::span<const Layout> inputs,
                 std::span<const Layout> outputs) const {
    Operation operation{node.primitive, node.attributes, setting_.sizes,
                        inputs,         outputs,         setting_.workers};
    if (on_host) return backend_of(Device::Cpu).prepare(operation);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (graph_.on_host(node.inputs[i])) operation.host_inputs |= uint64_t{1} << i;
    }
    operation.origin = node.attributes.origin;
    return backend_.prepare(operation);
  }

  Launch& begin_launch(int index) {
    Launch& launch = launches_.emplace_back();
    const Primitive primitive = graph_.nodes[index].primitive;
    const bool commits =
        setting_.is_outermost && index >= program_.commit && !std::exchange(has_commit_, true);
    if (commits) launch.on_commit = commit_operand();
    if (is_on_cpu()) return launch;
    launch.may_skip = commits && std::ranges::none_of(graph_.updates, [&](const auto& update) {
                        return graph_.on_host(graph_.inputs[update.input]);
                      });
    launch.checks = commits || primitive == Primitive::Effect || primitive == Primitive::Call;
    return launch;
  }

  /// Gives the layouts of the node's inputs, and then of its outputs.
  std::vector<Layout> add_operands(const ir::Node& node, Launch& launch) {
    std::vector<Layout> operands;
    operands.reserve(node.inputs.size() + node.outputs.size());
    for (const ir::Value output : node.outputs) place(output);
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const ir::Value value : *values) {
        operands.push_back(layouts_[value]);
        launch.operands.push_back(addresses_[value]);
      }
    }
    return operands;
  }

  void add_generated(int index) {
    Launch& launch = begin_launch(index);
    const std::span<const ir::Node> nodes = launch_at(graph_, index);
    std::vector<std::vector<Layout>> layouts;
    std::vector<Operation> operations;
    for (const ir::Node& node : nodes) {
      const std::span<const Layout> operands = layouts.emplace_back(add_operands(node, launch));
      operations.push_back({node.primitive, node.attributes, setting_.sizes,
                            operands.first(node.inputs.size()),
                            operands.last(node.outputs.size())});
      operations.back().origin = node.attributes.origin;
    }
    launch.on_host = false;
    launch.kernel = program_.generated.at(index)(operations);
    if (setting_.probe.recorder == nullptr) return;
    ir::Work work;
    for (size_t i = 0; i < nodes.size(); ++i) work += work_at(nodes[i], layouts[i]);
    const ir::Node several{Primitive::Composite, {}, {}, {.name = "of small kernels"}};
    add_probe(nodes.size() > 1 ? several : nodes[0], index, work);
  }

  void add_launch(const ir::Node& node, int index) {
    Launch& launch = begin_launch(index);
    const std::vector<Layout> operands = add_operands(node, launch);
    const auto inputs = std::span(operands).first(node.inputs.size());
    const auto outputs = std::span(operands).last(node.outputs.size());
    const bool interruptible = setting_.interruptible && index < program_.commit;
    const std::vector<Program>& nested = program_.nested[index];
    const Probe probe = setting_.probe.recorder == nullptr
                            ? Probe{}
                            : add_probe(node, index, work_at(node, operands));
    launch.on_host = is_on_cpu() || (nested.empty() && graph_.on_host(node.outputs[0]));
    if (!nested.empty()) {
      launch.kernel = instantiate_nested(node, nested,
                                         {setting_.device, setting_.sizes, inputs, outputs,
                                          setting_.workers, interruptible, probe});
      return;
    }
    if (node.primitive == Primitive::Transfer) {
      launch.kernel = prepare_transfer(node, outputs[0]);
      return;
    }
    launch.origin = node.attributes.origin.get();
    launch.kernel = prepare(node, launch.on_host, inputs, outputs);
    if (node.primitive == Primitive::Convert && inputs[0].dtype == outputs[0].dtype &&
        inputs[0].strides == outputs[0].strides) {
      launch.kernel = skipping_self_copy(std::move(launch.kernel));
    }
    // Reading the clock is only worth it after a kernel that may have taken a while.
    launch.polls = interruptible && outputs[0].count() >= 1 << 14;
  }

  const Program& program_;
  const ir::Graph& graph_;
  const Setting& setting_;
  Backend& backend_;
  std::vector<Layout> layouts_;
  std::vector<Address> addresses_;
  std::vector<int64_t> offsets_;
  std::vector<int64_t> host_offsets_;
  int64_t arena_bytes_ = 0;
  int64_t host_bytes_ = 0;
  bool has_commit_ = false;
  std::vector<Launch> launches_;
  /// Only under a probe: by launch, and by node.
  std::vector<Tally::Entry> tallied_;
  std::vector<int64_t> in_use_;
};

}  // namespace

Kernel instantiate(const Program& program, const Setting& setting) {
  return Instantiation(program, setting).finish();
}

}  // namespace plait::runtime
