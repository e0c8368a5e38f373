// The calls into libjpeg-turbo and libpng. Each throws `ValueError` with the cause alone.
#pragma once

#include <string>
#include <string_view>

#include "plait/ops/image_files.h"

namespace plait::image {

/// Throws if there are more than `kMaxPixels`.
void check_pixels(int64_t height, int64_t width);

/// As uint8, with the file's own channels, or 1, 3 or 4.
Array read_jpeg(std::string_view bytes, const DecodeOptions& options);
/// The same pixels or the same error, without the help of `JpegScan`.
Array read_jpeg_with_library(std::string_view bytes, const DecodeOptions& options);
std::string write_jpeg(const Array& image, int quality, bool progressive, bool subsample_chroma);

Array read_png(std::string_view bytes, const DecodeOptions& options);
std::string write_png(const Array& image, int compression);

}  // namespace plait::image
