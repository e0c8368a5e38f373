#include "backends/cpu/backend.h"

#include <algorithm>

#include "core/counters.h"
#include "core/machine.h"
#include "plait/system.h"

namespace plait::cpu {
namespace {

class CpuBackend final : public runtime::Backend {
 public:
  CpuBackend() : Backend(Device::Cpu) {}

  DeviceInfo info() override { return {"CPU with " + std::string(simd_target())}; }
  DeviceStats stats() override {
    const MemoryCounters& memory = memory_of(Device::Cpu);
    return {memory.live_bytes, memory.peak_bytes, memory_limit()};
  }

  Block allocate(int64_t bytes) override { return Block(bytes); }
  Block upload(const std::byte* from, int64_t bytes) override {
    Block block(bytes);
    std::copy_n(from, bytes, block.data());
    return block;
  }
  void transfer(std::byte* to, const std::byte* from, int64_t bytes,
                runtime::Direction /*direction*/) override {
    std::copy_n(from, bytes, to);
  }

  bool supports(ir::Primitive /*primitive*/) const override { return true; }
  bool takes_host_scalars(ir::Primitive /*primitive*/) const override { return true; }
  /// Tiling does better with the parts, which `fuse_convolutions` joins again inside its loops.
  std::vector<ir::Value> lower_composite(ir::Graph& /*graph*/, const ir::Node& /*node*/,
                                         std::span<const ir::Value> /*inputs*/) const override {
    return {};
  }
  runtime::Program lower(ir::Graph graph, const CompileOptions& options) override {
    return cpu::lower(std::move(graph), options);
  }

  Kernel prepare(const runtime::Operation& operation) override { return cpu::prepare(operation); }
  Kernel prepare_loop(const ir::Node& node, std::span<const runtime::Program> nested,
                      const runtime::Setting& setting) override {
    const ir::Attributes& with = node.attributes;
    return with.tiling ? prepare_tiled(*with.tiling, nested[0], setting)
                       : prepare_banded(*with.banding, nested, setting);
  }
  Kernel capture(Kernel steps) override { return steps; }
  void load_prepared() override {}
  void check() override {}
  void skip_after_errors(bool /*skips*/) override {}
  void pace() override {}
  void finish() override {}

  void* stream() override { return nullptr; }
  void precede(void* /*stream*/) override {}
  void finish_all_streams() noexcept override {}

  runtime::Mark mark() override { return {runtime::now()}; }
  std::vector<double> seconds_at(std::span<const runtime::Mark> marks) override {
    std::vector<double> seconds(marks.size());
    std::ranges::transform(marks, seconds.begin(), &runtime::Mark::seconds);
    return seconds;
  }
};

}  // namespace

runtime::Backend& backend() {
  // Never destroyed, since a thread may still be running ops when the process exits.
  static auto* const instance = new CpuBackend;
  return *instance;
}

}  // namespace plait::cpu
