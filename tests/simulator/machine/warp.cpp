#include "machine/warp.h"

#include <algorithm>

#include "fault.h"

namespace simulator {

void Warp::begin_launch(const Kernel& kernel) {
  kernel_ = &kernel;
  // Registers keep what the last kernel left in them, as a device's do.
  const size_t slots = kernel.register_bytes / sizeof(Lanes<uint32_t>);
  if (register_file_.size() < slots) register_file_.resize(slots);
  registers_ = reinterpret_cast<std::byte*>(register_file_.data());
  constants_ = reinterpret_cast<const std::byte*>(kernel.constants.data());

  if (block_size_ == block_->block_size) return;
  block_size_ = block_->block_size;
  existing_ = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const uint32_t thread = index_ * kWarpSize + lane;
    if (thread < block_->threads()) existing_ |= kLaneBit[lane];
    thread_index_[0][lane] = thread % block_size_[0];
    thread_index_[1][lane] = thread / block_size_[0] % block_size_[1];
    thread_index_[2][lane] = thread / block_size_[0] / block_size_[1];
  }
}

void Warp::begin_block() {
  paths_.assign(1, {0, existing_});
  async_copies.clear();
}

const BasicBlock* Warp::run() {
  while (!paths_.empty()) {
    Path path = resume();
    active_ = path.lanes;
    if (path.waits_in && path.waits_in->exit == BasicBlock::kBarrier) {
      paths_.push_back({path.block, path.lanes});
      return path.waits_in;
    }
    // While the warp has one path, that path goes from block to block with no bookkeeping.
    do {
      const BasicBlock& block = kernel_->blocks[path.block];
      execute(block);
      path = {block.next, active_};
      switch (block.exit) {
        case BasicBlock::kJump: break;
        case BasicBlock::kBranch: {
          const LaneMask taken = lanes_where(at<uint32_t>(block.operand)) & active_;
          if (taken == active_) {
            path.block = block.taken;
          } else if (taken != 0) {
            suspend({block.taken, taken});
            path.lanes &= ~taken;
          }
          break;
        }
        case BasicBlock::kSwitch:
          branch_by_table(block);
          path.lanes = 0;
          break;
        case BasicBlock::kConverge:
          if (active_ == existing_) break;
          path.awaited = named_lanes(block.operand) & existing_ & ~active_;
          path.waits_in = path.awaited != 0 ? &block : nullptr;
          break;
        case BasicBlock::kBarrier:
          path.awaited = existing_;
          path.waits_in = &block;
          break;
        case BasicBlock::kReturn: path.lanes = 0; break;
      }
    } while (paths_.empty() && path.lanes != 0 && !path.waits_in);
    if (path.lanes != 0) suspend(path);
  }
  return nullptr;
}

inline void Warp::execute(const BasicBlock& block) {
  const Instruction* instruction = kernel_->instructions.data() + block.begin;
  const Instruction* const end = kernel_->instructions.data() + block.end;
  try {
    for (; instruction != end; ++instruction) instruction->run(*this, *instruction);
  } catch (Fault& fault) {
    fault.line = instruction->line;
    if (fault.lane < 0) fault.lane = first_lane(active_);
    throw;
  }
}

void Warp::branch_by_table(const BasicBlock& block) {
  const std::vector<uint32_t>& table = kernel_->jump_tables[block.taken];
  const Lanes<uint32_t>& indices = at<uint32_t>(block.operand);
  for (LaneMask rest = active_; rest != 0;) {
    const uint32_t index = indices[first_lane(rest)];
    if (index >= table.size()) {
      throw Fault{FaultKind::kOverrun,
                  fmt::format("entry {} of a jump table of {}", index, table.size()),
                  first_lane(rest), block.line};
    }
    Lanes<uint32_t> same;
    for (int lane = 0; lane < kWarpSize; ++lane) same[lane] = indices[lane] == index ? ~0U : 0;
    const LaneMask lanes = lanes_where(same) & rest;
    suspend({table[index], lanes});
    rest &= ~lanes;
  }
}

LaneMask Warp::named_lanes(Operand operand) const {
  LaneMask named = 0;
  for_each_lane(active_, [&](int lane) { named |= at<uint32_t>(operand)[lane]; });
  return named;
}

void Warp::suspend(const Path& path) {
  for (Path& other : paths_) {
    if (other.block != path.block) continue;
    other.lanes |= path.lanes;
    other.awaited |= path.awaited;
    if (path.waits_in) other.waits_in = path.waits_in;
    return;
  }
  paths_.push_back(path);
}

Warp::Path Warp::resume() {
  Path* best = nullptr;
  for (Path& path : paths_) {
    if ((path.awaited & ~path.lanes) != 0) continue;
    if (!best || kernel_->blocks[path.block].rank < kernel_->blocks[best->block].rank) best = &path;
  }
  if (!best) {
    const Path& stuck = paths_.front();
    const bool is_barrier = stuck.waits_in->exit == BasicBlock::kBarrier;
    throw Fault{is_barrier ? FaultKind::kDivergentBarrier : FaultKind::kMissingLanes,
                fmt::format("lanes {:#010x} of the warp have returned or wait elsewhere, and never "
                            "reach this {}",
                            stuck.awaited & ~stuck.lanes,
                            is_barrier ? "barrier" : "shuffle or other collective instruction"),
                first_lane(stuck.lanes), stuck.waits_in->line};
  }
  const Path path = *best;
  *best = paths_.back();
  paths_.pop_back();
  return path;
}

void Warp::run_masked(const Instruction& instruction, bool wide) {
  Instruction redirected = instruction;
  redirected.operands[0] = kScratchRegister;
  const LaneMask active = std::exchange(active_, kAllLanes);
  instruction.run(*this, redirected);
  active_ = active;
  if (wide) {
    merge(instruction.operands[0], register_at<uint64_t>(kScratchRegister));
  } else {
    merge(instruction.operands[0], register_at<uint32_t>(kScratchRegister));
  }
}

void Warp::merge_bits(Lanes<uint32_t>& to, const Lanes<uint32_t>& from) const {
  const LaneMask active = active_;
#pragma GCC ivdep
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const uint32_t chosen = (active & kLaneBit[lane]) != 0 ? ~0U : 0;
    to[lane] ^= (to[lane] ^ from[lane]) & chosen;
  }
}

void Warp::merge_bits(Lanes<uint64_t>& to, const Lanes<uint64_t>& from) const {
  const uint64_t active = active_;
#pragma GCC ivdep
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const uint64_t chosen = (active & kLaneBit[lane]) != 0 ? ~uint64_t{0} : 0;
    to[lane] ^= (to[lane] ^ from[lane]) & chosen;
  }
}

}  // namespace simulator
