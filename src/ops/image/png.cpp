// The library reports an error by a jump, so no frame between it and `run` has a destructor.
#include <png.h>

#include <array>
#include <bit>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <vector>

#include "core/fail.h"
#include "ops/image/codecs.h"

namespace plait::image {
namespace {

class PngSession {
 public:
  explicit PngSession(bool writes) : writes_(writes) {
    const auto on_error = [](png_structp own, png_const_charp text) {
      auto& message = static_cast<PngSession*>(png_get_error_ptr(own))->message;
      std::snprintf(message.data(), message.size(), "%s", text);
      png_longjmp(own, 1);
    };
    const auto on_warning = [](png_structp, png_const_charp) {};
    png = (writes ? png_create_write_struct : png_create_read_struct)(PNG_LIBPNG_VER_STRING, this,
                                                                      on_error, on_warning);
    info = png_create_info_struct(png);
    if (png == nullptr) throw std::bad_alloc();
    // `check_pixels` has the limit.
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }
  ~PngSession() {
    writes_ ? png_destroy_write_struct(&png, &info) : png_destroy_read_struct(&png, &info, nullptr);
  }
  PngSession(const PngSession&) = delete;
  PngSession& operator=(const PngSession&) = delete;

  /// Tells whether `call` came to its end.
  template <class Call>
  bool run(const Call& call) {
    if (setjmp(png_jmpbuf(png)) != 0) return false;
    call();
    return true;
  }

  png_structp png = nullptr;
  png_infop info = nullptr;
  std::array<char, 200> message{};

 private:
  bool writes_;
};

std::vector<png_bytep> png_rows(const Array& image) {
  std::vector<png_bytep> rows(image.sizes()[0]);
  const int64_t bytes = image.layout().strides[0] * size_of(image.dtype());
  for (int64_t y = 0; y < std::ssize(rows); ++y) rows[y] = image.data_as<png_byte>() + y * bytes;
  return rows;
}

void ask_for_channels(png_structp png, png_infop info, const DecodeOptions& options) {
  const int type = png_get_color_type(png, info);
  const bool has_colour = (type & PNG_COLOR_MASK_COLOR) != 0;
  const bool has_alpha =
      (type & PNG_COLOR_MASK_ALPHA) != 0 || png_get_valid(png, info, PNG_INFO_tRNS) != 0;
  // As in TensorFlow, one transparent colour makes a channel only of a palette.
  const int own =
      type == PNG_COLOR_TYPE_PALETTE ? (has_alpha ? 4 : 3) : png_get_channels(png, info);
  const int channels = options.channels != 0 ? options.channels : own;
  png_set_expand(png);
  if (options.dtype == DType::UInt8) {
    png_set_strip_16(png);
  } else {
    png_set_expand_16(png);
    if (std::endian::native == std::endian::little) png_set_swap(png);
  }
  if (channels % 2 == 1) png_set_strip_alpha(png);
  if (channels % 2 == 0 && !has_alpha) png_set_add_alpha(png, 0xFFFF, PNG_FILLER_AFTER);
  if (channels >= 3 && !has_colour) png_set_gray_to_rgb(png);
  if (channels < 3 && has_colour) png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  png_set_interlace_handling(png);
  png_read_update_info(png, info);
}

}  // namespace

Array read_png(std::string_view bytes, const DecodeOptions& options) {
  struct Input {
    std::string_view rest;
    bool has_run_out = false;
  } input{bytes};
  PngSession session(false);
  png_structp png = session.png;
  png_infop info = session.info;
  const auto run = [&](const auto& call) {
    if (session.run(call)) return;
    if (input.has_run_out) fail("the PNG is truncated: it ends after {} bytes", bytes.size());
    fail("the PNG is corrupt near byte {}: {}", bytes.size() - input.rest.size(),
         session.message.data());
  };
  png_set_read_fn(png, &input, [](png_structp own, png_bytep out, size_t count) {
    Input& from = *static_cast<Input*>(png_get_io_ptr(own));
    from.has_run_out = count > from.rest.size();
    if (from.has_run_out) png_error(own, "");
    std::memcpy(out, from.rest.data(), count);
    from.rest.remove_prefix(count);
  });
  run([&] { png_read_info(png, info); });
  const int64_t height = png_get_image_height(png, info), width = png_get_image_width(png, info);
  check_pixels(height, width);
  run([&] { ask_for_channels(png, info, options); });
  Array image = Array::empty(options.dtype, {height, width, png_get_channels(png, info)});
  if (height * static_cast<int64_t>(png_get_rowbytes(png, info)) != image.layout().bytes()) {
    fail<InternalError>("libpng gives rows of another length than was asked for.");
  }
  std::vector<png_bytep> rows = png_rows(image);
  run([&] { png_read_image(png, rows.data()); });
  return image;
}

std::string write_png(const Array& image, int compression) {
  std::string bytes;
  PngSession session(true);
  png_structp png = session.png;
  const auto append = [](png_structp own, png_bytep in, size_t count) {
    bool fits = true;
    try {
      static_cast<std::string*>(png_get_io_ptr(own))->append(in, in + count);
    } catch (const std::bad_alloc&) {
      fits = false;
    }
    if (!fits) png_error(own, "out of memory");
  };
  png_set_write_fn(png, &bytes, append, [](png_structp) {});
  std::vector<png_bytep> rows = png_rows(image);
  const bool is_written = session.run([&] {
    constexpr std::array kTypes = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                   PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    png_set_IHDR(png, session.info, image.sizes()[1], image.sizes()[0],
                 8 * static_cast<int>(size_of(image.dtype())), kTypes[image.sizes()[2] - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_compression_level(png, compression);
    png_write_info(png, session.info);
    if (std::endian::native == std::endian::little) png_set_swap(png);
    png_write_image(png, rows.data());
    png_write_end(png, nullptr);
  });
  if (!is_written) fail("encode_png: {}.", session.message.data());
  return bytes;
}

}  // namespace plait::image
