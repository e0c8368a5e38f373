#include "decode/builder.h"

#include <algorithm>

#include "decode/lanewise.h"

namespace simulator {
namespace {

constexpr size_t kSlotBytes = sizeof(Lanes<uint32_t>);

bool has_operand(const BasicBlock& block) {
  return block.exit == BasicBlock::kBranch || block.exit == BasicBlock::kSwitch ||
         block.exit == BasicBlock::kConverge;
}

}  // namespace

Builder::Builder() { begin_block(new_block()); }

Value Builder::variable(bool wide) {
  values_.push_back({.wide = wide});
  return {static_cast<uint32_t>(values_.size() - 1), wide};
}

Value Builder::temporary(bool wide) {
  const Value value = variable(wide);
  values_.back().is_temporary = true;
  return value;
}

Value Builder::constant(uint64_t bits, bool wide) {
  if (!wide) bits = static_cast<uint32_t>(bits);
  const auto [entry, is_new] = constant_ids_[wide].try_emplace(bits, values_.size());
  if (is_new) {
    const auto offset = static_cast<Operand>(constants_.size() * kSlotBytes);
    values_.push_back(
        {.wide = wide, .is_constant = true, .is_placed = true, .operand = offset | kConstantTag});
    Lanes<uint32_t> slot;
    for (int i = 0; i < kWarpSize; ++i) slot[i] = wide && i % 2 == 1 ? bits >> 32 : bits;
    constants_.insert(constants_.end(), wide ? 2 : 1, slot);
  }
  return {entry->second, wide};
}

void Builder::mention(uint32_t id, bool writes) {
  ValueInfo& value = values_[id];
  if (value.run == 0) {
    value.run = run_;
    value.is_local &= writes;
  }
  value.is_local &= value.run == run_;
  value.last_mention = instructions_.size() - 1;
}

void Builder::emit(Handler run, std::span<const Value> outputs, std::span<const Value> inputs,
                   int32_t immediate) {
  instructions_.push_back({run, static_cast<uint32_t>(operands_.size()),
                           static_cast<uint16_t>(outputs.size()),
                           static_cast<uint16_t>(inputs.size()), immediate, line_});
  for (const Value output : outputs) operands_.push_back(output.id);
  for (const Value input : inputs) operands_.push_back(input.id);
  for (const Value input : inputs) mention(input.id, false);
  for (const Value output : outputs) mention(output.id, true);
}

Value Builder::apply(Operation operation, std::initializer_list<Value> inputs, int32_t immediate) {
  const Value output = temporary(operation.wide);
  emit(operation.run, {&output, 1}, inputs, immediate);
  return output;
}

void Builder::assign(Value to, Value from) {
  // Most results come from the last instruction, which can then write the register itself.
  if (values_[from.id].is_temporary && instructions_.size() > blocks_[current_].begin) {
    const Pending& last = instructions_.back();
    for (uint32_t& id : std::span(operands_).subspan(last.first_operand, last.outputs)) {
      if (id != from.id) continue;
      id = to.id;
      mention(to.id, true);
      return;
    }
  }
  emit(on_bits<1>(to.wide, [](auto a) { return a; }).run, {&to, 1}, {&from, 1});
}

uint32_t Builder::new_block() {
  blocks_.emplace_back();
  return blocks_.size() - 1;
}

void Builder::begin_block(uint32_t block) {
  current_ = block;
  blocks_[block].begin = instructions_.size();
}

void Builder::end_block(BasicBlock::Exit exit, uint32_t next, uint32_t taken) {
  BasicBlock& block = blocks_[current_];
  block.end = instructions_.size();
  block.exit = exit;
  block.next = next;
  block.taken = taken;
  block.line = line_;
  if (exit != BasicBlock::kConverge && exit != BasicBlock::kBarrier) ++run_;
}

void Builder::set_exit_operand(Value value) {
  blocks_[current_].operand = value.id;
  values_[value.id].is_local = false;
}

void Builder::enter(uint32_t block) {
  end_block(BasicBlock::kJump, block);
  begin_block(block);
}

void Builder::forward(uint32_t block, uint32_t target) {
  blocks_[block] = {.exit = BasicBlock::kJump, .next = target};
}

void Builder::jump(uint32_t target) {
  end_block(BasicBlock::kJump, target);
  begin_block(new_block());
}

void Builder::branch(Value condition, uint32_t if_true, uint32_t if_false) {
  set_exit_operand(condition);
  end_block(BasicBlock::kBranch, if_false, if_true);
  begin_block(new_block());
}

void Builder::switch_to(Value index, std::vector<uint32_t> targets) {
  set_exit_operand(index);
  end_block(BasicBlock::kSwitch, 0, jump_tables_.size());
  jump_tables_.push_back(std::move(targets));
  begin_block(new_block());
}

void Builder::converge(Value lanes) {
  const uint32_t next = new_block();
  set_exit_operand(lanes);
  end_block(BasicBlock::kConverge, next);
  begin_block(next);
}

void Builder::barrier() {
  const uint32_t next = new_block();
  end_block(BasicBlock::kBarrier, next);
  begin_block(next);
}

void Builder::finish_thread() {
  end_block(BasicBlock::kReturn, 0);
  begin_block(new_block());
}

// PTX has a register for each value, and an unrolled kernel's would not fit the host's cache.
// Narrow and wide registers never share a place, since a lane of one would overlap another lane of
// the other, which may be on a different path.
size_t Builder::allocate_registers() {
  size_t size = kScratchRegister + sizeof(Lanes<uint64_t>);
  std::array<std::vector<Operand>, 2> unused;
  const auto place = [&](ValueInfo& value) {
    if (std::exchange(value.is_placed, true)) return;
    if (value.is_local && !unused[value.wide].empty()) {
      value.operand = unused[value.wide].back();
      unused[value.wide].pop_back();
    } else {
      value.operand = size;
      size += value.wide ? 2 * kSlotBytes : kSlotBytes;
    }
  };
  for (uint32_t i = 0; i < instructions_.size(); ++i) {
    const Pending& instruction = instructions_[i];
    const auto ids = std::span(operands_).subspan(instruction.first_operand,
                                                  instruction.outputs + instruction.inputs);
    for (const uint32_t id : ids) place(values_[id]);
    for (const uint32_t id : ids) {
      ValueInfo& value = values_[id];
      if (value.is_constant || !value.is_local || value.last_mention != i) continue;
      unused[value.wide].push_back(value.operand);
      value.is_local = false;  // The instruction may mention it twice.
    }
  }
  for (const BasicBlock& block : blocks_) {
    if (has_operand(block)) place(values_[block.operand]);
  }
  return size;
}

// Reverse postorder. The search takes the successor that is latest in the text first, which ranks
// the exit of a loop after its body.
void Builder::rank_blocks() {
  const auto successors = [&](const BasicBlock& block) {
    std::vector<uint32_t> targets;
    if (block.exit == BasicBlock::kSwitch) {
      targets = jump_tables_[block.taken];
    } else if (block.exit == BasicBlock::kBranch) {
      targets = {block.next, block.taken};
    } else if (block.exit != BasicBlock::kReturn) {
      targets = {block.next};
    }
    std::sort(targets.begin(), targets.end(),
              [&](uint32_t a, uint32_t b) { return blocks_[a].begin < blocks_[b].begin; });
    return targets;
  };
  std::vector<bool> seen(blocks_.size());
  std::vector<std::pair<uint32_t, std::vector<uint32_t>>> stack = {{0, successors(blocks_[0])}};
  seen[0] = true;
  for (uint32_t rank = blocks_.size(); !stack.empty();) {
    std::vector<uint32_t>& targets = stack.back().second;
    if (targets.empty()) {
      blocks_[stack.back().first].rank = --rank;
      stack.pop_back();
      continue;
    }
    const uint32_t target = targets.back();
    targets.pop_back();
    if (seen[target]) continue;
    seen[target] = true;
    stack.emplace_back(target, successors(blocks_[target]));
  }
}

void Builder::finish(Kernel& kernel) {
  end_block(BasicBlock::kReturn, 0);
  kernel.register_bytes = allocate_registers();

  // Lowering leaves empty blocks that only jump. The limit stops at a loop of them.
  const auto skip_empty = [&](uint32_t& target) {
    for (int hops = 0; hops < 8; ++hops) {
      const BasicBlock& block = blocks_[target];
      if (block.begin != block.end || block.exit != BasicBlock::kJump) return;
      target = block.next;
    }
  };
  for (BasicBlock& block : blocks_) {
    if (has_operand(block)) block.operand = values_[block.operand].operand;
    if (block.exit == BasicBlock::kJump || block.exit == BasicBlock::kBranch)
      skip_empty(block.next);
    if (block.exit == BasicBlock::kBranch) skip_empty(block.taken);
  }
  rank_blocks();

  kernel.instructions.reserve(instructions_.size());
  for (const Pending& pending : instructions_) {
    Instruction instruction{pending.run, {}, pending.immediate, pending.line};
    for (int i = 0; i < pending.outputs + pending.inputs; ++i) {
      instruction.operands.at(i) = values_[operands_[pending.first_operand + i]].operand;
    }
    kernel.instructions.push_back(instruction);
  }
  kernel.blocks = std::move(blocks_);
  kernel.jump_tables = std::move(jump_tables_);
  kernel.constants = std::move(constants_);
}

}  // namespace simulator
