// One kernel for the tasks of a launch. Each block finds its task in a list, and runs that code.
#include <fmt/format.h>

#include <set>

#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/tasks/task.h"

namespace plait::cuda {
namespace {

using runtime::Operation;

/// The tasks of one launch, and the code that is the same at every size.
class SharedKernel {
 public:
  SharedKernel(Gpu& gpu, const ir::Graph& graph, std::span<const ir::Node> nodes, Inputs inputs)
      : gpu_(gpu) {
    std::vector<std::string_view> bodies;
    members_.reserve(nodes.size());
    for (const ir::Node& node : nodes) {
      Member& member = members_.emplace_back(Member{task_of(graph, node, inputs).value()});
      for (const ir::Value input : node.inputs) {
        member.immediate_bytes.push_back(graph.on_host(input) ? size_of(graph.type(input).dtype)
                                                              : 0);
      }
      member.immediate_bytes.resize(member.task.operands);
      member.kind = std::ranges::find(bodies, member.task.body) - bodies.begin();
      if (member.kind == bodies.size()) bodies.emplace_back(member.task.body);
      words_ += member.task.words();
      shared_bytes_ = std::max(shared_bytes_, member.task.shared_bytes);
    }
    // Launches that differ only in how many tasks they have then mostly have one source.
    words_ = static_cast<int>(round_up(words_, 32));
    write_source(bodies);
  }

  Kernel operator()(std::span<const Operation> operations) const {
    Launch launch{function(), {0, kThreads, shared_bytes_}, std::vector<uint64_t>(words_)};
    size_t operand = 0;
    size_t word = members_.size();
    int64_t scratch_bytes = 0;
    for (size_t i = 0; i < members_.size(); ++i) {
      const Task& task = members_[i].task;
      const std::optional<Task::Extent> extent = task.measure(operations[i]);
      // It is asked for in either case, so that no other size has to wait for the compiler.
      Kernel own = task.may_decline ? prepare_alone(gpu_, operations[i]) : Kernel{};
      if (extent) {
        launch.grid.blocks += extent->blocks;
        std::ranges::copy(extent->sizes, launch.words.data() + word + task.operands);
        launch.bindings.push_back({&members_[i], operand, word});
        own = task.updates_first_input ? prepare_start(gpu_, operations[i]) : Kernel{};
      }
      launch.words[i] = std::bit_cast<uint64_t>(TaskEntry{static_cast<int32_t>(launch.grid.blocks),
                                                          static_cast<int16_t>(word),
                                                          static_cast<int16_t>(members_[i].kind)});
      scratch_bytes = std::max(scratch_bytes, own.scratch_bytes);
      if (own.run) launch.before.emplace_back(std::move(own), operand);
      operand += task.operands;
      word += task.words() - 1;
    }
    const auto run = [&queue = gpu_.queue, launch = std::move(launch)](Operands operands,
                                                                       std::byte* scratch) {
      launch.run(queue, operands, scratch);
    };
    return within_bounds(gpu_.queue, operations, {run, scratch_bytes});
  }

 private:
  struct Member {
    Task task;
    /// Tasks with the same code have one kind.
    size_t kind = 0;
    /// By operand, the size of a scalar from the host, or 0.
    std::vector<int64_t> immediate_bytes;
  };

  /// The launch at one set of sizes.
  struct Launch {
    /// Where a task's operands and words begin.
    struct Binding {
      const Member* member;
      size_t operand;
      size_t word;
    };

    Module::Function function;
    Grid grid;
    /// All but the operands and the faults.
    std::vector<uint64_t> words;
    std::vector<Binding> bindings;
    /// Kernels of single nodes, each with where its operands begin.
    std::vector<std::pair<Kernel, size_t>> before;

    void run(Queue& queue, Operands operands, std::byte* scratch) const {
      for (const auto& [kernel, first] : before) kernel.run(operands + first, scratch);
      std::array<uint64_t, kMostWords> bound;
      std::ranges::copy(words, bound.begin());
      for (const auto& [member, first, word] : bindings) {
        uint64_t* next = &bound[word];
        for (Operands operand = operands + first; const int64_t bytes : member->immediate_bytes) {
          if (bytes > 0) {
            std::memcpy(next++, *operand++, bytes);
          } else {
            *next++ = reinterpret_cast<uint64_t>(*operand++);
          }
        }
        next += member->task.sizes;
        for (const auto& site : member->task.faults) {
          const Reporter reporter = Faults::of_this_thread(queue).watch(site);
          std::memcpy(next, &reporter, sizeof(reporter));
          next += 2;
        }
      }
      function.launch(grid, std::as_bytes(std::span(bound).first(words.size())));
    }
  };

  void write_source(std::span<const std::string_view> bodies) {
    std::set<std::string_view> headers = {"task"};
    for (const Member& member : members_)
      headers.insert(member.task.headers.begin(), member.task.headers.end());
    multiplies_ = headers.contains("tile_product");
    std::string text;
    for (const std::string_view header : headers) {
      text += fmt::format("#include \"backends/cuda/device/{}.cuh\"\n", header);
    }
    text += fmt::format(R"(namespace plait::cuda {{
PLAIT_KERNEL(tasks, Words<{}>, kThreads) {{
extern __shared__ __align__(16) std::byte shared[];
)",
                        words_);
    if (members_.size() == 1) {
      text +=
          "const Task task{with.at + 1, static_cast<int>(blockIdx.x), "
          "static_cast<int>(gridDim.x)};\n";
      text += bodies[0];
    } else {
      text += "int kind;\nconst Task task = find_task(with.at, kind);\n";
      for (size_t kind = 0; kind < bodies.size(); ++kind) {
        text += fmt::format("if (kind == {}) {{\n{}return;\n}}\n", kind, bodies[kind]);
      }
    }
    text += "}\n}\n";
    for (size_t uses_tf32 = 0; uses_tf32 < (multiplies_ ? 2 : 1); ++uses_tf32) {
      const std::string source = fmt::format("constexpr bool kUsesTf32 = {};\n{}", uses_tf32, text);
      modules_[uses_tf32] = &gpu_.modules.find(source, [&] { return std::string(source); });
    }
  }

  Module::Function function() const {
    return modules_[multiplies_ && tf32_enabled() ? 1 : 0]->function("tasks", true);
  }

  Gpu& gpu_;
  std::vector<Member> members_;
  int words_ = 0;
  int64_t shared_bytes_ = 0;
  bool multiplies_ = false;
  /// Without and with TF32. Only one that is asked for a function is compiled.
  std::array<Module*, 2> modules_{};
};

}  // namespace

void generate_kernels(Gpu& gpu, runtime::Program& program, Inputs inputs) {
  const ir::Graph& graph = program.graph;
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    for (runtime::Program& nested : program.nested[i])
      generate_kernels(gpu, nested, Inputs::Strided);
    const ir::Node& node = graph.nodes[i];
    if (node.attributes.shares_launch) continue;
    const std::span<const ir::Node> nodes = runtime::launch_at(graph, i);
    // By themselves, the others do as well with kernels that many programs share.
    const bool gains =
        nodes.size() > 1 || node.primitive == ir::Primitive::Tiled ||
        ((node.primitive == ir::Primitive::Scatter || node.primitive == ir::Primitive::LastEqual) &&
         task_of(graph, node, inputs));
    if (!gains) continue;
    program.generated[i] = [kernel = std::make_shared<const SharedKernel>(
                                gpu, graph, nodes, inputs)](std::span<const Operation> operations) {
      return (*kernel)(operations);
    };
  }
}

}  // namespace plait::cuda
