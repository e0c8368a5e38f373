// Binds what Keras's text and hashing layers compute. Tokens pass as bytes.
#include "plait/text.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "ops/families.h"

namespace plait::python {
namespace {

using text::Encoder;
using text::Tokenizer;

std::string_view view_of_bytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

std::vector<nb::bytes> tokens_as_bytes(const text::Tokens& tokens) {
  std::vector<nb::bytes> list;
  list.reserve(tokens.size());
  for (const std::string& token : tokens) list.emplace_back(token.data(), token.size());
  return list;
}

}  // namespace

void bind_text(nb::module_& module) {
  def(
      module, "salted_hash_ids",
      [](const std::string& column, const Tensor& values, int64_t buckets, int64_t first,
         int64_t second) {
        return text::salted_hash_ids(column, values, buckets,
                                     {static_cast<uint64_t>(first), static_cast<uint64_t>(second)});
      },
      "column"_a, "values"_a, "buckets"_a, "first_salt"_a, "second_salt"_a);

  nb::class_<Tokenizer>(module, "Tokenizer", "Standardizes text, splits it, and joins n-grams.")
      .def(
          "__init__",
          [](Tokenizer* self, bool lowers, bool strips, const std::string& split,
             std::vector<int64_t> ngrams) {
            using enum Tokenizer::Split;
            const auto how = split == "whitespace"  ? Whitespace
                             : split == "character" ? Characters
                                                    : None;
            new (self) Tokenizer{lowers, strips, how, std::move(ngrams)};
          },
          "lowers"_a, "strips_punctuation"_a, "split"_a, "ngrams"_a)
      .def("standardized",
           [](const Tokenizer& self, const nb::bytes& given) {
             return tokens_as_bytes({self.standardized(view_of_bytes(given))})[0];
           })
      .def("standardize", &Tokenizer::standardize)
      .def("tokenize",
           [](const Tokenizer& self, const Tensor& texts) {
             const auto [values, counts] = self.tokenize(texts);
             return std::pair(values, counts);
           })
      .def("tokens",
           [](const Tokenizer& self, const nb::bytes& given) {
             return tokens_as_bytes(self.tokens(view_of_bytes(given)));
           })
      .def("joined", [](const Tokenizer& self, const std::vector<nb::bytes>& given) {
        text::Tokens words;
        for (const nb::bytes& word : given) words.emplace_back(view_of_bytes(word));
        return tokens_as_bytes(self.joined(words));
      });

  nb::class_<Encoder>(module, "TextEncoder", "Gives the ids of the tokens of texts.")
      .def(nb::init<Tokenizer, std::optional<columns::Vocabulary>>(), "tokenizer"_a,
           "vocabulary"_a = nb::none())
      .def("sequences",
           [](const Encoder& self, Raw<Tensor> texts, int64_t length) {
             return self.sequences(to_tensor("TextEncoder", texts.value), length);
           })
      .def("counts", [](const Encoder& self, Raw<Tensor> texts, int64_t depth) {
        return self.counts(to_tensor("TextEncoder", texts.value), depth);
      });
}

}  // namespace plait::python
