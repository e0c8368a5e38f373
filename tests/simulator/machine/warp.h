// Thirty-two threads that run in step while their paths agree.
#pragma once

#include <cstring>
#include <deque>
#include <vector>

#include "machine/kernel.h"
#include "machine/memory.h"

namespace simulator {

using Dim3 = std::array<uint32_t, 3>;

// What the warps of the running thread block have in common.
struct BlockContext {
  MemorySystem memory;
  Dim3 grid_size{};
  Dim3 block_size{};
  Dim3 block_index{};
  uint32_t votes = 0;  // For `bar.red`: the threads that have voted true since the last barrier,
  uint32_t last_votes = 0;  // and those that did before it.

  uint32_t threads() const { return block_size[0] * block_size[1] * block_size[2]; }
};

// A `cp.async` that has read its source and not yet reached shared memory.
struct AsyncCopy {
  Access store;
  Lanes<std::array<std::byte, kMaxAccessBytes>> values;
  uint64_t group;
};

class Warp {
 public:
  Warp(BlockContext& block, int index) : block_(&block), index_(index) {}

  void begin_launch(const Kernel& kernel);
  void begin_block();
  // Runs to the next barrier and returns the basic block that it ends, or to the end of the kernel
  // and returns null.
  const BasicBlock* run();

  // The rest is for the handlers of instructions.

  BlockContext& block() const { return *block_; }
  const Kernel& kernel() const { return *kernel_; }
  int index() const { return index_; }
  LaneMask active() const { return active_; }
  LaneMask existing() const { return existing_; }
  const Lanes<uint32_t>& thread_index(int axis) const { return thread_index_[axis]; }

  template <class T>
  const Lanes<T>& at(Operand operand) const {
    const std::byte* base = (operand & kConstantTag) != 0 ? constants_ : registers_;
    return *reinterpret_cast<const Lanes<T>*>(base + (operand & ~kConstantTag));
  }

  // Quicker, for an operand that is no constant.
  template <class T>
  Lanes<T>& register_at(Operand operand) const {
    return *reinterpret_cast<Lanes<T>*>(registers_ + operand);
  }

  // Sets the active lanes of a register.
  template <class T>
  void set(Operand operand, const Lanes<T>& values) {
    if (active_ == kAllLanes) {
      register_at<T>(operand) = values;
    } else {
      merge(operand, values);
    }
  }

  // Runs a handler on all lanes, and keeps its one output only in the active lanes.
  void run_masked(const Instruction& instruction, bool wide);

  template <class T>
  void merge(Operand operand, const Lanes<T>& values) {
    using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    merge_bits(register_at<Bits>(operand), reinterpret_cast<const Lanes<Bits>&>(values));
  }

  void access(Space space, Access& access) { block_->memory.access(space, access, index_); }

  std::deque<AsyncCopy> async_copies;
  uint64_t committed_groups = 0;

 private:
  // Lanes that are at the same basic block.
  struct Path {
    uint32_t block;
    LaneMask lanes;
    LaneMask awaited = 0;                  // It cannot go on until it has these lanes too.
    const BasicBlock* waits_in = nullptr;  // The block whose exit says so.
  };

  void merge_bits(Lanes<uint32_t>& to, const Lanes<uint32_t>& from) const;
  void merge_bits(Lanes<uint64_t>& to, const Lanes<uint64_t>& from) const;

  void execute(const BasicBlock& block);
  void branch_by_table(const BasicBlock& block);
  LaneMask named_lanes(Operand operand) const;
  void suspend(const Path& path);
  Path resume();

  std::byte* registers_ = nullptr;
  const std::byte* constants_ = nullptr;
  LaneMask active_ = 0;
  LaneMask existing_ = 0;
  BlockContext* block_;
  int index_;
  const Kernel* kernel_ = nullptr;
  std::vector<Path> paths_;  // Those that are not running.
  std::vector<Lanes<uint32_t>> register_file_;
  Dim3 block_size_{};  // That `thread_index_` was made for.
  std::array<Lanes<uint32_t>, 3> thread_index_{};
};

}  // namespace simulator
