#include "backends/cuda/backend.h"

#include <mutex>

#include "backends/cuda/driver/replay.h"
#include "backends/cuda/passes/attention.h"
#include "backends/cuda/passes/convolutions.h"
#include "backends/cuda/passes/passes.h"
#include "core/device.h"

namespace plait::cuda {
namespace {

class CudaBackend final : public runtime::Backend {
 public:
  explicit CudaBackend(int index) : Backend(cuda_device(index)), gpu_(index) {}

  DeviceInfo info() override {
    const api::Driver& driver = api::driver();
    return {queue().name(), driver.is_simulated(), queue().capability(), driver.version,
            gpu_.modules.nvrtc_version()};
  }
  DeviceStats stats() override {
    finish();
    DeviceStats now = queue().stats();
    now.kernels_compiled = gpu_.modules.compiled();
    now.kernels_cached = gpu_.modules.cached();
    return now;
  }

  Block allocate(int64_t bytes) override { return queue().allocate(bytes); }
  Block allocate_arena(int64_t bytes) override { return queue().allocate_arena(bytes); }
  Block upload(const std::byte* from, int64_t bytes) override {
    return queue().upload(from, bytes);
  }
  void transfer(std::byte* to, const std::byte* from, int64_t bytes,
                runtime::Direction direction) override {
    check();
    if (direction == runtime::Direction::ToHost) return queue().copy_to_host(to, from, bytes);
    queue().copy_to_device(to, from, bytes);
  }

  bool supports(ir::Primitive primitive) const override {
    return has_kernel(primitive) || primitive == ir::Primitive::Tiled;
  }
  bool takes_host_scalars(ir::Primitive primitive) const override {
    using enum ir::Primitive;
    return primitive == Elementwise || primitive == Chain || primitive == Convert ||
           primitive == Iota || primitive == Tiled;
  }
  std::vector<ir::Value> lower_composite(ir::Graph& graph, const ir::Node& node,
                                         std::span<const ir::Value> inputs) const override {
    if (const auto value = lower_convolution(graph, node, inputs)) return {*value};
    return lower_attention(graph, node, inputs);
  }
  runtime::Program lower(ir::Graph graph, const CompileOptions& options) override {
    return cuda::lower(std::move(graph), gpu_, *this, options);
  }

  Kernel prepare(const runtime::Operation& operation) override {
    return within_bounds(queue(), {&operation, 1}, prepare_alone(gpu_, operation));
  }
  Kernel prepare_loop(const ir::Node& /*node*/, std::span<const runtime::Program> /*nested*/,
                      const runtime::Setting& /*setting*/) override {
    fail<InternalError>("a GPU's fused loops are generated kernels.");
  }
  Kernel capture(Kernel steps) override {
    return {
        [replay = std::make_shared<Replay>(queue()), run = std::move(steps.run)](
            Operands operands, std::byte* arena) { replay->run([&] { run(operands, arena); }); },
        steps.scratch_bytes};
  }
  void load_prepared() override { gpu_.modules.load_wanted(); }
  void check() override { Faults::of_this_thread(queue()).check(); }
  void skip_after_errors(bool skips) override {
    queue().stop_at(skips ? Faults::of_this_thread(queue()).pending() : nullptr);
  }

  /// The host stays at most two programs ahead, so that the inputs of many are never held at once.
  void pace() override {
    Event due = queue().record(api::kUntimed);
    {
      const std::lock_guard lock(mutex_);
      for (Event& event : running_) std::swap(due, event);
    }
    if (due) queue().wait(due);
  }
  void finish() override { queue().finish(); }

  void* stream() override { return queue().stream(); }
  void precede(void* stream) override { queue().precede(static_cast<api::Stream>(stream)); }
  void finish_all_streams() noexcept override { queue().finish_context(); }

  runtime::Mark mark() override { return {runtime::now(), queue().record(api::kTimed)}; }
  /// Events give only differences, so the last is taken to be when the wait for it ends.
  std::vector<double> seconds_at(std::span<const runtime::Mark> marks) override {
    const auto event_at = [&](size_t i) {
      return std::static_pointer_cast<api::OpaqueEvent>(marks[i].event);
    };
    queue().wait(event_at(marks.size() - 1));
    std::vector<double> seconds(marks.size(), runtime::now());
    for (size_t i = marks.size() - 1; i > 0; --i) {
      seconds[i - 1] = seconds[i] - queue().seconds_between(event_at(i - 1), event_at(i));
    }
    return seconds;
  }

 private:
  Queue& queue() { return gpu_.queue; }

  Gpu gpu_;
  std::mutex mutex_;
  /// The ends of the last programs, the newest first.
  std::array<Event, 2> running_;
};

/// By index. They are never destroyed, since the driver may go first when the process exits.
std::array<std::atomic<CudaBackend*>, kMaxDevices - 1> started;

}  // namespace

runtime::Backend& backend(int index) {
  // It throws in a forked child, before a lock that another thread may have held is taken.
  const int count = require_device_count();
  if (index >= count) {
    fail<DeviceError>("there is no device cuda:{}: the driver finds {} GPU{}.", index, count,
                      count == 1 ? "" : "s");
  }
  if (CudaBackend* known = started[index]) return *known;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (started[index] == nullptr) started[index] = new CudaBackend(index);
  return *started[index];
}

int require_device_count() { return std::min(api::driver().devices, kMaxDevices - 1); }

int device_count() {
  try {
    return require_device_count();
  } catch (const DeviceError&) {
    return 0;
  }
}

std::vector<Device> started_devices() {
  std::vector<Device> all;
  for (const CudaBackend* known : started) {
    if (known != nullptr && !api::is_forked()) all.push_back(known->device());
  }
  return all;
}

}  // namespace plait::cuda
