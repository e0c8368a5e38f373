// From text to tokens and ids, as Keras's preprocessing layers do it on TensorFlow.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/columns.h"
#include "plait/strings.h"

namespace plait::text {

/// As `columns::hash_ids` without padding, but with SipHash-2-4 under `key`.
Tensor salted_hash_ids(const std::string& column, const Tensor& values, int64_t buckets,
                       std::array<uint64_t, 2> key);

using Tokens = std::vector<std::string>;

/// Case, punctuation and white space are ASCII's. Characters are UTF-8's.
struct Tokenizer {
  enum class Split : uint8_t { None, Whitespace, Characters };

  bool lowers = false;
  bool strips_punctuation = false;
  Split split = Split::Whitespace;
  /// The widths of the runs of tokens that are joined with spaces.
  std::vector<int64_t> ngrams = {1};

  std::string standardized(std::string_view text) const;
  Tokens joined(const Tokens& words) const;
  /// Standardizes, splits and joins.
  Tokens tokens(std::string_view text) const;

  // The same for each string of a tensor.
  Tensor standardize(const Tensor& texts) const;
  strings::Rows tokenize(const Tensor& texts) const;
};

/// Both add an axis to `texts`. Without a vocabulary, every token is unknown.
struct Encoder {
  Tokenizer tokenizer;
  std::optional<columns::Vocabulary> vocabulary;

  /// The first `length` ids of each text: 0 for padding, 1 if unknown, and the words from 2.
  Tensor sequences(const Tensor& texts, int64_t length) const;
  /// How often each text has an unknown token, then each word, then nothing, up to `depth`.
  Tensor counts(const Tensor& texts, int64_t depth) const;
};

}  // namespace plait::text
