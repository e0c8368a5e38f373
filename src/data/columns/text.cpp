#include "plait/text.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "data/columns/support.h"
#include "ir/rules/rules.h"
#include "ops/call.h"
#include "ops/support.h"
#include "ops/text/rows.h"
#include "plait/ops/shape.h"

namespace plait::text {
namespace {

/// Aumasson and Bernstein's SipHash, with two rounds for each word and four at the end.
uint64_t sip_hash(std::string_view bytes, std::array<uint64_t, 2> key) {
  std::array<uint64_t, 4> v = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
                               key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573};
  const auto mix = [&](int rounds) {
    for (int half = 0; half < 2 * rounds; ++half) {
      v[0] += v[1];
      v[2] += v[3];
      v[1] = std::rotl(v[1], half % 2 == 0 ? 13 : 17) ^ v[0];
      v[3] = std::rotl(v[3], half % 2 == 0 ? 16 : 21) ^ v[2];
      v[0] = std::exchange(v[2], std::rotl(v[0], 32));
    }
  };
  for (size_t start = 0; start <= bytes.size(); start += 8) {
    const std::string_view part = bytes.substr(start, 8);
    uint64_t word = part.size() < 8 ? uint64_t{bytes.size()} << 56 : 0;
    for (size_t i = 0; i < part.size(); ++i) {
      word |= uint64_t{static_cast<uint8_t>(part[i])} << (8 * i);
    }
    v[3] ^= word;
    mix(2);
    v[0] ^= word;
  }
  v[2] ^= 0xff;
  mix(4);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

Tokens words_of(std::string_view text, Tokenizer::Split split) {
  if (split == Tokenizer::Split::None) return {std::string(text)};
  Tokens words;
  bool is_open = false;
  for (const char c : text) {
    if (split == Tokenizer::Split::Characters) {
      is_open = !words.empty() && (static_cast<uint8_t>(c) & 0xC0) == 0x80;
    } else if (c == ' ' || (c >= '\t' && c <= '\r')) {
      is_open = false;
      continue;
    }
    if (!std::exchange(is_open, true)) words.emplace_back();
    words.back() += c;
  }
  return words;
}

std::string settings_of(const Tokenizer& tokenizer) {
  using enum Tokenizer::Split;
  const char* split = tokenizer.split == None         ? "none"
                      : tokenizer.split == Whitespace ? "whitespace"
                                                      : "characters";
  std::string settings =
      fmt::format("{} {} {}", tokenizer.lowers, tokenizer.strips_punctuation, split);
  for (const int64_t width : tokenizer.ngrams) settings += fmt::format(" {}", width);
  return settings;
}

/// Calls `note(row, position, id)` for each token of each text, on a row of `width` zeros. The id
/// of an unknown token is 0, and those of the words follow.
template <class Note>
Tensor encoded_rows(const std::string& name, const Encoder& encoder, const Tensor& texts,
                    int64_t width, const Note& note) {
  if (texts.dtype() != DType::String) {
    fail<TypeError>("{}: needs strings, not {}.", name, texts.dtype());
  }
  if (width < 0) fail("{}: cannot have {} columns.", name, width);
  const auto infer = [width](ir::InputTypes in) {
    return std::vector<ir::Type>{{DType::Int64, {in[0].shape[0], width}}};
  };
  const auto prepare = [=](std::span<const Layout> in, std::span<const Layout> /*out*/,
                           int /*workers*/) {
    return Kernel{[=, rows = in[0].sizes[0], stride = byte_stride(in[0], 0)](
                      Operands at, std::byte* /*scratch*/) {
      for (int64_t i = 0; i < rows; ++i) {
        const std::span row(reinterpret_cast<int64_t*>(at[1]) + i * width, width);
        std::ranges::fill(row, 0);
        const Tokens tokens = encoder.tokenizer.tokens(ops::text_at(at[0] + i * stride));
        for (size_t position = 0; position < tokens.size(); ++position) {
          const std::string& token = tokens[position];
          if (token.empty()) continue;
          note(row, position, encoder.vocabulary ? encoder.vocabulary->find(token) + 1 : 0);
        }
      }
    }};
  };
  ir::Callee callee{name, fmt::format("{} {}", width, settings_of(encoder.tokenizer)), 1, infer,
                    prepare};
  if (encoder.vocabulary) callee.data = encoder.vocabulary->words();
  const Tensor rows = ops::call(std::move(callee), {ravel(texts)})[0];
  return reshape(rows, ops::joined(texts.shape(), {width}));
}

}  // namespace

Tensor salted_hash_ids(const std::string& column, const Tensor& values, int64_t buckets,
                       std::array<uint64_t, 2> key) {
  columns::check_buckets(column, buckets);
  const auto visit = [=, is_text = values.dtype() == DType::String](const ops::Elements& at) {
    const uint64_t hash = is_text ? sip_hash(ops::text_at(at[0]), key)
                                  : sip_hash(std::to_string(ops::element<int64_t>(at[0])), key);
    ops::element<int64_t>(at[1]) = columns::bucket_of(hash, buckets);
  };
  return ops::call_on_elements("salted_hash", fmt::format("{} {} {}", buckets, key[0], key[1]),
                               {columns::as_categories(column, values)}, DType::Int64, visit);
}

std::string Tokenizer::standardized(std::string_view text) const {
  std::string result;
  for (const char c : text) {
    const bool is_upper = c >= 'A' && c <= 'Z';
    const bool is_alphanumeric = is_upper || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
    if (strips_punctuation && c >= '!' && c <= '~' && !is_alphanumeric) continue;
    result += lowers && is_upper ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return result;
}

Tokens Tokenizer::joined(const Tokens& words) const {
  Tokens runs;
  for (const int64_t width : ngrams) {
    if (width < 1) fail("Tokenizer: an n-gram cannot have {} words.", width);
    for (int64_t first = 0; width <= std::ssize(words) - first; ++first) {
      std::string& run = runs.emplace_back(words[first]);
      for (int64_t i = 1; i < width; ++i) run.append(" ").append(words[first + i]);
    }
  }
  return runs;
}

Tokens Tokenizer::tokens(std::string_view text) const {
  return joined(words_of(standardized(text), split));
}

Tensor Tokenizer::standardize(const Tensor& texts) const {
  return strings::map_strings(
      "standardize", texts, DType::String,
      [own = *this](const std::string& text) { return own.standardized(text); });
}

strings::Rows Tokenizer::tokenize(const Tensor& texts) const {
  return strings::map_to_rows("tokenize", texts, DType::String,
                              [own = *this](const std::string& text) { return own.tokens(text); });
}

Tensor Encoder::sequences(const Tensor& texts, int64_t length) const {
  return encoded_rows("token_ids", *this, texts, length,
                      [](std::span<int64_t> row, size_t position, int64_t id) {
                        if (position < row.size()) row[position] = id + 1;
                      });
}

Tensor Encoder::counts(const Tensor& texts, int64_t depth) const {
  if (const int64_t words = vocabulary ? vocabulary->size() : 0; depth <= words) {
    fail("token_counts: {} words and the unknown ones do not fit in {} columns.", words, depth);
  }
  return encoded_rows("token_counts", *this, texts, depth,
                      [](std::span<int64_t> row, size_t /*position*/, int64_t id) { ++row[id]; });
}

}  // namespace plait::text
