// What the string ops share: mapping over strings, padding rows, and stepping through UTF-8.
#pragma once

#include <algorithm>

#include "ops/host_op.h"
#include "plait/strings.h"

namespace plait::strings {

/// A contiguous array of `values`, which are strings or numbers of `dtype`.
template <class T>
Array array_of(DType dtype, const Ints& sizes, std::vector<T> values) {
  if constexpr (std::is_same_v<T, std::string>) {
    return Array::from_strings(sizes, std::move(values));
  } else {
    Array array = Array::empty(dtype, sizes);
    std::ranges::copy(values, array.data_as<T>());
    return array;
  }
}

/// `convert(text)` for each string. It gives the C++ type of `dtype`.
template <class Convert>
Tensor map_strings(const std::string& name, const Tensor& x, DType dtype, Convert convert) {
  ops::check_strings(name, x);
  const auto compute = [=](std::span<const Array> in) {
    std::vector<std::invoke_result_t<Convert, const std::string&>> values;
    values.reserve(in[0].layout().count());
    for (const std::string* text : ops::strings_of(in[0])) values.push_back(convert(*text));
    return std::vector{array_of(dtype, in[0].sizes(), std::move(values))};
  };
  return ops::run({name, {ops::HostResult::of(dtype, x.shape())}, compute}, {x})[0];
}

/// The two arrays of a `Rows`, with one of `rows` for each index of `sizes`.
template <class T>
std::vector<Array> padded_rows(DType dtype, Ints sizes, std::vector<std::vector<T>> rows) {
  std::vector<int64_t> counts;
  counts.reserve(rows.size());
  for (const auto& row : rows) counts.push_back(std::ssize(row));
  const int64_t width = counts.empty() ? 0 : std::ranges::max(counts);
  std::vector<T> values(checked_multiply(std::ssize(rows), width));
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    std::ranges::move(rows[i], values.begin() + i * width);
  }
  const Array lengths = array_of(DType::Int64, sizes, std::move(counts));
  sizes.push_back(width);
  return {array_of(dtype, sizes, std::move(values)), lengths};
}

inline std::vector<ops::HostResult> results_for_rows(DType dtype, const Shape& shape) {
  return {ops::HostResult::of(dtype, shape, {std::nullopt}),
          ops::HostResult::of(DType::Int64, shape)};
}

/// `cut(text)` gives the vector that is each string's row.
template <class Cut>
Rows map_to_rows(const std::string& name, const Tensor& x, DType dtype, Cut cut) {
  ops::check_strings(name, x);
  const auto compute = [=](std::span<const Array> in) {
    std::vector<std::invoke_result_t<Cut, const std::string&>> rows;
    for (const std::string* text : ops::strings_of(in[0])) rows.push_back(cut(*text));
    return padded_rows(dtype, in[0].sizes(), std::move(rows));
  };
  const Tensors results = ops::run({name, results_for_rows(dtype, x.shape()), compute}, {x});
  return {results[0], results[1]};
}

/// Where the byte or the character that starts at `at` ends.
inline size_t end_of_unit(std::string_view text, size_t at, Unit unit) {
  const auto continues = [](char c) { return (static_cast<uint8_t>(c) & 0xC0U) == 0x80U; };
  ++at;
  while (unit == Unit::Character && at < text.size() && continues(text[at])) ++at;
  return at;
}

inline constexpr std::string_view kWhiteSpace = " \t\n\v\f\r";

inline std::string_view stripped(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kWhiteSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
}

}  // namespace plait::strings
