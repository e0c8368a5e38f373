#include "backends/cuda/kernels/source.h"

#include <fmt/format.h>

#include "backends/cuda/kernels/kernels.h"
#include "core/arithmetic.h"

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

std::string combiner_source(Combiner combiner) {
  return fmt::format("Combiner{{{}}} /* {} */", static_cast<int>(combiner), name_of(combiner));
}

/// An op that can fail stays by itself, so that its error names its own line.
bool fits_chain(const ir::Graph& graph, const ir::Node& node) {
  return node.primitive == ir::Primitive::Convert ||
         !may_throw(node.attributes.opcode, graph.type(node.inputs.back()).dtype);
}

std::string terms_source(const Formula& formula) {
  std::string text;
  for (int value = formula.inputs; const Formula::Term& term : formula.terms) {
    const auto [a, b, c] = term.operands;
    const std::string_view opcode = enumerator_of(term.opcode);
    text += fmt::format("    const {} v{} = {};\n", type_of(term.dtype), value++,
                        term.is_copy() ? fmt::format("convert<{}>(v{})", type_of(term.dtype), a)
                        : c >= 0       ? fmt::format("v{} ? v{} : v{}", a, b, c)
                        : b >= 0       ? fmt::format("apply<{}>(v{}, v{})", opcode, a, b)
                                       : fmt::format("apply<{}>(v{})", opcode, a));
  }
  return text;
}

std::string define_type(DType dtype) { return fmt::format("using T = {};\n", type_of(dtype)); }

std::string define_combining(Combiner combiner, DType dtype) {
  return fmt::format("{}constexpr auto kCombiner = {};\n", define_type(dtype),
                     combiner_source(combiner));
}

std::string define_window(int axes, DType dtype) {
  return fmt::format("{}constexpr int kAxes = {};\n", define_type(dtype), axes);
}

WarpGrid::WarpGrid(int64_t rows, int64_t columns) {
  constexpr int64_t kWarps = kThreads / kWarpSize;
  for (int64_t deep = 1; deep <= kWarps; deep *= 2) {
    const int64_t tall = divide_up(rows, 16 * deep);
    const int64_t wide = divide_up(columns, 8 * kWarps / deep);
    // The fewest sums, and then the fewest loads.
    if (deep == 1 ||
        std::pair(tall * wide, 2 * tall + wide) < std::pair(down * across, 2 * down + across)) {
      warps_down = deep;
      down = tall;
      across = wide;
    }
  }
}

std::string WarpGrid::source(bool is_exact) const {
  return fmt::format("TileSums<{}, {}, {}, {}>", warps_down, down, across, is_exact);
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
