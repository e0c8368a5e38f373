#include "runtime/executable.h"

#include <algorithm>

#include "core/allocator.h"
#include "core/fail.h"
#include "core/interrupt.h"
#include "core/kept_arrays.h"
#include "core/pages.h"
#include "core/thread_pool.h"
#include "plait/system.h"
#include "runtime/back_to_back.h"
#include "runtime/backend.h"
#include "runtime/evaluate.h"

namespace plait::runtime {

Executable::Executable(Program program, Device device)
    : program_(std::move(program)), device_(device) {
  for (const Program* each = &program_; each != nullptr; each = each->general.get()) {
    const ir::Graph& own = each->graph;
    for (size_t i = 0; i < own.nodes.size(); ++i) {
      if (!is_derived(own.nodes[i])) continue;
      Derivation& added = derivations_.emplace_back(Derivation{&own.nodes[i]});
      for (const ir::Value input : own.nodes[i].inputs) {
        added.inputs.push_back(
            static_cast<int>(std::ranges::find(own.inputs, input) - own.inputs.begin()));
      }
      added.recipe = std::make_shared<const Executable>(each->nested[i][0], device);
    }
    if (each == &program_) own_derivations_ = std::ssize(derivations_);
  }
}

bool Executable::needs_general(const Bindings& sizes) const {
  return !std::ranges::all_of(program_.conditions, [&](const Condition& c) { return sizes(c); });
}

Range Executable::derivations_at(const Bindings& sizes) const {
  if (needs_general(sizes)) return {own_derivations_, std::ssize(derivations_)};
  return {0, own_derivations_};
}

bool Executable::derive(const Bindings& sizes, std::span<const Array> inputs,
                        std::span<DerivedArrays> derived, Probe probe) const {
  if (std::ranges::all_of(derived, [](const auto& each) { return each != nullptr; })) return false;
  bool has_computed = false;
  const Range needed = derivations_at(sizes);
  for (int64_t i = needed.begin; i < needed.end; ++i) {
    if (derived[i]) continue;
    // A model that is about to be served has no more use for what loading or quantising it freed.
    release_idle_pages();
    const auto& [node, positions, recipe] = derivations_[i];
    std::vector<Array> sources;
    sources.reserve(positions.size());
    for (const int position : positions) sources.push_back(inputs[position]);
    Probe own;
    if (probe.recorder != nullptr) {
      own = {probe.recorder, probe.recorder->site_of(probe.site, *node, node)};
    }
    const double start = now();
    derived[i] = std::make_shared<const std::vector<Array>>(recipe->run({}, sources, {}, own));
    if (own.recorder != nullptr) own.recorder->add(own.site, 1, now() - start, {});
    has_computed = true;
  }
  return has_computed;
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
  Instance instance{sizes, layouts(graph().outputs), derivations_at(sizes), tf32_enabled()};
  instance.kernel = instantiate(needs_general(sizes) ? *program_.general : program_,
                                {device_, sizes, layouts(graph().inputs), instance.outputs,
                                 thread_count(), true, probe, true});
  // A probe's events lie between the launches.
  if (program_.is_captured && probe.recorder == nullptr) {
    instance.kernel = backend_of(device_).capture(std::move(instance.kernel));
  }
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

int64_t Executable::temporary_bytes(const Bindings& sizes) const {
  const Instance instance = make_instance(sizes, {});
  int64_t arena = std::max(instance.kernel.scratch_bytes, kAlignment);
  int64_t derived = 0;
  for (int64_t i = instance.derivations.begin; i < instance.derivations.end; ++i) {
    const Executable& recipe = *derivations_[i].recipe;
    arena = std::max(arena, recipe.temporary_bytes({}));
    for (const ir::Value result : recipe.graph().outputs) {
      derived += sizes(recipe.graph().type(result).bytes());
    }
  }
  return checked_add(arena, derived);
}

void Executable::run_on_gpu(const Kernel& kernel, Operands operands) const {
  Backend& backend = backend_of(device_);
  const Block arena = backend.allocate_arena(std::max(kernel.scratch_bytes, kAlignment));
  try {
    kernel.run(operands, arena.data());
  } catch (...) {
    backend.skip_after_errors(false);
    // The device may have failed earlier than the host did, and the next call must not hear of it.
    backend.check();
    throw;
  }
  backend.skip_after_errors(false);
  // An update that is skipped leaves a new array with no value, which no variable may be given.
  const auto is_in_place = [&](const ir::Graph::Update& update) {
    return operands[update.input] == operands[graph().inputs.size() + update.output];
  };
  const BackToBack* calls = BackToBack::current();
  if (calls != nullptr && std::ranges::all_of(graph().updates, is_in_place)) return;
  if (graph().updates.empty() || program_.waits_at_end || calls != nullptr) backend.check();
  backend.pace();
}

std::vector<Array> Executable::run(const Bindings& sizes, std::span<Array> inputs,
                                   const std::vector<bool>& writable, Probe probe,
                                   std::span<const DerivedArrays> derived,
                                   const std::function<void()>& claim) const {
  const auto probed =
      probe.recorder != nullptr ? probe.recorder->state_of<Instances>(probe.site) : nullptr;
  const auto instance = instance_for(sizes, probe, probed ? *probed : instances_);
  std::vector<Array> outputs(instance->outputs.size());
  std::vector<std::byte*> operands;
  operands.reserve(inputs.size() + outputs.size() + 1 + 2 * derived.size());
  for (Array& input : inputs) {
    const Device device = device_of(graph().inputs[operands.size()]);
    if (input.device() != device || !input.layout().is_contiguous())
      input = contiguous(input, device);
    operands.push_back(input.data());
  }
  for (const auto& [output, input, is_optimizer_state] : graph().updates) {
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
    for (const auto& [output, input, is_optimizer_state] : graph().updates) {
      // Another thread has taken the old value since the call began, and keeps it.
      if (writable[input] || outputs[output].data() != inputs[input].data()) continue;
      allocate(output);
      operands[inputs.size() + output] = outputs[output].data();
    }
  };
  std::function<void()> on_commit = std::cref(begin_writing);
  operands.push_back(reinterpret_cast<std::byte*>(&on_commit));
  for (int64_t i = instance->derivations.begin; i < instance->derivations.end; ++i) {
    for (const Array& array : *derived[i]) operands.push_back(array.data());
  }
  const KeptArrays kept;
  if (device_ == Device::Cpu) {
    const Workspace arena(instance->kernel.scratch_bytes);
    const KeepWorkersAwake awake;
    instance->kernel.run(operands.data(), arena.data());
  } else {
    run_on_gpu(instance->kernel, operands.data());
  }
  // Kernels move only pointers, into the inputs, the constants and `kept`. To keep those alive
  // instead would let a variable hold on to every value that it ever had.
  for (Array& output : outputs) {
    if (output.dtype() == DType::String) output = with_own_strings(output);
  }
  return outputs;
}

}  // namespace plait::runtime
