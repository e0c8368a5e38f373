// Elementwise ops, chains of them, and copies. A chain has a kernel of its own. Single ops share
// one that switches on the opcode, so that eager code seldom waits for the compiler.
#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/kernels/source.h"
#include "core/fail.h"
#include "core/formula.h"
#include "core/scalar_ops.h"

namespace plait::cuda {
namespace {

using runtime::Operation;

/// Those of an op with three inputs.
constexpr int kSingleOperands = 4;
static_assert(kOpcodeCount <= kSelectIota);

/// These take most of the time to compile, and most programs use them only in chains.
bool is_transcendental(Opcode opcode) {
  using enum Opcode;
  const bool is_simple = opcode == Floor || opcode == Ceil || opcode == Round || opcode == Sqrt ||
                         opcode == Rsqrt || opcode == Divide || opcode == Gate;
  return opcode == Power || (info(opcode).domain == OpcodeInfo::Domain::Float && !is_simple);
}

std::string switch_source(DType dtype, bool has_transcendentals) {
  const std::string_view type = type_of(dtype);
  std::string cases;
  for (int i = 0; i < kOpcodeCount; ++i) {
    const auto opcode = static_cast<Opcode>(i);
    const bool is_wanted = !is_float(dtype) || is_transcendental(opcode) == has_transcendentals;
    if (!is_wanted || !info(opcode).takes(dtype)) continue;
    cases += fmt::format("      case {}: return apply_at<{}, {}, {}>(at, with.reporter);\n", i,
                         enumerator_of(opcode), info(opcode).arity, type);
  }
  for (int to = 0; to < static_cast<int>(DType::String) && !has_transcendentals; ++to) {
    cases += fmt::format(
        "      case {}: return at.store(1, convert<{}>(at.load_or_immediate<{}>(0)));\n",
        kSelectConvert + to, type_of(static_cast<DType>(to)), type);
  }
  if (dtype == DType::Int64) {
    cases += fmt::format(
        "      case {}: return at.store(1, at.load_or_immediate<int64_t>(0) + at.index());\n",
        kSelectIota);
  }
  return map_source(kSingleOperands,
                    fmt::format("    switch (with.selector) {{\n{}    }}\n", cases));
}

std::string chain_body(const Formula& formula, std::span<const Layout> inputs,
                       uint64_t host_inputs) {
  std::string body;
  for (int i = 0; i < formula.inputs; ++i) {
    const bool is_immediate = ((host_inputs >> i) & 1U) != 0;
    body += fmt::format("    const auto v{0} = at.{1}<{2}>({0});\n", i,
                        is_immediate ? "immediate" : "load", type_of(inputs[i].dtype));
  }
  body += terms_source(formula);
  for (int operand = formula.inputs; const Formula::Result& result : formula.results) {
    body += fmt::format("    at.store({}, v{});\n", operand++, formula.inputs + result.term);
  }
  return body;
}

/// The launch of a "map" kernel, whose inputs broadcast to its outputs.
template <int kOperands>
class Map {
 public:
  Map(Module& module, std::span<const Layout> inputs, std::span<const Layout> outputs,
      uint64_t host_inputs)
      : function_(module.function("map")), operands_(inputs.size() + outputs.size()) {
    const Ints& sizes = outputs[0].sizes;
    arguments = map_over<kOperands>(sizes, operands_, [&](size_t i, int axis) {
      return byte_stride(i < inputs.size() ? inputs[i] : outputs[i - inputs.size()], axis,
                         sizes.size());
    });
    arguments.immediates = static_cast<uint32_t>(host_inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (((host_inputs >> i) & 1U) != 0) immediate_bytes_[i] = size_of(inputs[i].dtype);
    }
  }

  void operator()(Operands operands, std::byte* /*scratch*/, Reporter reporter = {}) const {
    MapArguments<kOperands> bound = arguments;
    bound.reporter = reporter;
    for (size_t i = 0; i < operands_; ++i) {
      std::byte* data = operands[i];
      if (immediate_bytes_[i] > 0)
        std::memcpy(static_cast<void*>(&data), operands[i], immediate_bytes_[i]);
      bound.operands[i].data = data;
    }
    function_(grid_for_each(bound.count), bound);
  }

  MapArguments<kOperands> arguments;

 private:
  Module::Function function_;
  size_t operands_;
  std::array<uint8_t, kOperands> immediate_bytes_{};
};

Map<kSingleOperands> single_op(Gpu& gpu, int selector, std::span<const Layout> inputs,
                               const Layout& out, uint64_t host_inputs) {
  const DType dtype = inputs.back().dtype;
  const bool has_transcendentals = is_float(dtype) && selector < kOpcodeCount &&
                                   is_transcendental(static_cast<Opcode>(selector));
  Module& module = gpu.modules.find(std::string(type_of(dtype)) + (has_transcendentals ? "+" : ""),
                                    [&] { return switch_source(dtype, has_transcendentals); });
  Map<kSingleOperands> map(module, inputs, {&out, 1}, host_inputs);
  map.arguments.selector = selector;
  return map;
}

Kernel prepare_elementwise(Gpu& gpu, const Operation& operation) {
  const Opcode opcode = operation.attributes.opcode;
  const auto map = single_op(gpu, static_cast<int>(opcode), operation.inputs, operation.output(),
                             operation.host_inputs);
  if (!may_throw(opcode, operation.inputs.back().dtype)) return {map};
  const auto site = std::make_shared<const FaultSite>(
      FaultSite{[opcode](int64_t a, int64_t b) { refuse(opcode, a, b); }, operation.origin});
  return {[&gpu, map, site](Operands operands, std::byte* scratch) {
    map(operands, scratch, Faults::of_this_thread(gpu.queue).watch(site));
  }};
}

Kernel prepare_chain(Gpu& gpu, const Operation& operation) {
  const std::string body =
      chain_body(*operation.attributes.formula, operation.inputs, operation.host_inputs);
  const auto operands = static_cast<int>(operation.inputs.size() + operation.outputs.size());
  Module& module = gpu.modules.find(body, [&] { return map_source(operands, body); });
  return {Map<Formula::kMostOperands>(module, operation.inputs, operation.outputs,
                                      operation.host_inputs)};
}

Kernel prepare_iota(Gpu& gpu, const Operation& operation) {
  return {single_op(gpu, kSelectIota, operation.inputs, operation.output(), operation.host_inputs)};
}

int selector_of_copy(const Layout& out) { return kSelectConvert + static_cast<int>(out.dtype); }

Kernel prepare_convert(Gpu& gpu, const Operation& operation) {
  const Layout& out = operation.output();
  if (operation.host_inputs == 0) return prepare_copy(gpu, operation.inputs[0], out);
  return {single_op(gpu, selector_of_copy(out), operation.inputs, out, operation.host_inputs)};
}

/// A Pad or a Concatenate copies each input into a window of its output.
Kernel prepare_joining(Gpu& gpu, const Operation& operation) {
  const Layout& out = operation.output();
  std::vector<std::pair<Kernel, int64_t>> copies;
  for (const runtime::View& window : windows_of(operation)) {
    copies.emplace_back(prepare_copy(gpu, operation.inputs[copies.size()], window.layout),
                        window.offset * size_of(out.dtype));
  }
  // A kernel clears it, since graphs hold only those, and only those stop at a fault.
  const Layout zero = Layout::contiguous(out.dtype, {});
  Kernel clear;
  if (operation.primitive == ir::Primitive::Pad)
    clear = {single_op(gpu, selector_of_copy(out), {&zero, 1}, out, 1)};
  return {[copies = std::move(copies), clear](Operands operands, std::byte* /*scratch*/) {
    std::byte* whole = operands[copies.size()];
    std::array<std::byte, sizeof(int64_t)> zeros{};
    if (clear.run) clear.run(std::array{zeros.data(), whole}.data(), nullptr);
    for (size_t i = 0; i < copies.size(); ++i) {
      copies[i].first.run(std::array{operands[i], whole + copies[i].second}.data(), nullptr);
    }
  }};
}

}  // namespace

Kernel prepare_copy(Gpu& gpu, const Layout& in, const Layout& out) {
  // The kernel is asked for in either case, since other sizes may need it.
  const auto map = single_op(gpu, selector_of_copy(out), {&in, 1}, out, 0);
  if (in.dtype != out.dtype || in.sizes != out.sizes || !in.is_contiguous() || !out.is_contiguous())
    return {map};
  return {[&gpu, map, bytes = out.bytes()](Operands operands, std::byte* scratch) {
    if (operands[0] == operands[1]) return;
    // Graphs hold only kernels, and only those stop at a fault.
    if (gpu.queue.is_diverted() || gpu.queue.may_stop()) return map(operands, scratch);
    gpu.queue.copy(operands[1], operands[0], bytes);
  }};
}

Kernel prepare_start(Gpu& gpu, const Operation& operation) {
  return {[copy = prepare_copy(gpu, operation.inputs[0], operation.output()),
           output = operation.inputs.size()](Operands operands, std::byte* /*scratch*/) {
    if (operands[0] != operands[output])
      copy.run(std::array{operands[0], operands[output]}.data(), nullptr);
  }};
}

Kernel on_contiguous(Gpu& gpu, const Operation& operation, size_t count, Kernel kernel) {
  for (size_t i = 0; i < count; ++i) {
    const Layout& input = operation.inputs[i];
    const Layout dense = Layout::contiguous(input.dtype, input.sizes);
    const Kernel copy = prepare_copy(gpu, input, dense);
    if (input.is_contiguous()) continue;
    const int64_t bytes = round_up(dense.bytes(), kDeviceAlignment);
    kernel = {[=, size = operation.inputs.size() + 1, run = kernel.run](Operands operands,
                                                                        std::byte* scratch) {
                copy.run(std::array{operands[i], scratch}.data(), nullptr);
                std::vector<std::byte*> list(operands, operands + size);
                list[i] = scratch;
                run(list.data(), scratch + bytes);
              },
              kernel.scratch_bytes + bytes};
  }
  return kernel;
}

void add_elementwise_kernels(KernelTable& table) {
  using enum ir::Primitive;
  table.insert({{Elementwise, prepare_elementwise},
                {Chain, prepare_chain},
                {Iota, prepare_iota},
                {Convert, prepare_convert},
                {Pad, prepare_joining},
                {Concatenate, prepare_joining}});
}

}  // namespace plait::cuda
