// Runs a launch: one thread block after another, and in a block each warp from barrier to barrier.
#pragma once

#include <span>
#include <vector>

#include "machine/warp.h"

namespace simulator {

inline constexpr uint32_t kMaxThreadsPerBlock = 1024;

struct Launch {
  const Kernel* kernel;
  Dim3 grid_size;
  Dim3 block_size;
  size_t dynamic_shared_bytes;
  std::vector<std::byte> parameters;
};

// Registers, shared memory and their shadows are kept between launches, so a small launch is cheap.
class Interpreter {
 public:
  Interpreter();
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;

  // Throws a Fault that names the kernel, the block, the thread and the line.
  void run(const Launch& launch, GlobalMemory& global);

  int64_t bank_conflicts() const { return block_.memory.bank_conflicts(); }
  int64_t shared_accesses() const { return block_.memory.shared_accesses(); }
  int64_t global_bytes() const { return block_.memory.global_bytes(); }

 private:
  void run_block(const Kernel& kernel, std::span<Warp> warps);
  void locate(Fault& fault, const Kernel& kernel, const Warp& warp) const;

  BlockContext block_;
  std::vector<Warp> warps_;
  // Every other launch takes its blocks and warps backwards, so that no result can rest on an
  // order.
  bool backwards_ = true;
};

}  // namespace simulator
