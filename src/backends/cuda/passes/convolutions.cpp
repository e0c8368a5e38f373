#include "backends/cuda/passes/convolutions.h"

#include "ir/rules/product.h"

namespace plait::cuda {
namespace {

ir::Types infer_convolve(ir::InputTypes in, const ir::Attributes& with) {
  const auto [dtype, patches] = patches_of(in[0], with);
  if (in[1].rank() != 2 || !ir::decide_equal(in[1], {dtype, {patches[1], in[1].shape[1]}})) {
    fail("the patches of {} cannot be multiplied by {}.", in[0], in[1]);
  }
  return with_epilogue(in, with, {dtype, {patches[0], in[1].shape[1]}});
}

ir::Types infer_convolve_back(ir::InputTypes in, const ir::Attributes& with) {
  const ir::Type image{in[0].dtype, with.shape};
  if (in[0].rank() != 2 || !decide(in[0].shape[0] == patches_of(image, with).shape[0]) ||
      !ir::decide_equal(
          in[1],
          {image.dtype, {in[0].shape[1] * product(with.window->sizes), with.shape.back()}})) {
    fail("the values {} and the filter {} do not give the image {}.", in[0], in[1], with.shape);
  }
  return with_epilogue(in, with, image);
}

/// From taps and channels by filters, to taps and filters by channels.
ir::Value turn_filter(ir::Graph& graph, ir::Value filter, const Dim& taps, const Dim& channels) {
  using enum ir::Primitive;
  const Dim filters = graph.type(filter).shape[1];
  filter = graph.add(Reshape, {filter}, {.shape = {taps, channels, filters}});
  filter = graph.add(Transpose, {filter}, {.axes = {0, 2, 1}});
  return graph.add(Reshape, {filter}, {.shape = {taps * filters, channels}});
}

}  // namespace

const ir::NativeOp kConvolve = {"Convolve", infer_convolve, ir::product_flops, ir::sizes_of_product,
                                true};
const ir::NativeOp kConvolveFilter = {"ConvolveFilter", ir::infer_convolve_filter,
                                      ir::product_flops, ir::sizes_of_product, true};
const ir::NativeOp kConvolveBack = {"ConvolveBack", infer_convolve_back, ir::convolve_back_flops,
                                    ir::sizes_of_convolve_back, true};

std::optional<ir::Value> lower_convolution(ir::Graph& graph, const ir::Node& node,
                                           std::span<const ir::Value> inputs) {
  const ir::Attributes& old = node.attributes;
  const ir::NativeOp* op = old.name == ir::kConvolution         ? &kConvolve
                           : old.name == ir::kConvolutionFilter ? &kConvolveFilter
                           : old.name == ir::kConvolutionImage  ? &kConvolveBack
                                                                : nullptr;
  if (op == nullptr) return std::nullopt;
  const ir::Graph& body = *old.graphs[0];
  const Shape& shape = body.type(body.outputs[0]).shape;
  const ir::Value right =
      op == &kConvolveBack ? turn_filter(graph, inputs[1], product(old.window->sizes), shape.back())
                           : inputs[1];
  return graph.add(ir::Primitive::Native, {inputs[0], right},
                   {.shape = shape,
                    .starts = old.starts,
                    .window = old.window,
                    .native = op,
                    .origin = old.origin});
}

}  // namespace plait::cuda
