#include "backends/cuda/kernels/source.h"

#include <fmt/core.h>

#include "backends/cuda/kernels/kernels.h"

namespace plait::cuda {

std::span<const Header> device_headers() {
  constexpr const char* kStandard = "#include \"backends/cuda/device/std.cuh\"\n";
  static constexpr Header kHeaders[] = {
      {"array", kStandard},       {"bit", kStandard},     {"cmath", kStandard},
      {"cstddef", kStandard},     {"cstdint", kStandard}, {"limits", kStandard},
      {"type_traits", kStandard},
#include "device_headers.inc"
  };
  return kHeaders;
}

std::string_view type_of(DType dtype) {
  constexpr std::string_view kTypes[] = {"bool",     "int8_t",   "int16_t",  "int32_t",  "int64_t",
                                         "uint8_t",  "uint16_t", "uint32_t", "uint64_t", "Float16",
                                         "BFloat16", "float",    "double"};
  static_assert(std::size(kTypes) == static_cast<size_t>(DType::String));
  return kTypes[static_cast<int>(dtype)];
}

std::string_view enumerator_of(Opcode opcode) {
  constexpr std::string_view kEnumerators[] = {
#define PLAIT_SPELLING(opcode, ...) ("Opcode::" #opcode),
      PLAIT_OPCODES(PLAIT_SPELLING)
#undef PLAIT_SPELLING
  };
  return kEnumerators[static_cast<int>(opcode)];
}

std::string define_type(DType dtype) { return fmt::format("using T = {};\n", type_of(dtype)); }

std::string define_combining(Combiner combiner, DType dtype) {
  return fmt::format("{}constexpr Combiner kCombiner{{{}}};  // {}\n", define_type(dtype),
                     static_cast<int>(combiner), name_of(combiner));
}

std::string define_window(int axes, DType dtype) {
  return fmt::format("{}constexpr int kAxes = {};\n", define_type(dtype), axes);
}

std::string map_source(int operands, std::string_view body) {
  return fmt::format(R"(#include "backends/cuda/device/map.cuh"
namespace plait::cuda {{
PLAIT_KERNEL(map, MapArguments<{0}>, kThreads) {{
  for_each_element(with, [&](const Element<{0}>& at) {{
{1}  }});
}}
}}
)",
                     operands, body);
}

Gpu::Gpu(int index) : queue(index), modules(queue, device_headers()) {}

Module& Gpu::module(std::string_view file, std::string_view definitions) {
  return modules.find(std::string(file).append(definitions), [&] {
    return fmt::format(R"(#include "backends/cuda/device/common.cuh"
namespace plait::cuda {{
{}}}
#include "backends/cuda/device/{}.cuh"
)",
                       definitions, file);
  });
}

}  // namespace plait::cuda
