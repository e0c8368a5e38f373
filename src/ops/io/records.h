// A TFRecord is a length of 8 bytes, its checksum, that many bytes, and their checksum.
#pragma once

#include <cstdint>
#include <string_view>

namespace plait::io {

/// CRC-32C, masked as the format has it.
uint32_t record_checksum(std::string_view bytes);

/// The `windowBits` that make zlib read or write gzip's framing, and its own.
inline constexpr int kGzipWindow = 15 + 16, kZlibWindow = 15;

}  // namespace plait::io
