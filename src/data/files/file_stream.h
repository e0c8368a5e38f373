// The bytes of one file from start to end, decompressed if need be.
#pragma once

#include "ops/io/whole_files.h"
#include "plait/io.h"

struct z_stream_s;

namespace plait::data {

class FileStream {
 public:
  /// Gives the compression that a file's first bytes show.
  using Detect = io::Compression (*)(std::string_view start);

  FileStream(std::string path, io::Compression compression, Detect detect);
  ~FileStream();
  FileStream(const FileStream&) = delete;
  FileStream& operator=(const FileStream&) = delete;

  const std::string& path() const { return path_; }
  /// How many bytes have been consumed, after decompression.
  int64_t position() const { return position_; }

  /// Some of the bytes that follow, or none at the end. Throws `ValueError` with the cause alone.
  std::string_view peek() {
    if (ready_.empty()) refill();
    return ready_;
  }
  void consume(size_t count) {
    ready_.remove_prefix(count);
    position_ += static_cast<int64_t>(count);
  }
  /// Appends `count` bytes to `out`, and tells whether there were so many.
  bool read(size_t count, std::string& out);

 private:
  std::string_view read_raw();
  void refill();

  std::string path_;
  ops::File file_;
  std::unique_ptr<char[]> raw_, inflated_;
  /// Null for a plain file.
  std::unique_ptr<z_stream_s> inflater_;
  bool is_between_members_ = true;
  std::string_view ready_;
  int64_t raw_position_ = 0;
  int64_t position_ = 0;
};

}  // namespace plait::data
