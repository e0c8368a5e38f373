#include "runtime/executable.h"

#include <algorithm>
#include <atomic>

#include "core/allocator.h"
#include "core/interrupt.h"
#include "plait/system.h"
#include "runtime/backend.h"
#include "runtime/evaluate.h"

namespace plait::runtime {

Executable::Executable(Program program, Device device)
    : program_(std::move(program)), device_(device) {
  for (const Program* each = &program_; each != nullptr; each = each->general.get()) {
    std::ranges::copy(each->cached_inputs, std::back_inserter(cached_inputs_));
  }
}

Executable::Instance Executable::make_instance(const Bindings& sizes, Probe probe) const {
  const auto layouts = [&](const std::vector<ir::Value>& values) {
    std::vector<Layout> result;
    result.reserve(values.size());
    for (const ir::Value value : values) {
      result.push_back(
          Layout::contiguous(graph().type(value).dtype, sizes(graph().type(value).shape)));
    }
    return result;
  };
  static std::atomic<uint64_t> made = 0;
  Instance instance{sizes, layouts(graph().outputs), ++made, tf32_enabled()};
  const bool holds =
      std::ranges::all_of(program_.conditions, [&](const Condition& c) { return sizes(c); });
  instance.kernel = instantiate(holds ? program_ : *program_.general,
                                {device_, sizes, layouts(graph().inputs), instance.outputs,
                                 thread_count(), true, probe, true});
  return instance;
}

std::shared_ptr<const Executable::Instance> Executable::instance_for(const Bindings& sizes,
                                                                     Probe probe,
                                                                     Instances& instances) const {
  {
    const std::lock_guard lock(instances.mutex.get());
    for (const auto& instance : instances.kept) {
      if (instance->sizes == sizes && instance->uses_tf32 == tf32_enabled()) return instance;
    }
  }
  auto instance = std::make_shared<const Instance>(make_instance(sizes, probe));
  backend_of(device_).load_prepared();

  // Enough for the full and the last batch of training and of validation.
  constexpr size_t kMostInstances = 4;
  const std::lock_guard lock(instances.mutex.get());
  if (instances.kept.size() == kMostInstances) instances.kept.pop_back();
  instances.kept.insert(instances.kept.begin(), instance);
  return instance;
}

int64_t Executable::arena_bytes(const Bindings& sizes) const {
  return std::max(make_instance(sizes, {}).kernel.scratch_bytes, kAlignment);
}

void Executable::run_on_gpu(const Kernel& kernel, Operands operands) const {
  Backend& backend = backend_of(device_);
  const Block arena = backend.allocate(std::max(kernel.scratch_bytes, kAlignment));
  try {
    kernel.run(operands, arena.data());
  } catch (...) {
    // The device may have failed earlier than the host did, and the next call must not hear of it.
    backend.check();
    throw;
  }
  if (graph().updates.empty()) backend.check();
  backend.pace();
}

std::vector<Array> Executable::run(const Bindings& sizes, std::span<Array> inputs,
                                   const std::vector<bool>& writable, Probe probe,
                                   std::optional<uint64_t> version,
                                   const std::function<void()>& claim) const {
  const auto probed =
      probe.recorder != nullptr ? probe.recorder->state_of<Instances>(probe.site) : nullptr;
  const auto instance = instance_for(sizes, probe, probed ? *probed : instances_);
  std::vector<Array> outputs(instance->outputs.size());
  std::vector<std::byte*> operands;
  operands.reserve(inputs.size() + outputs.size() + 2);
  for (Array& input : inputs) {
    const Device device = device_of(graph().inputs[operands.size()]);
    if (input.device() != device || !input.layout().is_contiguous())
      input = contiguous(input, device);
    operands.push_back(input.data());
  }
  for (const auto& [output, input] : graph().updates) {
    if (writable[input] && inputs[input].dtype() != DType::String) outputs[output] = inputs[input];
  }
  const auto allocate = [&](size_t i) {
    const Layout& layout = instance->outputs[i];
    outputs[i] = Evaluator(device_of(graph().outputs[i])).allocate(layout.dtype, layout.sizes);
  };
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].has_value()) allocate(i);
    operands.push_back(outputs[i].data());
  }
  std::optional<Uninterruptible> writing;
  const auto begin_writing = [&] {
    writing.emplace();
    if (claim) claim();
    for (const auto& [output, input] : graph().updates) {
      // Another thread has taken the old value since the call began, and keeps it.
      if (writable[input] || outputs[output].data() != inputs[input].data()) continue;
      allocate(output);
      operands[inputs.size() + output] = outputs[output].data();
    }
  };
  std::function<void()> on_commit = std::cref(begin_writing);
  bool is_warm = false;
  operands.push_back(reinterpret_cast<std::byte*>(&is_warm));
  operands.push_back(reinterpret_cast<std::byte*>(&on_commit));
  if (device_ == Device::Cpu) {
    Workspace arena(instance->kernel.scratch_bytes);
    is_warm = version && arena.holds({instance->serial, *version});
    instance->kernel.run(operands.data(), arena.data());
    if (version) arena.leave({instance->serial, *version});
  } else {
    run_on_gpu(instance->kernel, operands.data());
  }
  // Kernels move only pointers, into the inputs and the constants. To keep those alive instead
  // would let a variable hold on to every value that it ever had.
  for (Array& output : outputs) {
    if (output.dtype() == DType::String) output = with_own_strings(output);
  }
  return outputs;
}

}  // namespace plait::runtime
