#include "ops/text/numbers.h"

#include <fmt/format.h>

#include <charconv>
#include <clocale>
#include <cstdlib>
#include <cstring>

#include "ops/support.h"
#include "ops/text/rows.h"
#include "plait/ops/elementwise.h"

namespace plait::strings {
namespace {

template <class T>
bool parse_number(std::string_view text, std::byte* out) {
  text = stripped(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return false;
  if (error == std::errc::result_out_of_range) {
    if (std::is_integral_v<T>) return false;
    // A float rounds to zero or to infinity, and from_chars does not say which.
    static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    value = static_cast<T>(strtod_l(std::string(text).c_str(), nullptr, plain));
  }
  std::memcpy(out, &value, sizeof(value));
  return true;
}

template <class T>
Tensor formatted(const Tensor& x, const std::string& format) {
  const std::string pattern = "{:" + format + "}";
  try {
    [[maybe_unused]] const std::string trial = fmt::format(fmt::runtime(pattern), T{});
  } catch (const fmt::format_error& error) {
    fail("from_number: {} is not a format for {}: {}.", ops::quoted(format), x.dtype(),
         error.what());
  }
  const auto compute = [pattern](std::span<const Array> in) {
    std::vector<std::string> texts;
    for (const T value : ops::elements_of<T>(in[0])) {
      texts.push_back(fmt::format(fmt::runtime(pattern), value));
    }
    return std::vector{Array::from_strings(in[0].sizes(), std::move(texts))};
  };
  return ops::run({"from_number", {ops::HostResult::of(DType::String, x.shape())}, compute},
                  {x})[0];
}

}  // namespace

NumberParser parser_for(std::string_view op, DType dtype) {
  switch (dtype) {
    case DType::Float32: return parse_number<float>;
    case DType::Float64: return parse_number<double>;
    case DType::Int8: return parse_number<int8_t>;
    case DType::Int16: return parse_number<int16_t>;
    case DType::Int32: return parse_number<int32_t>;
    case DType::Int64: return parse_number<int64_t>;
    case DType::UInt8: return parse_number<uint8_t>;
    case DType::UInt16: return parse_number<uint16_t>;
    case DType::UInt32: return parse_number<uint32_t>;
    case DType::UInt64: return parse_number<uint64_t>;
    default: fail<TypeError>("{}: reads integers, float32 and float64, not {}.", op, dtype);
  }
}

Tensor to_number(const Tensor& x, DType dtype) {
  ops::check_strings("to_number", x);
  const auto compute = [dtype, parse = parser_for("to_number", dtype)](std::span<const Array> in) {
    const Array numbers = Array::empty(dtype, in[0].sizes());
    std::byte* out = numbers.data();
    for (const std::string* text : ops::strings_of(in[0])) {
      if (!parse(*text, out)) fail("to_number: cannot read {} as {}.", ops::quoted(*text), dtype);
      out += size_of(dtype);
    }
    return std::vector{numbers};
  };
  return ops::run({"to_number", {ops::HostResult::of(dtype, x.shape())}, compute}, {x})[0];
}

Tensor from_number(const Tensor& x, const std::string& format) {
  const DType dtype = x.dtype();
  if (dtype == DType::String) fail<TypeError>("from_number: needs numbers, not strings.");
  if (dtype == DType::Bool) return formatted<bool>(x, format);
  if (dtype == DType::UInt64) return formatted<uint64_t>(x, format);
  if (is_integer(dtype)) return formatted<int64_t>(astype(x, DType::Int64), format);
  if (dtype == DType::Float64) return formatted<double>(x, format);
  return formatted<float>(astype(x, DType::Float32), format);
}

}  // namespace plait::strings
