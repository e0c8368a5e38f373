// Ops on tensors of strings. A string is any bytes; where characters matter, it is read as UTF-8.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "plait/tensor.h"

namespace plait::strings {

/// What positions and lengths count.
enum class Unit : uint8_t { Byte, Character };

/// Of ASCII's letters, or of all of Unicode's.
Tensor lower(const Tensor& x, bool unicode = false);
Tensor upper(const Tensor& x, bool unicode = false);
/// `form` is "NFC", "NFD", "NFKC" or "NFKD".
Tensor normalize(const Tensor& x, const std::string& form);
/// Without ASCII's white space at either end.
Tensor strip(const Tensor& x);
/// As int32.
Tensor length(const Tensor& x, Unit unit = Unit::Byte);
/// A negative `start` counts from the end, and a negative `count` takes the rest. All broadcast.
Tensor substr(const Tensor& x, const Tensor& start, const Tensor& count, Unit unit = Unit::Byte);

/// The parts broadcast.
Tensor join(const Tensors& parts, const std::string& separator = "");
/// Joins the strings along `axis`.
Tensor reduce_join(const Tensor& x, int axis = -1, const std::string& separator = "");

/// Rows of different lengths: `values` has a new last axis as long as the longest, padded with ""
/// or 0, and `counts` has each row's length, as int64.
struct Rows {
  Tensor values;
  Tensor counts;
};

/// At each `separator`, or if that is empty at runs of white space, up to `most` times.
Rows split(const Tensor& x, const std::string& separator = "", int64_t most = -1);
/// Into single bytes or characters.
Rows characters(const Tensor& x, Unit unit = Unit::Character);
/// As int32. A byte that is not UTF-8 gives U+FFFD.
Rows code_points(const Tensor& x);
/// The reverse, along the last axis.
Tensor from_code_points(const Tensor& points);
/// The runs of each of `widths` neighbouring words in each row, joined with `separator`.
Rows ngrams(const Rows& words, const Ints& widths, const std::string& separator = " ");

// Patterns have RE2's syntax.

/// In `rewrite`, \1 stands for the first group.
Tensor regex_replace(const Tensor& x, const std::string& pattern, const std::string& rewrite,
                     bool everywhere = true);
Tensor regex_full_match(const Tensor& x, const std::string& pattern);

/// Throws `ValueError` for a string that is not a number of `dtype`.
Tensor to_number(const Tensor& x, DType dtype = DType::Float32);
/// `format` is a specification of the fmt library, such as ".3f", as in Python's `format`.
Tensor from_number(const Tensor& x, const std::string& format = "");

}  // namespace plait::strings
