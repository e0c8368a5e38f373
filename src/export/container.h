// The file around an exported program: a header, the program, and the elements of its arrays.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "plait/array.h"

namespace plait::stored {

inline constexpr uint32_t kVersion = 1;

/// Every version starts with the first two fields.
struct Header {
  /// Its first and last bytes show if the file was copied as text.
  static constexpr std::array<char, 8> kMagic = {'\x89', 'P', 'L', 'A', 'I', 'T', '\r', '\n'};

  std::array<char, 8> magic = kMagic;
  uint32_t version = kVersion;
  uint32_t program_bytes = 0;
  uint64_t data_bytes = 0;
  /// XXH3-64 of all that follows the header.
  uint64_t checksum = 0;
};

using Bytes = std::span<const std::byte>;

uint64_t checksum_of(std::span<const Bytes> parts);

/// Replaces `path` in one step, once the whole file is on disk.
void write_file(const std::string& path, Bytes program, std::span<const Bytes> data);

/// An open file, which it closes.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  int get() const { return number_; }

 private:
  int number_;
};

class FileReader {
 public:
  /// Checks the header against the file's length, and then the checksum.
  explicit FileReader(std::string path);

  Bytes program() const { return program_; }
  /// The next array. Nothing is allocated unless the file has that many bytes left.
  Array take(DType dtype, const Ints& sizes);
  bool is_at_end() const { return position_ == length_; }

 private:
  Header read_header() const;
  void read(void* to, int64_t bytes, int64_t from) const;

  std::string path_;
  Descriptor file_;
  int64_t length_ = 0;
  int64_t position_ = 0;
  std::vector<std::byte> program_;
};

}  // namespace plait::stored
