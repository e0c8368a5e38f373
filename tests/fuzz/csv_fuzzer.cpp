// Reads lines, delimited text, and the numbers that its fields hold.
#include <cmath>

#include "fuzz/support.h"
#include "ops/text/rows.h"

namespace plait::testing {
namespace {

using data::Dataset;
using io::Compression;

/// What plait takes for a number must be the number that the C library reads.
void check_number(const std::string& bytes, DType dtype) {
  const auto number = unless_refused([&] { return strings::to_number(text(bytes), dtype); });
  if (!number) return;
  const char* first = bytes.c_str();
  char* end = nullptr;
  if (is_float(dtype)) {
    const double own = number->item<double>();
    const double theirs =
        dtype == DType::Float32 ? std::strtof(first, &end) : std::strtod(first, &end);
    require(own == theirs || (std::isnan(own) && std::isnan(theirs)), "the float is strtod's");
  } else if (dtype == DType::UInt64) {
    require(number->item<uint64_t>() == std::strtoull(first, &end, 10), "it is strtoull's");
  } else {
    require(number->item<int64_t>() == std::strtoll(first, &end, 10), "it is strtoll's");
  }
  require(strings::stripped(std::string_view(bytes).substr(end - first)).empty(),
          "the number is all of the text");
}

io::CsvFormat chosen_format(Input& input) {
  io::CsvFormat format{.delimiter = input.one_of({',', '\t', ' ', ';'}),
                       .has_quotes = !input.flag(),
                       .missing = input.one_of({"", "NA"})};
  const bool has_fallbacks = !input.flag(), selects = input.flag();
  for (int i = 0, count = 1 + input.below(3); i < count; ++i) {
    const DType dtype = input.one_of({DType::String, DType::Float32, DType::Int32});
    io::CsvField& field = format.fields.emplace_back(io::CsvField{dtype});
    if (has_fallbacks) field.fallback = dtype == DType::String ? text("") : Tensor(7);
    if (selects) format.positions.push_back(2 * i + 1);
  }
  return format;
}

/// Any bytes, once quoted, are one field.
void check_quoting(const std::string& bytes) {
  std::string field = "\"";
  for (const char c : bytes) field.append(c == '"' ? 2 : 1, c);
  field += '"';
  const io::CsvFormat format{.fields = {2, {DType::String, text("")}}};
  const std::string line = field + "," + field;
  for (const Tensor& x : io::decode_csv(text(line), format)) {
    require(contents(x) == Texts{bytes}, "a quoted field is decoded as it was written");
  }
  const Tensor path = text(as_file("left,right\n" + line + "\n"));
  require(pass_over(Dataset::read_delimited(path, format, true)) == Pass{{bytes, bytes}},
          "a quoted field is read as it was written");
}

void check_file(Input& input) {
  const bool is_delimited = !input.flag(), has_header = input.flag(), is_lenient = input.flag();
  const io::CsvFormat format = chosen_format(input);
  const auto read = [&](const std::string& file, Compression compression) {
    const Tensor path = text(as_file(file));
    const Dataset rows = is_delimited
                             ? Dataset::read_delimited(path, format, has_header, compression)
                             : Dataset::read_lines(path, compression);
    return pass_over(is_lenient ? rows.ignore_errors() : rows);
  };
  // Each gzip member fills the reader's buffer once. The first must show how lines end.
  const std::string& bytes = input.bytes;
  const size_t least = std::min(bytes.find('\n', 3), bytes.size());
  const size_t cut = std::min(least + 1 + input.below(64), bytes.size());
  const std::string members = gzipped(bytes.substr(0, cut)) + gzipped(bytes.substr(cut));
  require(read(bytes, Compression::None) == read(members, Compression::Detect),
          "compression changes no row");
  unless_refused([&] { return io::decode_csv(text(input.bytes), format); });
}

void fuzz(Input input) {
  using enum DType;
  switch (input.below(4)) {
    case 0:
      return check_number(input.bytes, input.one_of({Float32, Float64, Int8, Int16, Int32, Int64,
                                                     UInt8, UInt16, UInt32, UInt64}));
    case 1: return check_quoting(input.bytes);
    default: return check_file(input);
  }
}

}  // namespace
}  // namespace plait::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  plait::testing::fuzz({data, size});
  return 0;
}
