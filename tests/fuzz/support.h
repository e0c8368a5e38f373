// What the fuzzers share.
#pragma once

#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>

#include "core/fail.h"
#include "ops/host_op.h"
#include "ops/io/records.h"
#include "plait/data.h"
#include "runtime/evaluate.h"

namespace plait::testing {

using Texts = std::vector<std::string>;

/// A fuzzer's input is the bytes to parse, and then four bytes that choose the parser's options.
class Input {
 public:
  Input(const uint8_t* data, size_t size) {
    if (size < sizeof(choices_)) return;
    bytes.assign(data, data + size - sizeof(choices_));
    std::memcpy(&choices_, data + bytes.size(), sizeof(choices_));
  }

  int below(uint32_t count) {
    return static_cast<int>(std::exchange(choices_, choices_ / count) % count);
  }
  bool flag() { return below(2) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }

  std::string bytes;

 private:
  uint32_t choices_ = 0;
};

/// Throws what no fuzzer catches.
inline void require(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(std::string("it is not true that ") + claim);
}

/// Nothing if `parse` refuses its input. Any exception but a `ValueError` is a finding.
template <class Parse>
auto unless_refused(const Parse& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const ValueError&) {
    return std::nullopt;
  }
}

inline Tensor text(std::string bytes) { return Tensor(ops::string_scalar(std::move(bytes))); }

/// The bytes of each element.
inline Texts contents(const Tensor& x) {
  const Array array = runtime::contiguous(x.array());
  const int64_t width = size_of(x.dtype());
  Texts all;
  for (int64_t i = 0; i < array.layout().count(); ++i) {
    all.push_back(x.dtype() == DType::String
                      ? *ops::strings_of(array)[i]
                      : std::string(array.data_as<char>() + i * width, width));
  }
  return all;
}

/// The path of a file in memory, which holds `bytes` until the next call.
inline std::string as_file(std::string_view bytes) {
  static const int file = memfd_create("input", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) >= 0,
          "the input can be written");
  return fmt::format("/proc/self/fd/{}", file);
}

inline std::string gzipped(std::string bytes) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, io::kGzipWindow, 1, Z_DEFAULT_STRATEGY);
  std::string out(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  require(deflate(&stream, Z_FINISH) == Z_STREAM_END, "the input can be compressed");
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

/// What a dataset of scalars gives, one after another, up to its end or its first error.
struct Pass {
  Texts scalars;
  bool has_failed = false;

  bool operator==(const Pass&) const = default;
};

inline Pass pass_over(const data::Dataset& dataset) {
  // A few compressed bytes may hold millions of rows.
  constexpr int64_t kMostRows = 1000;
  const data::Iterator rows = dataset.take(kMostRows).iterate();
  Pass pass;
  try {
    while (rows.has_next().item<bool>()) {
      for (const Tensor& x : rows.next()) pass.scalars.push_back(contents(x).at(0));
    }
  } catch (const ValueError&) {
    pass.has_failed = true;
  }
  return pass;
}

}  // namespace plait::testing
