// Assembles a Kernel from instructions on virtual registers.
#pragma once

#include <initializer_list>
#include <span>
#include <unordered_map>
#include <vector>

#include "machine/kernel.h"

namespace simulator {

// A virtual register or a constant.
struct Value {
  uint32_t id;
  bool wide;  // It has 64 bits.
};

// A handler that has one output.
struct Operation {
  Handler run;
  bool wide;
};

class Builder {
 public:
  Builder();

  void set_line(int line) { line_ = line; }

  Value variable(bool wide);   // Any instruction may assign it.
  Value temporary(bool wide);  // One instruction defines it, within the lowering of a statement.
  Value constant(uint64_t bits, bool wide = false);

  void emit(Handler run, std::span<const Value> outputs, std::span<const Value> inputs,
            int32_t immediate = 0);
  Value apply(Operation operation, std::initializer_list<Value> inputs, int32_t immediate = 0);
  // Ends the life of `from` if it is a temporary.
  void assign(Value to, Value from);

  uint32_t new_block();
  // Makes `block` the current one. The last falls through to it.
  void enter(uint32_t block);
  // Makes a block that was never entered lead straight to `target`.
  void forward(uint32_t block, uint32_t target);

  // Each ends the current block and begins another.
  void jump(uint32_t target);
  void branch(Value condition, uint32_t if_true, uint32_t if_false);
  void switch_to(Value index, std::vector<uint32_t> targets);
  void converge(Value lanes);
  void barrier();
  void finish_thread();

  // Fills in the code, the constants and the size of the registers.
  void finish(Kernel& kernel);

 private:
  struct ValueInfo {
    bool wide;
    bool is_temporary = false;
    bool is_constant = false;
    // A register is local if one straight run of code holds all its mentions, and the first of them
    // writes it. Then it is dead after the last, and another register can have its place.
    bool is_local = true;
    uint32_t run = 0;  // Of the first mention, counted from 1.
    uint32_t last_mention = 0;
    bool is_placed = false;
    Operand operand = 0;
  };

  struct Pending {
    Handler run;
    uint32_t first_operand;
    uint16_t outputs;
    uint16_t inputs;
    int32_t immediate;
    int32_t line;
  };

  void mention(uint32_t id, bool writes);
  void end_block(BasicBlock::Exit exit, uint32_t next, uint32_t taken = 0);
  void begin_block(uint32_t block);
  void set_exit_operand(Value value);
  size_t allocate_registers();
  void rank_blocks();

  std::vector<ValueInfo> values_;
  std::array<std::unordered_map<uint64_t, uint32_t>, 2> constant_ids_;  // Narrow and wide.
  std::vector<Lanes<uint32_t>> constants_;
  std::vector<Pending> instructions_;
  std::vector<uint32_t> operands_;  // Ids of values.
  std::vector<BasicBlock> blocks_;
  std::vector<std::vector<uint32_t>> jump_tables_;
  uint32_t current_ = 0;
  uint32_t run_ = 1;
  int line_ = 0;
};

}  // namespace simulator
