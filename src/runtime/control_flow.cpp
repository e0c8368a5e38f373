// The kernels of branches and loops, made of the kernels of their programs.
#include <algorithm>
#include <cstring>
#include <mutex>

#include "core/allocator.h"
#include "core/arithmetic.h"
#include "core/host.h"
#include "runtime/instantiate.h"
#include "runtime/operation.h"

namespace plait::runtime {
namespace {

using ir::Primitive;

bool is_true(const std::byte* flag) { return *flag != std::byte{0}; }

cpu::Kernel instantiate_cond(std::span<const Program> branches, Setting setting) {
  setting.inputs = setting.inputs.subspan(1);
  cpu::Kernel if_true = instantiate(branches[0], setting);
  cpu::Kernel if_false = instantiate(branches[1], setting);
  const int64_t scratch_bytes = std::max(if_true.scratch_bytes, if_false.scratch_bytes);
  return {[if_true = std::move(if_true), if_false = std::move(if_false)](cpu::Operands operands,
                                                                         std::byte* scratch) {
            (is_true(operands[0]) ? if_true : if_false).run(operands + 1, scratch);
          },
          scratch_bytes};
}

/// A loop keeps its state in its outputs, where each turn updates it in place.
class Body {
 public:
  /// `inputs` and `outputs` are the body's, with the node's own layouts for the state.
  Body(const Program& program, const Setting& outer, int state, std::vector<Layout> inputs,
       const std::vector<Layout>& outputs)
      : outer_inputs_(outer.inputs.size()),
        inputs_(inputs.size()),
        outputs_(outputs.size()),
        interruptible_(outer.interruptible) {
    for (int i = 0; i < state; ++i) {
      starts_.push_back(cpu::prepare_copy(inputs[i], outputs[i], outer.workers));
      inputs[i] = outputs[i];
    }
    turn_ = instantiate(
        program, {outer.sizes, inputs, outputs, outer.workers, outer.interruptible, outer.probe});
  }

  int64_t scratch_bytes() const { return list_bytes() + turn_.scratch_bytes; }

  /// Sets the first state, and returns the body's operands: its inputs, then its outputs.
  std::span<std::byte*> start(cpu::Operands operands, std::byte* scratch) const {
    const std::span list(reinterpret_cast<std::byte**>(scratch), inputs_ + outputs_);
    std::copy_n(operands, inputs_, list.data());
    std::copy_n(operands + outer_inputs_, outputs_, list.data() + inputs_);
    for (size_t i = 0; i < starts_.size(); ++i) {
      list[i] = list[inputs_ + i];
      starts_[i].run(std::array{operands[i], list[i]}.data(), nullptr);
    }
    return list;
  }

  void turn(std::byte* scratch) const {
    turn_.run(reinterpret_cast<cpu::Operands>(scratch), scratch + list_bytes());
    if (interruptible_) poll_interrupt();
  }

 private:
  int64_t list_bytes() const {
    return round_up(static_cast<int64_t>((inputs_ + outputs_) * sizeof(void*)), kAlignment);
  }

  size_t outer_inputs_;
  size_t inputs_;
  size_t outputs_;
  bool interruptible_;
  std::vector<cpu::Kernel> starts_;
  cpu::Kernel turn_;
};

cpu::Kernel instantiate_while(const ir::Node& node, const Program& program,
                              const Setting& setting) {
  std::vector<Layout> outputs(setting.outputs.begin(), setting.outputs.end());
  outputs.back().dtype = DType::Bool;
  const Body body(program, setting, node.attributes.loop.state,
                  {setting.inputs.begin(), setting.inputs.end() - 1}, outputs);
  const auto run = [body, last_input = setting.inputs.size() - 1](cpu::Operands operands,
                                                                  std::byte* scratch) {
    std::byte continues = *operands[last_input];
    std::byte* count = std::exchange(body.start(operands, scratch).back(), &continues);
    int64_t turns = 0;
    for (; is_true(&continues); ++turns) body.turn(scratch);
    std::memcpy(count, &turns, sizeof(turns));
  };
  return {run, body.scratch_bytes()};
}

cpu::Kernel instantiate_scan(const ir::Node& node, const Program& program, const Setting& setting) {
  const ir::Loop loop = node.attributes.loop;
  std::vector<Layout> inputs(setting.inputs.begin(), setting.inputs.end());
  std::vector<Layout> outputs(setting.outputs.begin(), setting.outputs.end());
  // Each operand that moves, and its bytes for each turn.
  std::vector<std::pair<size_t, int64_t>> moving;
  const auto by_row = [&](Layout& layout, size_t operand) {
    moving.emplace_back(operand,
                        layout.count() == 0 ? 0 : layout.strides[0] * size_of(layout.dtype));
    layout = row_of(layout);
  };
  for (int i = loop.state; i < loop.state + loop.sequences; ++i) by_row(inputs[i], i);
  for (size_t i = loop.state; i < outputs.size(); ++i) by_row(outputs[i], inputs.size() + i);
  const Body body(program, setting, loop.state, inputs, outputs);
  const auto run = [=, length = setting.sizes(node.attributes.starts[0])](cpu::Operands operands,
                                                                          std::byte* scratch) {
    const std::span list = body.start(operands, scratch);
    for (int64_t turn = 0; turn < length; ++turn) {
      const int64_t at = loop.reverse ? length - 1 - turn : turn;
      for (const auto& [operand, bytes] : moving) list[operand] = operands[operand] + at * bytes;
      body.turn(scratch);
    }
  };
  return {run, body.scratch_bytes()};
}

/// The kernels for the sizes last seen, since a dataset's batches mostly have one size.
class RecentKernels {
 public:
  template <class Make>
  std::shared_ptr<const cpu::Kernel> get(int64_t size, const Make& make) {
    constexpr size_t kMostKept = 8;
    const std::lock_guard lock(mutex_);
    for (const auto& [known, kernel] : kernels_) {
      if (known == size) return kernel;
    }
    if (kernels_.size() == kMostKept) kernels_.erase(kernels_.begin());
    return kernels_.emplace_back(size, std::make_shared<const cpu::Kernel>(make())).second;
  }

 private:
  std::mutex mutex_;
  std::vector<std::pair<int64_t, std::shared_ptr<const cpu::Kernel>>> kernels_;
};

/// The program is instantiated when its size is known, and takes memory of its own.
cpu::Kernel instantiate_with_size(const ir::Node& node, const Program& program,
                                  const Setting& setting) {
  const auto recent = std::make_shared<RecentKernels>();
  return {[&node, &program, recent, sizes = setting.sizes, workers = setting.workers,
           interruptible = setting.interruptible, probe = setting.probe,
           inputs = std::vector(setting.inputs.begin(), setting.inputs.end() - 1),
           outputs = std::vector(setting.outputs.begin(), setting.outputs.end())](
              cpu::Operands operands, std::byte*) {
    const Bindings known = with_size_set(sizes, node.attributes, operands[inputs.size()]);
    const auto kernel = recent->get(known(node.attributes.starts[0]), [&] {
      return instantiate(program, {known, inputs, outputs, workers, interruptible, probe});
    });
    std::vector<std::byte*> list(operands, operands + inputs.size() + 1 + outputs.size());
    list.erase(list.begin() + std::ssize(inputs));
    const Block arena(std::max(kernel->scratch_bytes, kAlignment));
    kernel->run(list.data(), arena.data());
  }};
}

}  // namespace

cpu::Kernel instantiate_nested(const ir::Node& node, std::span<const Program> nested,
                               const Setting& setting) {
  switch (node.primitive) {
    case Primitive::Cond: return instantiate_cond(nested, setting);
    case Primitive::While: return instantiate_while(node, nested[0], setting);
    case Primitive::Scan: return instantiate_scan(node, nested[0], setting);
    case Primitive::WithSize: return instantiate_with_size(node, nested[0], setting);
    default: return instantiate_loop(*node.attributes.tiling, nested[0], setting);
  }
}

}  // namespace plait::runtime
