// Splits PTX text into tokens. A word keeps its dots, so `ld.global.f32` is one token.
#pragma once

#include <cstdint>
#include <string_view>

namespace simulator {

// A copy of a lexer remembers a place in the text, which must outlive it.
class Lexer {
 public:
  Lexer() = default;
  explicit Lexer(std::string_view text);

  // Empty at the end of the text.
  std::string_view peek() const { return token_; }
  int line() const { return line_; }

  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);

  // An integer, or the bits of a float in hexadecimal, with an optional sign.
  bool at_number() const;
  uint64_t number();

  void skip_line();
  void skip_past(std::string_view token);
  // From an opening brace to just after its partner, without making tokens of what is between.
  void skip_braces();

  [[noreturn]] void unexpected(std::string_view wanted) const;

 private:
  void advance();
  bool skip_comment();

  std::string_view text_;
  std::string_view token_;
  size_t position_ = 0;  // Just after `token_`.
  int line_ = 1;
};

// Line `line` of `text`, counted from 1, for a message.
std::string_view source_line(std::string_view text, int line);

}  // namespace simulator
