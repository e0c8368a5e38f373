// The declarations of a PTX module. The bodies of functions are left as text until they are needed.
#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>
#include <vector>

#include "ptx/lexer.h"
#include "ptx/types.h"

namespace simulator {

struct Variable {
  // A part of the initial value that is the address of another variable, plus what it holds.
  struct Relocation {
    size_t offset;
    std::string_view variable;
  };

  std::string_view name;
  Space space = Space::kGlobal;
  size_t size = 0;  // Zero for dynamic shared memory.
  size_t alignment = 1;
  std::vector<std::byte> initial;  // Zeros follow it.
  std::vector<Relocation> relocations;
  uint64_t address = 0;  // Of a global or constant variable, once the driver has placed it.
};

// Parses from the state space, such as `.shared`, to the end of the initial value.
Variable parse_variable(Lexer& lexer);

struct Function {
  std::string_view name;
  bool is_entry = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  uint64_t max_threads = 0;       // From `.maxntid`, or zero.
  uint64_t required_threads = 0;  // From `.reqntid`, or zero.
  Lexer body;                     // At the opening brace.
};

// Everything in it points into `text`, so it does not move.
struct Module {
  explicit Module(std::string ptx);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  const std::string text;
  int target = 0;  // 90 for sm_90.
  std::unordered_map<std::string_view, Variable> variables;
  std::unordered_map<std::string_view, Function> functions;
};

}  // namespace simulator
