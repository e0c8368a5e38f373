// One PTX instruction as it is written: an opcode, its modifiers and its arguments.
#pragma once

#include <initializer_list>
#include <vector>

#include "ptx/lexer.h"
#include "ptx/types.h"

namespace simulator {

struct Argument {
  enum Kind : uint8_t {
    kName,     // `%r1`, `!%p1` or `table+4`
    kNumber,   // `7`
    kAddress,  // `[%rd1+4]`
    kList,     // `{%r1, %r2}`, `(a, b)` or `%r1|%p1`
  };

  Kind kind = kName;
  std::string_view name;
  uint64_t number = 0;  // Or the offset from the name.
  bool negated = false;
  std::vector<Argument> items;
};

// The decoder takes each modifier that it understands, so any that is left over is unknown.
class Statement {
 public:
  // Parses the arguments that follow `mnemonic`, and the semicolon.
  Statement(std::string_view mnemonic, Lexer& lexer);

  std::string_view opcode() const { return opcode_; }
  int size() const { return static_cast<int>(arguments_.size()); }
  const Argument& operator[](int index) const;
  // Argument `index`, which must be a list of `count` items, or may be bare if `count` is 1.
  const Argument& item(int index, int item, int count) const;

  bool take(std::string_view modifier);
  void require(std::string_view modifier);
  // The index of the one that was present, or -1.
  int take_one_of(std::initializer_list<std::string_view> choices);
  int require_one_of(std::initializer_list<std::string_view> choices);
  void drop_with_prefix(std::string_view prefix);
  Type take_type();
  Space take_space();

  bool has_floating_type() const;
  void check_all_taken() const;
  [[noreturn]] void reject() const;

 private:
  std::string_view mnemonic_;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  std::vector<Argument> arguments_;
};

}  // namespace simulator
