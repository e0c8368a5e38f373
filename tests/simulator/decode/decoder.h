// Decodes a kernel's PTX, once, into the form that the interpreter runs.
//
// This class knows names, scopes and control flow. Each family of instructions has a file that
// lowers its statements through the operands offered here. Calls are inlined.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "decode/builder.h"
#include "ptx/module.h"
#include "ptx/statement.h"

namespace simulator {

// The module's global and constant variables must have their addresses, and it must outlive the
// result. Throws a Fault.
std::unique_ptr<Kernel> decode(const Module& module, const Function& entry);

struct Address {
  Space space;
  Value base;
  int32_t offset;
  bool is_argument = false;                // Of a call. These live in local memory.
  std::optional<size_t> parameter_offset;  // Known if it names a parameter of the kernel.
};

class Decoder : public Builder {
 public:
  Decoder(const Module& module, Kernel& kernel) : module_(module), kernel_(kernel) {}

  void decode_entry(const Function& entry);

  // The bits of a register above those of `type` are arbitrary.
  Value read(const Argument& argument, Type type);
  // Extends a type of under 32 bits to 32, by its sign or by zeros.
  Value read_extended(const Argument& argument, Type type);
  // If the register is wider than `type`, then `value` must already be extended to 32 bits.
  void write(const Argument& argument, Type type, Value value);
  Address address(const Argument& argument, Space space);

  Value carry() const { return carry_; }
  void require_target(int target, const Statement& statement) const;
  size_t parameter_bytes() const { return kernel_.parameter_bytes; }

 private:
  static constexpr uint64_t kDynamicShared = ~uint64_t{0};  // In place of an address.

  struct Symbol {
    std::optional<Value> value;  // If it is a register.
    Space space = Space::kGeneric;
    uint64_t address = 0;
    bool is_argument = false;
  };

  struct Label {
    uint32_t block;
    bool is_defined = false;
  };

  struct Scope {
    std::unordered_map<std::string_view, Symbol> symbols;
    std::unordered_map<std::string_view, bool> register_families;  // `%r<9>`, and whether wide.
    std::unordered_map<std::string_view, Label> labels;
    std::unordered_map<std::string_view, std::vector<std::string_view>> jump_tables;
  };

  // A function that is being decoded, at one place where it is called.
  struct Frame {
    const Function* function;
    size_t first_scope;
    uint32_t return_block;
  };

  void decode_function(const Function& function, Scope parameters);
  void decode_scope(Lexer& lexer);
  void decode_directive(Lexer& lexer);
  void decode_label(std::string_view name, Lexer& lexer);
  void decode_guarded(Lexer& lexer);
  void decode_statement(Statement& statement);
  void decode_call(const Statement& statement);
  void declare_registers(Lexer& lexer);

  Symbol place(const Variable& variable);
  const Symbol& find(std::string_view name);
  Label& label(std::string_view name);
  Value address_of(const Symbol& symbol, uint64_t offset, bool wide);

  const Module& module_;
  Kernel& kernel_;
  std::deque<Scope> scopes_;
  std::vector<Frame> frames_;
  std::unordered_map<std::string_view, Symbol> module_symbols_;
  std::unordered_map<const char*, Symbol> shared_symbols_;  // By the place of the declaration.
  Value carry_ = variable(false);
  size_t stack_bytes_ = 0;
  int line_ = 0;
};

}  // namespace simulator
