// Regular expressions. RE2 takes time in proportion to the text, whatever the pattern.
#include <re2/re2.h>

#include "ops/text/rows.h"

namespace plait::strings {
namespace {

std::shared_ptr<const RE2> compiled(std::string_view op, const std::string& pattern) {
  auto regex = std::make_shared<const RE2>(pattern, RE2::Quiet);
  if (!regex->ok()) fail("{}: {} is not a pattern: {}.", op, ops::quoted(pattern), regex->error());
  return regex;
}

}  // namespace

Tensor regex_replace(const Tensor& x, const std::string& pattern, const std::string& rewrite,
                     bool everywhere) {
  const auto regex = compiled("regex_replace", pattern);
  if (std::string error; !regex->CheckRewriteString(rewrite, &error)) {
    fail("regex_replace: cannot rewrite to {}: {}", ops::quoted(rewrite), error);
  }
  return map_strings("regex_replace", x, DType::String, [=](std::string text) {
    if (everywhere) {
      RE2::GlobalReplace(&text, *regex, rewrite);
    } else {
      RE2::Replace(&text, *regex, rewrite);
    }
    return text;
  });
}

Tensor regex_full_match(const Tensor& x, const std::string& pattern) {
  return map_strings("regex_full_match", x, DType::Bool,
                     [regex = compiled("regex_full_match", pattern)](const std::string& text) {
                       return RE2::FullMatch(text, *regex);
                     });
}

}  // namespace plait::strings
