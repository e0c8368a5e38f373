// A quicker reader of the Huffman codes of a baseline JPEG, which take libjpeg most of its time.
//
// It stands in for that one step of the library, and gives the same coefficients. It reports no
// error: at anything unusual it gives up, and the library alone then reads the file.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

struct jpeg_decompress_struct;

namespace plait::image {

class JpegScan {
 public:
  /// Call it after `jpeg_start_decompress`. Null if the file is not of the kind that it reads.
  /// It lasts until the next call on this thread. When it gives up, `jpeg_read_scanlines` gives no
  /// line.
  static std::unique_ptr<JpegScan> install(jpeg_decompress_struct& info);

 private:
  /// What the bits at the front of the stream mean.
  struct Symbol {
    /// How many they are, with those of the value. 0 if they are more than the table looks at.
    uint8_t bits = 0;
    /// How far the coefficient is from the last one.
    uint8_t step = 0;
    int16_t value = 0;
  };

  static constexpr int kLookedAt = 11, kLongestCode = 16;

  struct Table {
    /// By the next `kLookedAt` bits. Where only the code is among them, `step` is its length and
    /// `value` its byte.
    std::array<Symbol, 1U << kLookedAt> symbols{};
    /// By length: the end of its codes, and what turns one into its place in `bytes`.
    std::array<int32_t, kLongestCode + 1> ends{}, offsets{};
    /// As the file has them: how many codes there are of each length, and their bytes.
    std::array<uint8_t, kLongestCode + 1> counts{};
    std::array<uint8_t, 256> bytes{};
    bool is_dc = false;

    void fill();
    Symbol meaning(int length, uint8_t byte, uint64_t stream) const;
    Symbol long_symbol(uint64_t stream) const;
  };

  struct Bits;

  bool unstuff(const uint8_t* first, const uint8_t* end);
  bool read_unit(const jpeg_decompress_struct& info, int16_t (*const* blocks)[64]);

  std::array<const Table*, 4> dc_{}, ac_{};
  std::array<uint16_t, 4> last_dc_{};
  /// The scan without its stuffed bytes and markers, and where each restart interval ends.
  std::vector<uint8_t> bytes_;
  std::vector<int64_t> ends_;
  size_t interval_ = 0;
  unsigned units_in_interval_ = 0;
  /// In bits.
  int64_t position_ = 0;
};

}  // namespace plait::image
