// Binds the ops on strings. Rows of different lengths pass as their values and their counts.
#include "plait/strings.h"

#include "ops/families.h"

namespace plait::python {
namespace {

using ValuesAndCounts = std::pair<Tensor, Tensor>;

ValuesAndCounts as_pair(const strings::Rows& rows) { return {rows.values, rows.counts}; }

strings::Unit to_unit(std::string_view op, nb::handle value) {
  const std::string name = to_text(op, value);
  if (name != "byte" && name != "character") {
    fail("{}: the unit must be 'byte' or 'character', not '{}'.", op, name);
  }
  return name == "byte" ? strings::Unit::Byte : strings::Unit::Character;
}

/// A separator or a pattern: a str, bytes, or a concrete string scalar.
struct StringScalar {
  std::string text;
};

StringScalar to_string_scalar(std::string_view op, nb::handle value) {
  const Tensor x = to_tensor(op, value);
  if (x.dtype() != DType::String || x.rank() != 0) fail_on_type(op, "one string", value);
  return {**x.array().data_as<const std::string*>()};
}

}  // namespace

PLAIT_PARAMETER(strings::Unit, "str", to_unit(op, value));
PLAIT_PARAMETER(StringScalar, "str | bytes", to_string_scalar(op, value));

void bind_strings(nb::module_ module) {
  const auto x = "x"_a;
  def(module, "lower", strings::lower, x, "unicode"_a = false);
  def(module, "upper", strings::upper, x, "unicode"_a = false);
  def(module, "normalize", strings::normalize, x, "form"_a = "NFC");
  def(module, "strip", strings::strip, x);
  def(module, "length", strings::length, x, "unit"_a = "byte");
  def(module, "substr", strings::substr, x, "start"_a, "count"_a = -1, "unit"_a = "byte");
  def(module, "from_code_points", strings::from_code_points, "points"_a);
  def(module, "to_number", strings::to_number, x, "dtype"_a = "float32");
  def(module, "from_number", strings::from_number, x, "format"_a = "");
  def(
      module, "join",
      [](const Tensors& parts, const StringScalar& between) {
        return strings::join(parts, between.text);
      },
      "parts"_a, "separator"_a = "");
  def(
      module, "reduce_join",
      [](const Tensor& texts, int axis, const StringScalar& between) {
        return strings::reduce_join(texts, axis, between.text);
      },
      x, "axis"_a = -1, "separator"_a = "");
  def(
      module, "regex_replace",
      [](const Tensor& texts, const StringScalar& pattern, const StringScalar& rewrite,
         bool everywhere) {
        return strings::regex_replace(texts, pattern.text, rewrite.text, everywhere);
      },
      x, "pattern"_a, "rewrite"_a, "everywhere"_a = true);
  def(
      module, "regex_full_match",
      [](const Tensor& texts, const StringScalar& pattern) {
        return strings::regex_full_match(texts, pattern.text);
      },
      x, "pattern"_a);
  def(
      module, "split",
      [](const Tensor& texts, const StringScalar& separator, int64_t most) {
        return as_pair(strings::split(texts, separator.text, most));
      },
      x, "separator"_a, "most"_a);
  def(
      module, "characters",
      [](const Tensor& texts, strings::Unit unit) {
        return as_pair(strings::characters(texts, unit));
      },
      x, "unit"_a);
  def(
      module, "code_points",
      [](const Tensor& texts) { return as_pair(strings::code_points(texts)); }, x);
  def(
      module, "ngrams",
      [](const Tensor& words, const Tensor& counts, const Ints& widths,
         const StringScalar& between) {
        return as_pair(strings::ngrams({words, counts}, widths, between.text));
      },
      "words"_a, "counts"_a, "widths"_a, "separator"_a);
}

}  // namespace plait::python
