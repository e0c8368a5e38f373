#include "machine/interpreter.h"

#include <cfenv>

#include "fault.h"
#include "ptx/lexer.h"

namespace simulator {
namespace {

// The calling thread may flush subnormals or round in another direction.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);  // NOLINT(performance-no-int-to-ptr): the C library's macro.
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

Fault divergent_barrier(const BasicBlock* barrier, const BasicBlock* other) {
  std::string detail = "some warps of the block have returned, and never reach this barrier";
  if (barrier && other) {
    detail = fmt::format("other warps of the block wait at the barrier on line {}", other->line);
  }
  return {FaultKind::kDivergentBarrier, detail, 0, (barrier ? barrier : other)->line};
}

}  // namespace

Interpreter::Interpreter() {
  for (uint32_t i = 0; i < kMaxThreadsPerBlock / kWarpSize; ++i) warps_.emplace_back(block_, i);
}

void Interpreter::run(const Launch& launch, GlobalMemory& global) {
  const DefaultFloatingPoint environment;
  const Kernel& kernel = *launch.kernel;
  backwards_ = !backwards_;
  block_.grid_size = launch.grid_size;
  block_.block_size = launch.block_size;
  const size_t shared_bytes = launch.dynamic_shared_bytes == 0
                                  ? kernel.static_shared_bytes
                                  : kernel.dynamic_shared_offset + launch.dynamic_shared_bytes;
  block_.memory.begin_launch(global, launch.parameters, block_.threads(), shared_bytes,
                             kernel.local_bytes);
  const std::span<Warp> warps(warps_.data(), (block_.threads() + kWarpSize - 1) / kWarpSize);
  for (Warp& warp : warps) warp.begin_launch(kernel);

  const auto [width, height, depth] = launch.grid_size;
  const uint64_t blocks = uint64_t{width} * height * depth;
  for (uint64_t i = 0; i < blocks; ++i) {
    const uint64_t block = backwards_ ? blocks - 1 - i : i;
    block_.block_index = {static_cast<uint32_t>(block % width),
                          static_cast<uint32_t>(block / width % height),
                          static_cast<uint32_t>(block / width / height)};
    run_block(kernel, warps);
  }
}

void Interpreter::run_block(const Kernel& kernel, std::span<Warp> warps) {
  block_.memory.begin_block();
  block_.votes = 0;
  for (Warp& warp : warps) warp.begin_block();
  while (true) {
    const BasicBlock* barrier = nullptr;
    for (size_t i = 0; i < warps.size(); ++i) {
      Warp& warp = warps[backwards_ ? warps.size() - 1 - i : i];
      try {
        const BasicBlock* reached = warp.run();
        if (i > 0 && reached != barrier) throw divergent_barrier(reached, barrier);
        barrier = reached;
      } catch (Fault& fault) {
        locate(fault, kernel, warp);
        throw;
      }
    }
    if (!barrier) return;
    block_.memory.pass_barrier();
    block_.last_votes = std::exchange(block_.votes, 0);
  }
}

void Interpreter::locate(Fault& fault, const Kernel& kernel, const Warp& warp) const {
  const Dim3& block = block_.block_index;
  fault.detail +=
      fmt::format(". In kernel {}, block ({}, {}, {}), thread ({}, {}, {}), PTX line {}: {}",
                  kernel.name, block[0], block[1], block[2], warp.thread_index(0)[fault.lane],
                  warp.thread_index(1)[fault.lane], warp.thread_index(2)[fault.lane], fault.line,
                  source_line(kernel.source, fault.line));
}

}  // namespace simulator
