// The kernels of branches and loops, made of the kernels of their programs. Predicates, counts and
// sizes lie on the host, whatever the device.
#include <algorithm>
#include <cstring>
#include <mutex>

#include "core/kept_arrays.h"
#include "runtime/back_to_back.h"
#include "runtime/backend.h"

namespace plait::runtime {
namespace {

using ir::Primitive;

bool is_true(const std::byte* flag) { return *flag != std::byte{0}; }

Kernel instantiate_cond(std::span<const Program> branches, Setting setting) {
  setting.inputs = setting.inputs.subspan(1);
  Kernel if_true = instantiate(branches[0], setting);
  Kernel if_false = instantiate(branches[1], setting);
  const int64_t scratch_bytes = std::max(if_true.scratch_bytes, if_false.scratch_bytes);
  return {[if_true = std::move(if_true), if_false = std::move(if_false)](Operands operands,
                                                                         std::byte* scratch) {
            (is_true(operands[0]) ? if_true : if_false).run(operands + 1, scratch);
          },
          scratch_bytes};
}

/// A loop keeps its state in its outputs, where each iteration updates it in place.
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
      const bool on_host = program.graph.on_host(program.graph.inputs[i]);
      starts_.push_back(backend_of(on_host ? Device::Cpu : outer.device)
                            .prepare({Primitive::Convert,
                                      {},
                                      outer.sizes,
                                      {&inputs[i], 1},
                                      {&outputs[i], 1},
                                      outer.workers}));
      inputs[i] = outputs[i];
    }
    Setting inner = outer;
    inner.inputs = inputs;
    inner.outputs = outputs;
    iteration_ = instantiate(program, inner);
  }

  int64_t scratch_bytes() const { return iteration_.scratch_bytes; }

  /// Sets the first state, and returns the body's operands: its inputs, then its outputs.
  std::vector<std::byte*> start(Operands operands) const {
    std::vector<std::byte*> list(inputs_ + outputs_);
    std::copy_n(operands, inputs_, list.data());
    std::copy_n(operands + outer_inputs_, outputs_, list.data() + inputs_);
    for (size_t i = 0; i < starts_.size(); ++i) {
      list[i] = list[inputs_ + i];
      starts_[i].run(std::array{operands[i], list[i]}.data(), nullptr);
    }
    return list;
  }

  void iterate(Operands list, std::byte* scratch) const {
    iteration_.run(list, scratch);
    if (interruptible_) poll_between_calls();
  }

 private:
  size_t outer_inputs_;
  size_t inputs_;
  size_t outputs_;
  bool interruptible_;
  std::vector<Kernel> starts_;
  Kernel iteration_;
};

Kernel instantiate_while(const ir::Node& node, const Program& program, const Setting& setting) {
  std::vector<Layout> outputs(setting.outputs.begin(), setting.outputs.end());
  outputs.back().dtype = DType::Bool;
  const Body body(program, setting, node.attributes.loop.state,
                  {setting.inputs.begin(), setting.inputs.end() - 1}, outputs);
  const bool carries_strings = std::ranges::count(outputs, DType::String, &Layout::dtype) > 0;
  const auto run = [body, carries_strings, &backend = backend_of(setting.device),
                    last_input = setting.inputs.size() - 1](Operands operands, std::byte* scratch) {
    std::byte continues = *operands[last_input];
    std::vector<std::byte*> list = body.start(operands);
    std::byte* count = std::exchange(list.back(), &continues);
    int64_t iterations = 0;
    while (is_true(&continues)) {
      // So a loop over the lines of a file holds the strings of one iteration at a time.
      std::optional<KeptArrays> own_strings;
      if (!carries_strings) own_strings.emplace();
      body.iterate(list.data(), scratch);
      // A loop whose test is the host's would not hear of the device's error until it ended.
      constexpr int64_t kIterationsBetweenChecks = 256;
      if (++iterations % kIterationsBetweenChecks == 0) backend.check();
    }
    std::memcpy(count, &iterations, sizeof(iterations));
  };
  return {run, body.scratch_bytes()};
}

Kernel instantiate_scan(const ir::Node& node, const Program& program, const Setting& setting) {
  const ir::Loop loop = node.attributes.loop;
  std::vector<Layout> inputs(setting.inputs.begin(), setting.inputs.end());
  std::vector<Layout> outputs(setting.outputs.begin(), setting.outputs.end());
  // Each operand that moves, and its bytes for each iteration.
  std::vector<std::pair<size_t, int64_t>> moving;
  const auto by_row = [&](Layout& layout, size_t operand) {
    moving.emplace_back(operand,
                        layout.count() == 0 ? 0 : layout.strides[0] * size_of(layout.dtype));
    layout = row_of(layout);
  };
  for (int i = loop.state; i < loop.state + loop.sequences; ++i) by_row(inputs[i], i);
  for (size_t i = loop.state; i < outputs.size(); ++i) by_row(outputs[i], inputs.size() + i);
  const Body body(program, setting, loop.state, inputs, outputs);
  const auto run = [=, length = setting.sizes(node.attributes.starts[0])](Operands operands,
                                                                          std::byte* scratch) {
    std::vector<std::byte*> list = body.start(operands);
    for (int64_t i = 0; i < length; ++i) {
      const int64_t at = loop.reverse ? length - 1 - i : i;
      for (const auto& [operand, bytes] : moving) list[operand] = operands[operand] + at * bytes;
      body.iterate(list.data(), scratch);
    }
  };
  return {run, body.scratch_bytes()};
}

/// The kernels for the sizes last seen, since a dataset's batches mostly have one size.
class RecentKernels {
 public:
  template <class Make>
  std::shared_ptr<const Kernel> get(int64_t size, const Make& make) {
    constexpr size_t kMostKept = 8;
    const std::lock_guard lock(mutex_);
    for (const auto& [known, kernel] : kernels_) {
      if (known == size) return kernel;
    }
    if (kernels_.size() == kMostKept) kernels_.erase(kernels_.begin());
    return kernels_.emplace_back(size, std::make_shared<const Kernel>(make())).second;
  }

 private:
  std::mutex mutex_;
  std::vector<std::pair<int64_t, std::shared_ptr<const Kernel>>> kernels_;
};

/// The program is instantiated when its size is known, and takes memory of its own.
Kernel instantiate_with_size(const ir::Node& node, const Program& program, const Setting& setting) {
  const auto recent = std::make_shared<RecentKernels>();
  return {[&node, &program, recent, device = setting.device, sizes = setting.sizes,
           workers = setting.workers, interruptible = setting.interruptible, probe = setting.probe,
           inputs = std::vector(setting.inputs.begin(), setting.inputs.end() - 1),
           outputs = std::vector(setting.outputs.begin(), setting.outputs.end())](Operands operands,
                                                                                  std::byte*) {
    const Bindings known = with_size_set(
        sizes, node.attributes, *reinterpret_cast<const int64_t*>(operands[inputs.size()]));
    const auto kernel = recent->get(known(node.attributes.starts[0]), [&] {
      Kernel made =
          instantiate(program, {device, known, inputs, outputs, workers, interruptible, probe});
      backend_of(device).load_prepared();
      return made;
    });
    std::vector<std::byte*> list(operands, operands + inputs.size() + 1 + outputs.size());
    list.erase(list.begin() + std::ssize(inputs));
    const Block arena = backend_of(device).allocate(std::max(kernel->scratch_bytes, kAlignment));
    kernel->run(list.data(), arena.data());
  }};
}

}  // namespace

Kernel instantiate_nested(const ir::Node& node, std::span<const Program> nested,
                          const Setting& setting) {
  switch (node.primitive) {
    case Primitive::Cond: return instantiate_cond(nested, setting);
    case Primitive::While: return instantiate_while(node, nested[0], setting);
    case Primitive::Scan: return instantiate_scan(node, nested[0], setting);
    case Primitive::WithSize: return instantiate_with_size(node, nested[0], setting);
    default: return backend_of(setting.device).prepare_loop(node, nested, setting);
  }
}

}  // namespace plait::runtime
