// Cutting strings into pieces, and joining them.
#include "ir/rules/rules.h"
#include "ops/support.h"
#include "ops/text/rows.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"

namespace plait::strings {
namespace {

using Words = std::vector<std::string>;

int64_t units_in(std::string_view text, Unit unit) {
  if (unit == Unit::Byte) return std::ssize(text);
  int64_t count = 0;
  for (size_t at = 0; at < text.size(); at = end_of_unit(text, at, unit)) ++count;
  return count;
}

/// The bytes in the first `count` units, or all if there are fewer.
size_t bytes_in(std::string_view text, int64_t count, Unit unit) {
  if (unit == Unit::Byte) return std::min<size_t>(count, text.size());
  size_t at = 0;
  for (; count > 0 && at < text.size(); --count) at = end_of_unit(text, at, unit);
  return at;
}

Tensors broadcast_together(std::string_view op, Tensors operands) {
  Shape shape;
  for (const Tensor& x : operands) shape = ir::broadcast_shapes(op, shape, x.shape());
  for (Tensor& x : operands) x = broadcast_to(x, shape);
  return operands;
}

Tensor as_int64(std::string_view op, std::string_view what, const Tensor& x) {
  if (!is_integer(x.dtype())) {
    fail<TypeError>("{}: the {} must be integers, not {}.", op, what, x.dtype());
  }
  return astype(x, DType::Int64);
}

std::string joined_words(std::span<const std::string* const> words, const std::string& separator) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i) text.append(i > 0 ? separator : "").append(*words[i]);
  return text;
}

Words split_at_spaces(std::string_view text, int64_t most) {
  Words words;
  for (size_t at = 0; (at = text.find_first_not_of(kWhiteSpace, at)) < text.size();) {
    const size_t end =
        std::ssize(words) == most ? text.size() : text.find_first_of(kWhiteSpace, at);
    words.emplace_back(text.substr(at, end - at));
    at = end;
  }
  return words;
}

Words split_at(std::string_view text, std::string_view separator, int64_t most) {
  Words words;
  for (size_t end = 0; std::ssize(words) != most && (end = text.find(separator)) < text.size();) {
    words.emplace_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  words.emplace_back(text);
  return words;
}

}  // namespace

Tensor strip(const Tensor& x) {
  return map_strings("strip", x, DType::String,
                     [](const std::string& text) { return std::string(stripped(text)); });
}

Tensor length(const Tensor& x, Unit unit) {
  return map_strings("length", x, DType::Int32, [unit](const std::string& text) {
    const int64_t count = units_in(text, unit);
    if (count > INT32_MAX) fail<OverflowError>("length: {} does not fit int32.", count);
    return static_cast<int32_t>(count);
  });
}

Tensor substr(const Tensor& x, const Tensor& start, const Tensor& count, Unit unit) {
  ops::check_strings("substr", x);
  const Tensors operands = broadcast_together(
      "substr", {x, as_int64("substr", "starts", start), as_int64("substr", "counts", count)});
  const auto compute = [unit](std::span<const Array> in) {
    Words pieces;
    for (const std::string* whole : ops::strings_of(in[0])) {
      const int64_t first = in[1].data_as<int64_t>()[pieces.size()];
      const int64_t taken = in[2].data_as<int64_t>()[pieces.size()];
      const int64_t size = units_in(*whole, unit);
      if (first > size || first < -size) {
        fail("substr: position {} is outside {}.", first, ops::quoted(*whole));
      }
      std::string_view text = *whole;
      text.remove_prefix(bytes_in(text, first < 0 ? first + size : first, unit));
      pieces.emplace_back(taken < 0 ? text : text.substr(0, bytes_in(text, taken, unit)));
    }
    return std::vector{Array::from_strings(in[0].sizes(), std::move(pieces))};
  };
  return ops::run({"substr", {ops::HostResult::of(DType::String, operands[0].shape())}, compute},
                  operands)[0];
}

Tensor join(const Tensors& parts, const std::string& separator) {
  if (parts.empty()) fail("join: needs at least one tensor.");
  for (const Tensor& part : parts) ops::check_strings("join", part);
  return reduce_join(stack(broadcast_together("join", parts), -1), -1, separator);
}

Tensor reduce_join(const Tensor& x, int axis, const std::string& separator) {
  ops::check_strings("reduce_join", x);
  const Tensor rows = moveaxis(x, {ops::checked_axis("reduce_join", x, axis)}, {-1});
  const auto compute = [separator](std::span<const Array> in) {
    const Ints sizes(in[0].sizes().begin(), in[0].sizes().end() - 1);
    const int64_t width = in[0].sizes()[sizes.size()];
    Words texts(product(sizes));
    for (size_t i = 0; i < texts.size(); ++i) {
      texts[i] = joined_words(ops::strings_of(in[0]).subspan(i * width, width), separator);
    }
    return std::vector{Array::from_strings(sizes, std::move(texts))};
  };
  const Shape shape(rows.shape().begin(), rows.shape().end() - 1);
  return ops::run({"reduce_join", {ops::HostResult::of(DType::String, shape)}, compute}, {rows})[0];
}

Rows split(const Tensor& x, const std::string& separator, int64_t most) {
  return map_to_rows("split", x, DType::String, [=](const std::string& text) {
    return separator.empty() ? split_at_spaces(text, most) : split_at(text, separator, most);
  });
}

Rows characters(const Tensor& x, Unit unit) {
  return map_to_rows("characters", x, DType::String, [unit](const std::string& text) {
    Words pieces;
    for (size_t at = 0; at < text.size(); at += pieces.back().size()) {
      pieces.push_back(text.substr(at, end_of_unit(text, at, unit) - at));
    }
    return pieces;
  });
}

Rows ngrams(const Rows& words, const Ints& widths, const std::string& separator) {
  ops::check_strings("ngrams", words.values);
  if (words.values.rank() == 0) fail("ngrams: needs rows of words, not a scalar.");
  for (const int64_t width : widths) {
    if (width < 1) fail("ngrams: an n-gram cannot have {} words.", width);
  }
  const Shape shape(words.values.shape().begin(), words.values.shape().end() - 1);
  const auto compute = [=](std::span<const Array> in) {
    const int64_t longest = in[0].sizes()[in[1].sizes().size()];
    std::vector<Words> rows;
    for (const int64_t count : ops::elements_of<int64_t>(in[1])) {
      if (count < 0 || count > longest) {
        fail("ngrams: a row of {} words cannot have the length {}.", longest, count);
      }
      const auto row = ops::strings_of(in[0]).subspan(rows.size() * longest, count);
      Words& runs = rows.emplace_back();
      for (const int64_t width : widths) {
        for (int64_t first = 0; width <= count - first; ++first) {
          runs.push_back(joined_words(row.subspan(first, width), separator));
        }
      }
    }
    return padded_rows(DType::String, in[1].sizes(), std::move(rows));
  };
  const Tensor counts = broadcast_to(as_int64("ngrams", "counts", words.counts), shape);
  const Tensors results =
      ops::run({"ngrams", results_for_rows(DType::String, shape), compute}, {words.values, counts});
  return {results[0], results[1]};
}

}  // namespace plait::strings
