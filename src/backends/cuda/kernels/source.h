// The pieces that kernels' sources are written from. None of it is ever a user's text.
#pragma once

#include <string>

#include "backends/cuda/driver/nvrtc.h"
#include "core/opcode.h"

namespace plait::cuda {

/// The files of device/, and those of core/ that they share with the host.
std::span<const Header> device_headers();

/// As C++ spells them.
std::string_view type_of(DType dtype);
std::string_view enumerator_of(Opcode opcode);

/// The definitions of `T`, and of `kCombiner` or `kAxes` too.
std::string define_type(DType dtype);
std::string define_combining(Combiner combiner, DType dtype);
std::string define_window(int axes, DType dtype);

/// A kernel called "map", whose `body` has one element of its operands as `at`.
std::string map_source(int operands, std::string_view body);

}  // namespace plait::cuda
