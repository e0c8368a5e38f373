#include "ops/image/codecs.h"

#include <algorithm>

#include "ops/host_op.h"
#include "ops/io/whole_files.h"

namespace plait::image {
namespace {

std::string what_else(std::string_view bytes) {
  if (bytes.empty()) return "is empty";
  const std::string_view brand = bytes.substr(std::min<size_t>(bytes.size(), 4));
  const char* format = bytes.starts_with("GIF8")                             ? "GIF"
                       : bytes.starts_with("BM")                             ? "BMP"
                       : bytes.starts_with("RIFF")                           ? "WebP"
                       : bytes.starts_with("II*") || bytes.starts_with("MM") ? "TIFF"
                       : brand.starts_with("ftyp")                           ? "HEIF or AVIF"
                                                                             : nullptr;
  if (format != nullptr) return fmt::format("is in the {} format", format);
  return fmt::format("starts with {}", ops::quoted(bytes.substr(0, 16)));
}

Array read_image(std::string_view bytes, const DecodeOptions& options) {
  if (bytes.starts_with("\x89PNG")) return read_png(bytes, options);
  if (!bytes.starts_with("\xFF\xD8")) {
    fail("plait reads JPEG and PNG images, and this {}", what_else(bytes));
  }
  Array image = read_jpeg(bytes, options);
  if (options.dtype == DType::UInt8) return image;
  Array wide = Array::empty(DType::UInt16, image.sizes());
  std::ranges::transform(ops::elements_of<uint8_t>(image), wide.data_as<uint16_t>(),
                         [](uint8_t value) { return static_cast<uint16_t>(value * 257); });
  return wide;
}

template <class Write>
Tensor encoded(const std::string& op, const Tensor& image, Write write) {
  if (image.rank() != 3) {
    fail("{}: needs (height, width, channels), not the shape {}.", op, image.shape());
  }
  const auto compute = [=](std::span<const Array> in) {
    const Ints& sizes = in[0].sizes();
    if (sizes.contains(0) || sizes[2] > 4 || sizes[0] * sizes[1] > kMaxPixels) {
      fail("{}: cannot encode an image of the shape {}.", op, sizes);
    }
    return std::vector{ops::string_scalar(write(in[0]))};
  };
  return ops::run({op, {{DType::String}}, compute}, {image})[0];
}

}  // namespace

void check_pixels(int64_t height, int64_t width) {
  if (height * width > kMaxPixels) {
    fail("its header says {} by {} pixels, and the limit is {}", height, width, kMaxPixels);
  }
}

Tensor decode(const Tensor& contents, const DecodeOptions& options) {
  ops::check_string_scalar("decode", contents);
  if (options.channels < 0 || options.channels > 4) {
    fail("decode: channels must be 0 to 4, not {}.", options.channels);
  }
  if (options.dtype != DType::UInt8 && options.dtype != DType::UInt16) {
    fail<TypeError>("decode: the dtype must be uint8 or uint16, not {}.", options.dtype);
  }
  if (!Ints{1, 2, 4, 8}.contains(options.shrink)) {
    fail("decode: an image can shrink by 1, 2, 4 or 8, not {}.", options.shrink);
  }
  const auto compute = [options](std::span<const Array> in) {
    const std::string& bytes = *ops::strings_of(in[0])[0];
    try {
      return std::vector{read_image(bytes, options)};
    } catch (const ValueError& error) {
      const auto path = ops::file_that_gave(bytes);
      fail("decode: {}{}.", path ? *path + ": " : "", error.what());
    }
  };
  ops::HostResult image{options.dtype, ops::HostResult::Sizes(3)};
  if (options.channels != 0) image.sizes[2] = options.channels;
  return ops::run({"decode_image", {image}, compute, false, 1}, {contents})[0];
}

Tensor encode_jpeg(const Tensor& image, int quality, bool progressive, bool subsample_chroma) {
  if (image.dtype() != DType::UInt8) {
    fail<TypeError>("encode_jpeg: needs uint8, not {}.", image.dtype());
  }
  if (quality < 0 || quality > 100) fail("encode_jpeg: quality must be 0 to 100, not {}.", quality);
  return encoded("encode_jpeg", image, [=](const Array& pixels) {
    if (pixels.sizes()[2] % 2 == 0) {
      fail("encode_jpeg: needs 1 or 3 channels, not {}.", pixels.sizes()[2]);
    }
    return write_jpeg(pixels, quality, progressive, subsample_chroma);
  });
}

Tensor encode_png(const Tensor& image, int compression) {
  if (image.dtype() != DType::UInt8 && image.dtype() != DType::UInt16) {
    fail<TypeError>("encode_png: needs uint8 or uint16, not {}.", image.dtype());
  }
  if (compression < -1 || compression > 9) {
    fail("encode_png: compression must be -1 to 9, not {}.", compression);
  }
  return encoded("encode_png", image,
                 [=](const Array& pixels) { return write_png(pixels, compression); });
}

}  // namespace plait::image
