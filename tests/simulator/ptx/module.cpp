#include "ptx/module.h"

#include <charconv>

#include "fault.h"

namespace simulator {
namespace {

void parse_initial_value(Lexer& lexer, Type type, Variable& variable) {
  if (lexer.accept("{")) {
    do {
      parse_initial_value(lexer, type, variable);
    } while (lexer.accept(","));
    lexer.expect("}");
    return;
  }
  uint64_t bits = 0;
  if (lexer.at_number()) {
    bits = lexer.number();
  } else {
    if (!type.is_wide()) lexer.unexpected("a number");
    const bool generic = lexer.accept("generic") && lexer.accept("(");
    variable.relocations.push_back({variable.initial.size(), lexer.next()});
    if (generic) lexer.expect(")");
    if (lexer.accept("+")) bits = lexer.number();
  }
  for (int i = 0; i < type.bytes(); ++i) {
    variable.initial.push_back(static_cast<std::byte>(bits >> (8 * i)));
  }
}

std::vector<Variable> parse_parameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(")) return parameters;
  while (!lexer.accept(")")) {
    if (!parameters.empty()) lexer.expect(",");
    parameters.push_back(parse_variable(lexer));
  }
  return parameters;
}

uint64_t parse_product(Lexer& lexer) {
  uint64_t product = lexer.number();
  while (lexer.accept(",")) product *= lexer.number();
  return product;
}

void parse_function(Lexer& lexer, Module& module) {
  Function function;
  function.is_entry = lexer.next() == ".entry";
  function.results = parse_parameters(lexer);
  function.name = lexer.next();
  function.parameters = parse_parameters(lexer);
  while (lexer.peek() != "{") {
    const std::string_view directive = lexer.next();
    if (directive == ";") return;  // Only a declaration.
    if (directive == ".maxntid") function.max_threads = parse_product(lexer);
    if (directive == ".reqntid") function.required_threads = parse_product(lexer);
  }
  function.body = lexer;
  lexer.skip_braces();
  const std::string_view name = function.name;
  module.functions.emplace(name, std::move(function));
}

int parse_target(Lexer& lexer) {
  const std::string_view name = lexer.peek();
  if (!name.starts_with("sm_")) lexer.unexpected("a target such as sm_90");
  int target = 0;
  std::from_chars(name.data() + 3, name.data() + name.size(), target);
  lexer.skip_line();
  return target;
}

}  // namespace

Variable parse_variable(Lexer& lexer) {
  Variable variable;
  const std::optional<Space> space = parse_space(lexer.next().substr(1));
  if (!space) lexer.unexpected("a variable in a state space");
  variable.space = *space;

  std::optional<Type> type;
  bool is_pointer = false;  // What follows `.ptr` describes the pointee.
  while (lexer.peek().starts_with('.')) {
    const std::string_view word = lexer.next().substr(1);
    if (word == "align") {
      const uint64_t alignment = lexer.number();
      if (!is_pointer) variable.alignment = alignment;
    } else if (word.starts_with("ptr")) {
      is_pointer = true;
      if (word.ends_with(".align")) lexer.number();
    } else if (!is_pointer) {
      type = parse_type(word);
    }
  }
  if (!type) lexer.unexpected("a variable of a fundamental type");
  variable.name = lexer.next();
  variable.size = type->bytes();
  variable.alignment = std::max(variable.alignment, variable.size);
  while (lexer.accept("[")) {
    variable.size *= lexer.at_number() ? lexer.number() : 0;
    lexer.expect("]");
  }
  if (lexer.accept("=")) parse_initial_value(lexer, *type, variable);
  variable.size = std::max(variable.size, variable.initial.size());
  return variable;
}

Module::Module(std::string ptx) : text(std::move(ptx)) {
  Lexer lexer(text);
  if (lexer.peek() != ".version") lexer.unexpected("PTX text, which opens with .version,");
  while (!lexer.peek().empty()) {
    const std::string_view word = lexer.peek();
    if (word == ".version" || word == ".address_size" || word == ".file" || word == ".pragma") {
      lexer.skip_line();
    } else if (word == ".visible" || word == ".extern" || word == ".weak" || word == ".common") {
      lexer.next();
    } else if (lexer.accept(".target")) {
      target = parse_target(lexer);
    } else if (lexer.accept(".section")) {
      lexer.next();
      lexer.skip_braces();
    } else if (word == ".entry" || word == ".func") {
      parse_function(lexer, *this);
    } else {
      const Variable variable = parse_variable(lexer);
      lexer.expect(";");
      variables.emplace(variable.name, variable);
    }
  }
  if (target == 0) fail(FaultKind::kInvalidPtx, "the module has no .target");
}

}  // namespace simulator
