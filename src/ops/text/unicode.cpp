// Case, normal forms and code points.
#include <utf8proc.h>

#include <array>
#include <cstdlib>
#include <memory>

#include "ops/text/rows.h"
#include "plait/ops/elementwise.h"

namespace plait::strings {
namespace {

const uint8_t* as_utf8(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

/// Calls `visit(point, bytes)` for each character, and with -1 for each byte that is not UTF-8.
template <class Visit>
void for_each_character(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    int32_t point = -1;
    const auto size = utf8proc_iterate(as_utf8(text), std::ssize(text), &point);
    const std::string_view bytes = text.substr(0, size > 0 ? size : 1);
    visit(size > 0 ? point : -1, bytes);
    text.remove_prefix(bytes.size());
  }
}

void append_character(std::string& text, int32_t point) {
  std::array<uint8_t, 4> bytes{};
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(point, bytes.data()));
}

Tensor recased(const std::string& op, const Tensor& x, bool unicode, int32_t (*change)(int32_t)) {
  return map_strings(op, x, DType::String, [=](const std::string& text) {
    std::string result;
    result.reserve(text.size());
    for_each_character(text, [&](int32_t point, std::string_view bytes) {
      constexpr int32_t kLastAscii = 127;
      if (point < 0 || (!unicode && point > kLastAscii)) {
        result += bytes;
      } else {
        append_character(result, change(point));
      }
    });
    return result;
  });
}

}  // namespace

Tensor lower(const Tensor& x, bool unicode) {
  return recased("lower", x, unicode, utf8proc_tolower);
}
Tensor upper(const Tensor& x, bool unicode) {
  return recased("upper", x, unicode, utf8proc_toupper);
}

Tensor normalize(const Tensor& x, const std::string& form) {
  if (form != "NFC" && form != "NFD" && form != "NFKC" && form != "NFKD") {
    fail("normalize: the form must be 'NFC', 'NFD', 'NFKC' or 'NFKD', not '{}'.", form);
  }
  const auto options = static_cast<utf8proc_option_t>(
      UTF8PROC_STABLE | (form.back() == 'C' ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
      (form[2] == 'K' ? UTF8PROC_COMPAT : 0));
  return map_strings("normalize", x, DType::String, [options](const std::string& text) {
    uint8_t* bytes = nullptr;
    const auto size = utf8proc_map(as_utf8(text), std::ssize(text), &bytes, options);
    const std::unique_ptr<uint8_t, void (*)(void*)> owner(bytes, std::free);
    if (size < 0) fail("normalize: {}: {}.", ops::quoted(text), utf8proc_errmsg(size));
    return std::string(bytes, bytes + size);
  });
}

Rows code_points(const Tensor& x) {
  return map_to_rows("code_points", x, DType::Int32, [](const std::string& text) {
    std::vector<int32_t> points;
    for_each_character(text, [&](int32_t point, std::string_view /*bytes*/) {
      constexpr int32_t kReplacement = 0xFFFD;
      points.push_back(point < 0 ? kReplacement : point);
    });
    return points;
  });
}

Tensor from_code_points(const Tensor& points) {
  if (!is_integer(points.dtype()) || points.rank() == 0) {
    fail<TypeError>("from_code_points: needs rows of integers, not {}{}.", points.dtype(),
                    points.shape());
  }
  const auto compute = [](std::span<const Array> in) {
    const Ints sizes(in[0].sizes().begin(), in[0].sizes().end() - 1);
    const int64_t width = in[0].sizes()[sizes.size()];
    std::vector<std::string> texts(product(sizes));
    for (size_t i = 0; i < texts.size(); ++i) {
      for (const int64_t point : ops::elements_of<int64_t>(in[0]).subspan(i * width, width)) {
        const auto narrow = static_cast<int32_t>(point);
        if (narrow != point || narrow < 0 || !utf8proc_codepoint_valid(narrow)) {
          fail("from_code_points: {} is not a code point.", point);
        }
        append_character(texts[i], narrow);
      }
    }
    return std::vector{Array::from_strings(sizes, std::move(texts))};
  };
  const Shape shape(points.shape().begin(), points.shape().end() - 1);
  return ops::run({"from_code_points", {ops::HostResult::of(DType::String, shape)}, compute},
                  {astype(points, DType::Int64)})[0];
}

}  // namespace plait::strings
