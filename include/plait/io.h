// Files, TFRecords, and the decoding of what they hold.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/tensor.h"

namespace plait::io {

/// The most bytes in a record, or in a whole file that is read as one string.
inline constexpr int64_t kMaxRecordBytes = INT32_MAX;
/// The most in a line of text, or in a record of delimited text.
inline constexpr int64_t kMaxLineBytes = int64_t{1} << 28;

/// A reader with `Detect` goes by the file's first bytes. A writer with it does not compress.
enum class Compression : uint8_t { Detect, None, Gzip, Zlib };

/// Both take string scalars. A traced function reads or writes on each call.
Tensor read_file(const Tensor& path);
void write_file(const Tensor& path, const Tensor& contents);

/// Writes a TFRecord file.
class RecordWriter {
 public:
  explicit RecordWriter(const std::string& path, Compression compression = Compression::None);
  /// Only `close` reports an error.
  ~RecordWriter();
  RecordWriter(const RecordWriter&) = delete;
  RecordWriter& operator=(const RecordWriter&) = delete;

  void write(std::string_view record);
  void flush();
  void close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// One named list of a serialized `Example`.
struct Feature {
  std::string name;
  /// float32, int64 or string.
  DType dtype = DType::Float32;
  Ints shape;
  /// Without it, an example that lacks the feature is an error. For a sequence it is the scalar
  /// that pads.
  std::optional<Tensor> fallback;
  /// Any number of rows of `shape`, along an axis that is as long as the longest example's.
  bool is_sequence = false;
};

/// A tensor for each feature, with the axes of `serialized` first.
Tensors parse_example(const Tensor& serialized, const std::vector<Feature>& features);

/// One field of a line of delimited text.
struct CsvField {
  DType dtype = DType::String;
  /// The scalar for an empty field, which is otherwise an error.
  std::optional<Tensor> fallback;
};

struct CsvFormat {
  std::vector<CsvField> fields;
  /// The rising positions of `fields` in a line. If it is empty, a line has just those.
  std::vector<int64_t> positions;
  char delimiter = ',';
  bool has_quotes = true;
  /// Text that counts as an empty field.
  std::string missing;
};

/// A tensor like `lines` for each field.
Tensors decode_csv(const Tensor& lines, const CsvFormat& format);

/// The bytes of each string as numbers, along a new last axis. With `length`, strings are first cut
/// or padded with zeros to that many bytes. Otherwise all must be equally long.
Tensor decode_raw(const Tensor& bytes, DType dtype, bool little_endian = true,
                  std::optional<int64_t> length = {});

/// As a `TensorProto`, in a string scalar.
Tensor serialize_tensor(const Tensor& x);
/// A trace needs the `rank`.
Tensor parse_tensor(const Tensor& serialized, DType dtype, std::optional<int> rank = {});

}  // namespace plait::io
