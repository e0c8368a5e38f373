// The library reports an error by a jump, so no frame between it and `guarded` has a destructor.
#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <vector>

// It needs <cstdio> first.
#include <jpeglib.h>

// It needs <jpeglib.h> first.
#include <jerror.h>

#include "core/fail.h"
#include "ops/image/codecs.h"
#include "ops/image/jpeg_scan.h"

namespace plait::image {
namespace {

struct JpegErrors : jpeg_error_mgr {
  std::jmp_buf escape;

  JpegErrors() {
    jpeg_std_error(this);
    error_exit = [](j_common_ptr info) {
      std::longjmp(static_cast<JpegErrors*>(info->err)->escape, 1);
    };
    // After these warnings the library would make up the pixels that it could not read.
    emit_message = [](j_common_ptr info, int level) {
      const int code = info->err->msg_code;
      if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                        code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC)) {
        info->err->error_exit(info);
      }
    };
  }

  /// Tells whether `call` came to its end.
  template <class Call>
  bool guarded(const Call& call) {
    if (setjmp(escape) != 0) return false;
    call();
    return true;
  }

  template <class Info>
  std::string message(Info& info) {
    std::array<char, JMSG_LENGTH_MAX> text{};
    format_message(reinterpret_cast<j_common_ptr>(&info), text.data());
    return text.data();
  }
};

std::vector<JSAMPROW> jpeg_rows(const Array& image) {
  std::vector<JSAMPROW> rows(image.sizes()[0]);
  for (int64_t y = 0; y < std::ssize(rows); ++y) {
    rows[y] = image.data_as<JSAMPLE>() + y * image.layout().strides[0];
  }
  return rows;
}

class JpegReader {
 public:
  explicit JpegReader(std::string_view bytes) : bytes_(bytes) { info.err = &errors_; }
  ~JpegReader() { jpeg_destroy_decompress(&info); }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;

  template <class Call>
  void run(const Call& call) {
    if (errors_.guarded(call)) return;
    if (errors_.msg_code == JWRN_JPEG_EOF) {
      fail("the JPEG is truncated: it ends after {} bytes", bytes_.size());
    }
    fail("the JPEG is corrupt near byte {}: {}",
         bytes_.size() - (info.src != nullptr ? info.src->bytes_in_buffer : 0),
         errors_.message(info));
  }

  jpeg_decompress_struct info{};

 private:
  std::string_view bytes_;
  JpegErrors errors_;
};

/// Adobe's files, which are nearly all that have inks, store 255 for no ink.
Array from_inks(const Array& inks, bool is_inverted, int channels) {
  Array image = Array::empty(DType::UInt8, {inks.sizes()[0], inks.sizes()[1], channels});
  const auto* in = inks.data_as<uint8_t>();
  auto* out = image.data_as<uint8_t>();
  for (int64_t left = inks.layout().count() / 4; left > 0; --left, in += 4, out += channels) {
    const auto light = [&](int ink) { return is_inverted ? in[ink] : 255 - in[ink]; };
    const auto colour = [&](int ink) { return static_cast<uint8_t>(light(ink) * light(3) / 255); };
    if (channels == 1) {
      *out =
          static_cast<uint8_t>((299 * colour(0) + 587 * colour(1) + 114 * colour(2) + 500) / 1000);
    } else {
      for (int i = 0; i < channels; ++i) out[i] = i < 3 ? colour(i) : 255;
    }
  }
  return image;
}

/// Gives no array only if it `uses_own_scan`, and that gives up.
Array decompress(std::string_view bytes, const DecodeOptions& options, bool uses_own_scan) {
  JpegReader reader(bytes);
  jpeg_decompress_struct& info = reader.info;
  reader.run([&] {
    jpeg_create_decompress(&info);
    jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_read_header(&info, TRUE);
  });
  const bool has_inks = info.jpeg_color_space == JCS_CMYK || info.jpeg_color_space == JCS_YCCK;
  const int channels = options.channels != 0 ? options.channels : info.num_components == 1 ? 1 : 3;
  info.out_color_space = has_inks        ? JCS_CMYK
                         : channels == 1 ? JCS_GRAYSCALE
                         : channels == 3 ? JCS_RGB
                                         : JCS_EXT_RGBA;
  info.scale_num = 1;
  info.scale_denom = options.shrink;
  info.dct_method = options.fast_dct ? JDCT_IFAST : JDCT_ISLOW;
  info.do_fancy_upsampling = options.smooth_chroma ? TRUE : FALSE;
  // A progressive file is held whole, however small it is decoded.
  check_pixels(info.image_height, info.image_width);
  reader.run([&] { jpeg_start_decompress(&info); });
  const Array image =
      Array::empty(DType::UInt8, {info.output_height, info.output_width, info.output_components});
  std::vector<JSAMPROW> rows = jpeg_rows(image);
  const auto scan = uses_own_scan ? JpegScan::install(info) : nullptr;
  // What follows the last row changes no pixel, so it is not read.
  reader.run([&] {
    while (info.output_scanline < info.output_height &&
           jpeg_read_scanlines(&info, &rows[info.output_scanline],
                               info.output_height - info.output_scanline) > 0) {
    }
  });
  if (info.output_scanline < info.output_height) {
    if (!scan) fail("the JPEG has only {} of its rows", info.output_scanline);
    return {};
  }
  return has_inks ? from_inks(image, info.saw_Adobe_marker != 0, channels) : image;
}

}  // namespace

Array read_jpeg(std::string_view bytes, const DecodeOptions& options) {
  if (options.channels == 2) fail("a JPEG can be read with 1, 3 or 4 channels, not 2");
  Array image = decompress(bytes, options, true);
  return image.has_value() ? image : read_jpeg_with_library(bytes, options);
}

Array read_jpeg_with_library(std::string_view bytes, const DecodeOptions& options) {
  return decompress(bytes, options, false);
}

std::string write_jpeg(const Array& image, int quality, bool progressive, bool subsample_chroma) {
  struct Writer {
    jpeg_compress_struct info{};
    unsigned char* bytes = nullptr;
    unsigned long size = 0;

    Writer() = default;
    ~Writer() {
      // It tells `bytes` where the buffer has moved to.
      if (info.dest != nullptr) info.dest->term_destination(&info);
      jpeg_destroy_compress(&info);
      std::free(bytes);
    }
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
  };
  JpegErrors errors;
  Writer writer;
  jpeg_compress_struct& info = writer.info;
  info.err = &errors;
  std::vector<JSAMPROW> rows = jpeg_rows(image);
  const bool is_written = errors.guarded([&] {
    jpeg_create_compress(&info);
    jpeg_mem_dest(&info, &writer.bytes, &writer.size);
    info.image_height = image.sizes()[0];
    info.image_width = image.sizes()[1];
    info.input_components = static_cast<int>(image.sizes()[2]);
    info.in_color_space = info.input_components == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&info);
    jpeg_set_quality(&info, quality, TRUE);
    if (progressive) jpeg_simple_progression(&info);
    if (!subsample_chroma) info.comp_info[0].h_samp_factor = info.comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(&info, TRUE);
    jpeg_write_scanlines(&info, rows.data(), info.image_height);
    jpeg_finish_compress(&info);
  });
  if (!is_written) fail("encode_jpeg: {}.", errors.message(info));
  return {writer.bytes, writer.bytes + writer.size};
}

}  // namespace plait::image
