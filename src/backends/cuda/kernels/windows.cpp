// The kernels that slide a window over images.
#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/kernels/source.h"

namespace plait::cuda {
namespace {

Kernel prepare_slide(Gpu& gpu, const runtime::Operation& operation) {
  // In the order of `Slide`.
  constexpr const char* kNames[] = {"unfold",     "fold",          "window_max",   "window_route",
                                    "window_dot", "window_spread", "window_filter"};
  const Slide kind = *slide_of(operation.primitive);
  const char* name = kNames[static_cast<int>(kind)];
  const Sliding sliding = sliding_of(operation, kind);
  const WindowGeometry window = geometry_of(sliding);
  const Layout& out = operation.output();
  Module& module = gpu.module("windows", define_window(sliding.positions.size(), out.dtype));
  const size_t inputs = operation.inputs.size();
  const auto bind = [=, results = out.count()](Operands operands) {
    WindowArguments arguments{window, {}, {.results = results, .out = operands[inputs]}};
    std::copy_n(operands, inputs, arguments.in);
    return arguments;
  };

  Kernel kernel;
  if (kind == Slide::Filter) {
    const Reduction sum(module, name, out.count(), window.batch * window.positions, false);
    kernel = {[=](Operands operands, std::byte* scratch) {
                sum(bind(operands), operands[inputs], scratch);
              },
              sum.scratch_bytes()};
  } else {
    kernel = {[=, slide = module.function(name), grid = grid_for_each(out.count())](
                  Operands operands, std::byte* /*scratch*/) { slide(grid, bind(operands)); }};
  }
  return on_contiguous(gpu, operation, inputs, std::move(kernel));
}

}  // namespace

void add_window_kernels(KernelTable& table) {
  using enum ir::Primitive;
  for (const auto primitive :
       {Unfold, Fold, WindowMax, WindowRoute, WindowDot, WindowSpread, WindowFilter}) {
    table[primitive] = prepare_slide;
  }
}

}  // namespace plait::cuda
