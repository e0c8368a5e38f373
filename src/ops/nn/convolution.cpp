#include "ops/nn/convolution.h"

#include "ir/rules/product.h"
#include "plait/ops/linalg.h"
#include "plait/ops/shape.h"
#include "trace/bind.h"
#include "trace/subtrace.h"
#include "trace/tensor_data.h"

namespace plait::ops {
namespace {

/// Those of the Unfold that makes the patches of an image.
ir::Attributes unfolding(const Shape& image, const ir::Attributes& where) {
  const auto middle = where.starts.begin() + where.window->sizes.size();
  Shape patches = {image[0]};
  patches.insert(patches.end(), middle, where.starts.end());
  patches.insert(patches.end(), {product(where.window->sizes), image.back()});
  return {.shape = patches, .starts = {where.starts.begin(), middle}, .window = where.window};
}

Tensor matrix_of_patches(const Tensor& image, const ir::Attributes& where) {
  return reshape(bind(ir::Primitive::Unfold, {image}, unfolding(image.shape(), where)),
                 ir::patches_of(type_of(image), where).shape);
}

Tensor whole(std::string_view name, const ir::Attributes& where, const Tensors& operands,
             const std::function<Tensor()>& body) {
  return composite({.starts = where.starts, .window = where.window, .name = name}, operands,
                   [&] { return Tensors{body()}; })[0];
}

}  // namespace

Tensor convolve(const Tensor& image, const Tensor& filter, const ir::Attributes& where) {
  return whole(ir::kConvolution, where, {image, filter},
               [&] { return matmul(matrix_of_patches(image, where), filter); });
}

Tensor convolve_for_filter(const Tensor& image, const Tensor& values, const ir::Attributes& where) {
  return whole(ir::kConvolutionFilter, where, {image, values},
               [&] { return matmul(swapaxes(matrix_of_patches(image, where), 0, 1), values); });
}

Tensor convolve_for_image(const Tensor& values, const Tensor& filter, const Shape& image,
                          const ir::Attributes& where) {
  return whole(ir::kConvolutionImage, where, {values, filter}, [&] {
    ir::Attributes folding = unfolding(image, where);
    const Shape patches = std::exchange(folding.shape, image);
    return bind(ir::Primitive::Fold, {reshape(matmul(values, swapaxes(filter, 0, 1)), patches)},
                folding);
  });
}

}  // namespace plait::ops
