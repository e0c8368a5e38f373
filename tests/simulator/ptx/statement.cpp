#include "ptx/statement.h"

#include <algorithm>

#include "fault.h"

namespace simulator {
namespace {

Argument parse_argument(Lexer& lexer) {
  Argument argument;
  if (lexer.peek() == "{" || lexer.peek() == "(") {
    const std::string_view close = lexer.next() == "{" ? "}" : ")";
    argument.kind = Argument::kList;
    while (!lexer.accept(close)) {
      if (!argument.items.empty()) lexer.expect(",");
      argument.items.push_back(parse_argument(lexer));
    }
  } else if (lexer.accept("[")) {
    argument = parse_argument(lexer);
    argument.kind = Argument::kAddress;
    lexer.expect("]");
  } else if (lexer.at_number()) {
    argument.kind = Argument::kNumber;
    argument.number = lexer.number();
  } else {
    argument.negated = lexer.accept("!");
    argument.name = lexer.next();
    if (lexer.accept("+") || lexer.peek() == "-") argument.number = lexer.number();
    if (lexer.accept("|")) {
      return {.kind = Argument::kList, .items = {argument, parse_argument(lexer)}};
    }
  }
  return argument;
}

}  // namespace

Statement::Statement(std::string_view mnemonic, Lexer& lexer)
    : mnemonic_(mnemonic), opcode_(mnemonic.substr(0, mnemonic.find('.'))) {
  modifiers_.reserve(4);
  for (std::string_view rest = mnemonic.substr(opcode_.size()); !rest.empty();) {
    rest.remove_prefix(1);
    modifiers_.push_back(rest.substr(0, rest.find('.')));
    rest.remove_prefix(modifiers_.back().size());
  }
  arguments_.reserve(4);
  while (!lexer.accept(";")) {
    if (!arguments_.empty()) lexer.expect(",");
    arguments_.push_back(parse_argument(lexer));
  }
}

const Argument& Statement::operator[](int index) const {
  if (index >= size()) fail(FaultKind::kInvalidPtx, "{} has too few operands", mnemonic_);
  return arguments_[index];
}

const Argument& Statement::item(int index, int item, int count) const {
  const Argument& list = (*this)[index];
  if (list.kind != Argument::kList && count == 1) return list;
  if (std::ssize(list.items) != count) {
    fail(FaultKind::kInvalidPtx, "{} needs a list of {} operands", mnemonic_, count);
  }
  return list.items[item];
}

bool Statement::take(std::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

void Statement::require(std::string_view modifier) {
  if (!take(modifier)) reject();
}

int Statement::take_one_of(std::initializer_list<std::string_view> choices) {
  int index = 0;
  for (const std::string_view choice : choices) {
    if (take(choice)) return index;
    ++index;
  }
  return -1;
}

int Statement::require_one_of(std::initializer_list<std::string_view> choices) {
  const int index = take_one_of(choices);
  if (index < 0) reject();
  return index;
}

void Statement::drop_with_prefix(std::string_view prefix) {
  std::erase_if(modifiers_,
                [&](std::string_view modifier) { return modifier.starts_with(prefix); });
}

Type Statement::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Type> type = parse_type(modifier)) {
      take(modifier);
      return *type;
    }
  }
  reject();
}

Space Statement::take_space() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Space> space = parse_space(modifier)) {
      take(modifier);
      return *space;
    }
  }
  return Space::kGeneric;
}

bool Statement::has_floating_type() const {
  const std::optional<Type> type = parse_type(modifiers_.empty() ? "" : modifiers_.back());
  return type && type->is_floating();
}

void Statement::check_all_taken() const {
  if (!modifiers_.empty()) reject();
}

void Statement::reject() const {
  fail(FaultKind::kUnknownInstruction, "the simulator does not implement {}", mnemonic_);
}

}  // namespace simulator
