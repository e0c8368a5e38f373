#include "ptx/lexer.h"

#include <algorithm>
#include <charconv>

#include "fault.h"

namespace simulator {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '.' ||
         c == '%' || c == '$';
}

}  // namespace

Lexer::Lexer(std::string_view text) : text_(text) { advance(); }

bool Lexer::skip_comment() {
  const std::string_view rest = text_.substr(position_);
  size_t length = 0;
  if (rest.starts_with("//")) {
    length = std::min(rest.find('\n'), rest.size());
  } else if (rest.starts_with("/*")) {
    length = std::min(rest.find("*/", 2), rest.size() - 2) + 2;
    line_ += std::count(rest.begin(), rest.begin() + length, '\n');
  }
  position_ += length;
  return length > 0;
}

void Lexer::advance() {
  while (position_ < text_.size()) {
    const char c = text_[position_];
    if (c == ' ' || c == '\t' || c == '\r' || c == '\n') {
      line_ += c == '\n';
      ++position_;
    } else if (c != '/' || !skip_comment()) {
      break;
    }
  }
  const std::string_view rest = text_.substr(position_);
  size_t length = 0;
  while (length < rest.size()) {
    if (is_word_character(rest[length])) {
      ++length;
    } else if (rest.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  if (rest.starts_with('"')) length = std::min(rest.find('"', 1), rest.size() - 1) + 1;
  token_ = rest.substr(0, std::max<size_t>(length, 1));
  position_ += token_.size();
}

std::string_view Lexer::next() {
  if (token_.empty()) unexpected("more text");
  const std::string_view token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) unexpected(token);
}

bool Lexer::at_number() const { return token_ == "-" || (!token_.empty() && is_digit(token_[0])); }

uint64_t Lexer::number() {
  const bool negative = accept("-");
  std::string_view digits = token_;
  int base = 10;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  if (digits.size() > 1 && digits[0] == '0') {
    base = is_digit(digits[1]) ? 8 : digits[1] == 'b' ? 2 : 16;
    digits.remove_prefix(base == 8 ? 1 : 2);
  }
  uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  const std::from_chars_result result = std::from_chars(digits.data(), end, value, base);
  if (result.ec != std::errc() || result.ptr != end) unexpected("a number");
  advance();
  return negative ? -value : value;
}

void Lexer::skip_line() {
  position_ = std::min(text_.find('\n', position_), text_.size());
  advance();
}

void Lexer::skip_past(std::string_view token) {
  while (!accept(token)) next();
}

void Lexer::skip_braces() {
  if (token_ != "{") unexpected("{");
  for (int depth = 1; depth > 0;) {
    if (position_ == text_.size()) unexpected("a matching }");
    const char c = text_[position_];
    if (c == '/' && skip_comment()) continue;
    depth += (c == '{') - (c == '}');
    line_ += c == '\n';
    ++position_;
  }
  advance();
}

void Lexer::unexpected(std::string_view wanted) const {
  fail(FaultKind::kInvalidPtx, "expected {} on line {}, but found `{}`", wanted, line_, token_);
}

std::string_view source_line(std::string_view text, int line) {
  for (; line > 1; --line) text.remove_prefix(text.find('\n') + 1);
  text = text.substr(0, text.find('\n'));
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

}  // namespace simulator
