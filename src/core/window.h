// A window that slides over the axes between the first and the last: the batch and the channels.
#pragma once

#include "plait/ints.h"

namespace plait {

/// Each has an entry for each of those axes. The window's places are its taps, in row-major order.
struct Window {
  Ints sizes;
  Ints strides;
  Ints dilations;

  bool operator==(const Window&) const = default;
};

}  // namespace plait
