// Between the bytes of JPEG and PNG files, in string scalars, and (height, width, channels).
#pragma once

#include "plait/tensor.h"

namespace plait::image {

/// A larger image is refused from its header, before any memory is taken for it.
inline constexpr int64_t kMaxPixels = int64_t{1} << 29;

struct DecodeOptions {
  /// 1 for grey, 2 for grey and alpha, 3 for RGB, 4 for RGB and alpha, or 0 for the file's own.
  int channels = 0;
  /// uint8 or uint16. Values are scaled to its range.
  DType dtype = DType::UInt8;

  // These are for JPEG alone.

  /// 1, 2, 4 or 8: how many times smaller each side is decoded.
  int shrink = 1;
  /// The quicker and slightly less exact transform, which is TensorFlow's default.
  bool fast_dct = false;
  bool smooth_chroma = true;
};

/// The format is told by the first bytes. Throws `ValueError` if they are truncated or corrupt.
Tensor decode(const Tensor& contents, const DecodeOptions& options = {});

/// Of uint8, with 1 or 3 channels. `quality` runs from 0 to 100.
Tensor encode_jpeg(const Tensor& image, int quality = 95, bool progressive = false,
                   bool subsample_chroma = true);
/// Of uint8 or uint16, with 1 to 4 channels. `compression` is zlib's level, or -1 for its default.
Tensor encode_png(const Tensor& image, int compression = -1);

}  // namespace plait::image
