// Turns records of delimited text, as RFC 4180 has them, into columns.
#pragma once

#include "ops/io/column.h"
#include "ops/text/numbers.h"
#include "plait/io.h"

namespace plait::io {

/// A copy has rows of its own, so each thread takes one.
class CsvParser {
 public:
  CsvParser(std::string_view op, const CsvFormat& format);

  /// Throws `ValueError` with the cause alone, and then adds no row.
  void add(std::string_view record);
  int64_t rows() const { return rows_; }
  /// The rows so far, which must fill `sizes`, as an array for each field.
  std::vector<Array> take(const Ints& sizes);

 private:
  struct Target {
    Column column;
    strings::NumberParser parse = nullptr;
    Array fallback;
    int64_t position = 0;
  };

  /// The text of the field that `rest` starts with. Tells whether another follows.
  bool cut(std::string_view& rest, std::string_view& text, int64_t position);
  void store(Target& target, std::string_view text) const;

  std::vector<Target> targets_;
  char delimiter_;
  bool has_quotes_;
  bool takes_all_;
  std::string missing_;
  std::string unescaped_;
  int64_t rows_ = 0;
};

}  // namespace plait::io
