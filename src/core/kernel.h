// Work that is prepared once for concrete layouts, then run on any number of buffers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace plait {

/// The first element of each operand: the inputs in order, then the outputs. The list is on the
/// host, wherever the operands are.
using Operands = std::byte* const*;

/// On a GPU, `run` only queues the work, and `scratch` is the device's memory.
struct Kernel {
  std::function<void(Operands operands, std::byte* scratch)> run;
  int64_t scratch_bytes = 0;
};

}  // namespace plait
