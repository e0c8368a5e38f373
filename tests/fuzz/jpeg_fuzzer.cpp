// Decodes a JPEG with plait's Huffman decoder and with libjpeg's, which must agree.
#include "fuzz/support.h"
#include "ops/image/codecs.h"

namespace plait::testing {
namespace {

/// Whether anything that may be a frame's header asks for seconds of work.
bool claims_many_pixels(std::string_view bytes) {
  const auto byte = [&](size_t at) -> int64_t { return static_cast<uint8_t>(bytes[at]); };
  for (size_t at = 0; at + 9 <= bytes.size(); ++at) {
    constexpr int kHuffmanTable = 0xC4;
    const bool is_frame =
        byte(at) == 0xFF && byte(at + 1) / 16 == 0xC && byte(at + 1) != kHuffmanTable;
    const int64_t height = 256 * byte(at + 5) + byte(at + 6);
    const int64_t width = 256 * byte(at + 7) + byte(at + 8);
    if (is_frame && height * width > 1 << 16) return true;
  }
  return false;
}

void fuzz(Input input) {
  // plait leaves a short file to libjpeg, and what follows the image counts as length.
  input.bytes.append(size_t{1} << 13U, '\0');
  if (claims_many_pixels(input.bytes)) return;
  const image::DecodeOptions options{.channels = input.one_of({0, 1, 3, 4}),
                                     .shrink = input.one_of({1, 2, 4, 8}),
                                     .fast_dct = input.flag(),
                                     .smooth_chroma = input.flag()};
  const auto pixels = [&](auto read) {
    return unless_refused([&] {
      const Array image = read(input.bytes, options);
      return std::pair(image.sizes(), std::string(image.data_as<char>(), image.layout().bytes()));
    });
  };
  require(pixels(image::read_jpeg) == pixels(image::read_jpeg_with_library),
          "the pixels, or the refusal, are libjpeg's");
}

}  // namespace
}  // namespace plait::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  plait::testing::fuzz({data, size});
  return 0;
}
