// Reads numbers from text, whatever the locale.
#pragma once

#include <cstddef>
#include <string_view>

#include "plait/dtype.h"

namespace plait::strings {

/// Tells whether all of `text`, but for white space around it, is a number that fits.
using NumberParser = bool (*)(std::string_view text, std::byte* out);

/// Throws `TypeError` unless `dtype` is an integer, float32 or float64.
NumberParser parser_for(std::string_view op, DType dtype);

}  // namespace plait::strings
