// Tensors as plain bytes, and as `TensorProto` messages.
#include <algorithm>
#include <bit>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "ops/io/column.h"
#include "plait/io.h"

namespace plait::io {
namespace {

static_assert(std::endian::native == std::endian::little);

// The fields of a `TensorProto`, of its shape, and of one axis.
constexpr uint32_t kDTypeTag = 1, kShapeTag = 2, kContentTag = 4, kStringTag = 8;
constexpr uint32_t kAxisTag = 2, kSizeTag = 1;

constexpr std::array<std::pair<DType, int32_t>, 14> kDTypeCodes = {{{DType::Float32, 1},
                                                                    {DType::Float64, 2},
                                                                    {DType::Int32, 3},
                                                                    {DType::UInt8, 4},
                                                                    {DType::Int16, 5},
                                                                    {DType::Int8, 6},
                                                                    {DType::String, 7},
                                                                    {DType::Int64, 9},
                                                                    {DType::Bool, 10},
                                                                    {DType::BFloat16, 14},
                                                                    {DType::UInt16, 17},
                                                                    {DType::Float16, 19},
                                                                    {DType::UInt32, 22},
                                                                    {DType::UInt64, 23}}};

int32_t code_of(DType dtype) {
  for (const auto& [known, code] : kDTypeCodes) {
    if (known == dtype) return code;
  }
  fail<TypeError>("a TensorProto cannot hold {}.", dtype);
}

/// Kernels take a bool to be 0 or 1.
Array with_valid_bools(Array array) {
  if (array.dtype() != DType::Bool) return array;
  for (uint8_t& flag : ops::elements_of<uint8_t>(array)) flag = flag != 0 ? 1 : 0;
  return array;
}

Array read_tensor(const std::string& bytes, DType dtype) {
  constexpr auto kMessage = protozero::pbf_wire_type::length_delimited;
  constexpr auto kInteger = protozero::pbf_wire_type::varint;
  int32_t code = 0;
  for (protozero::pbf_reader fields(bytes); fields.next(kDTypeTag, kInteger);) {
    code = fields.get_enum();
  }
  if (code != code_of(dtype)) fail("parse_tensor: the string holds no tensor of {}.", dtype);
  Ints sizes;
  for (protozero::pbf_reader fields(bytes); fields.next(kShapeTag, kMessage);) {
    for (auto axes = fields.get_message(); axes.next(kAxisTag, kMessage);) {
      sizes.push_back(0);
      for (auto axis = axes.get_message(); axis.next(kSizeTag, kInteger);) {
        sizes.back() = axis.get_int64();
      }
    }
  }
  const bool is_text = dtype == DType::String;
  Column column(dtype);
  for (protozero::pbf_reader fields(bytes);
       fields.next(is_text ? kStringTag : kContentTag, kMessage);) {
    const auto part = fields.get_view();
    is_text ? column.add_text({part.data(), part.size()})
            : column.add_numbers(part.data(), part.size());
  }
  if (column.size() != Layout::contiguous(dtype, sizes).count()) {
    fail("parse_tensor: the string has {} packed values for the shape {}.", column.size(), sizes);
  }
  return with_valid_bools(column.take(sizes));
}

}  // namespace

Tensor decode_raw(const Tensor& bytes, DType dtype, bool little_endian,
                  std::optional<int64_t> length) {
  ops::check_strings("decode_raw", bytes);
  if (dtype == DType::String) fail<TypeError>("decode_raw: gives numbers, not strings.");
  const int64_t width = size_of(dtype);
  const auto numbers_in = [=](int64_t size) {
    if (size < 0 || size % width != 0) fail("decode_raw: {} bytes are not whole {}s.", size, dtype);
    return size / width;
  };
  const auto compute = [=](std::span<const Array> in) {
    const auto texts = ops::strings_of(in[0]);
    const int64_t size = length.value_or(texts.empty() ? 0 : std::ssize(*texts[0]));
    Ints sizes = in[0].sizes();
    sizes.push_back(numbers_in(size));
    const Array numbers = Array::empty(dtype, sizes);
    char* out = numbers.data_as<char>();
    for (const std::string* text : texts) {
      if (!length && std::ssize(*text) != size) {
        fail("decode_raw: one string has {} bytes and another {}.", size, text->size());
      }
      std::fill(out + text->copy(out, size), out + size, 0);
      for (int64_t at = 0; !little_endian && at < size; at += width) {
        std::reverse(out + at, out + at + width);
      }
      out += size;
    }
    return std::vector{with_valid_bools(numbers)};
  };
  ops::HostResult::Sizes last(1);
  if (length) last[0] = numbers_in(*length);
  return ops::run({"decode_raw", {ops::HostResult::of(dtype, bytes.shape(), last)}, compute},
                  {bytes})[0];
}

Tensor serialize_tensor(const Tensor& x) {
  const auto compute = [code = code_of(x.dtype())](std::span<const Array> in) {
    const Array& array = in[0];
    if (array.layout().bytes() > kMaxRecordBytes) {
      fail("serialize_tensor: the tensor has more than {} bytes.", kMaxRecordBytes);
    }
    std::string shape, bytes;
    for (const int64_t size : array.sizes()) {
      std::string axis;
      if (size != 0) protozero::pbf_writer(axis).add_int64(kSizeTag, size);
      protozero::pbf_writer(shape).add_message(kAxisTag, axis);
    }
    protozero::pbf_writer fields(bytes);
    fields.add_enum(kDTypeTag, code);
    fields.add_message(kShapeTag, shape);
    if (array.dtype() == DType::String) {
      for (const std::string* text : ops::strings_of(array)) fields.add_bytes(kStringTag, *text);
    } else if (array.layout().count() > 0) {
      fields.add_bytes(kContentTag, array.data_as<char>(), array.layout().bytes());
    }
    return std::vector{ops::string_scalar(std::move(bytes))};
  };
  return ops::run({"serialize_tensor", {{DType::String}}, compute}, {x})[0];
}

Tensor parse_tensor(const Tensor& serialized, DType dtype, std::optional<int> rank) {
  ops::check_string_scalar("parse_tensor", serialized);
  if (!rank && !serialized.is_concrete()) {
    fail<TypeError>("parse_tensor: a traced function must know the number of axes. Pass rank=.");
  }
  if (rank && (*rank < 0 || *rank > kMaxRank)) fail("parse_tensor: {} is not a rank.", *rank);
  const auto compute = [=](std::span<const Array> in) {
    const std::string& bytes = *ops::strings_of(in[0])[0];
    try {
      const Array array = read_tensor(bytes, dtype);
      if (rank && array.sizes().size() != *rank) {
        fail("parse_tensor: the tensor has the shape {}, not {} axes.", array.sizes(), *rank);
      }
      return std::vector{array};
    } catch (const protozero::exception&) {
      fail("parse_tensor: {} is not a serialized tensor.", ops::quoted(bytes));
    }
  };
  const ops::HostResult result{dtype, ops::HostResult::Sizes(rank.value_or(0))};
  return ops::run({"parse_tensor", {result}, compute}, {serialized})[0];
}

}  // namespace plait::io
