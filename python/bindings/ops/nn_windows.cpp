// Binds convolution and pooling, with Keras's arguments.
#include "plait/ops/nn_windows.h"

#include "bindings.h"

namespace plait::python {
namespace {

using Text = const std::string&;

WindowOptions window_options(std::string_view op, const Ints& strides, Text padding,
                             Text data_format, const Ints& dilations) {
  const bool is_same = padding == "same" || padding == "SAME";
  if (!is_same && padding != "valid" && padding != "VALID") {
    fail("{}: Invalid padding '{}'. It must be 'same' or 'valid'.", op, padding);
  }
  if (data_format != "channels_last" && data_format != "channels_first") {
    fail("{}: data_format must be 'channels_last' or 'channels_first', not '{}'.", op, data_format);
  }
  return {strides, is_same ? Padding::Same : Padding::Valid, dilations,
          data_format == "channels_first"};
}

template <auto op>
Tensor convolving(const Tensor& x, const Tensor& kernel, const Ints& strides, Text padding,
                  Text data_format, const Ints& dilations) {
  return op(x, kernel, window_options("conv", strides, padding, data_format, dilations));
}

template <auto op>
Tensor pooling(const Tensor& x, const Ints& sizes, const std::optional<Ints>& strides, Text padding,
               Text data_format) {
  return op(x, sizes, window_options("pool", strides.value_or(sizes), padding, data_format, {1}));
}

}  // namespace

void bind_windows(nb::module_& module) {
  const auto x = "x"_a;
  const auto strides = "strides"_a = 1;
  const auto padding = "padding"_a = "valid";
  const auto format = "data_format"_a = "channels_last";
  const auto dilation = "dilation_rate"_a = 1;
  def(module, "conv", convolving<conv>, x, "kernel"_a, strides, padding, format, dilation);
  def(module, "depthwise_conv", convolving<depthwise_conv>, x, "kernel"_a, strides, padding, format,
      dilation);
  def(
      module, "conv_transpose",
      [](const Tensor& image, const Tensor& kernel, const Ints& steps, Text how,
         const std::optional<Ints>& extra, Text layout, const Ints& rates) {
        return conv_transpose(image, kernel,
                              window_options("conv_transpose", steps, how, layout, rates), extra);
      },
      x, "kernel"_a, strides, padding, "output_padding"_a = nb::none(), format, dilation);
  def(module, "max_pool", pooling<max_pool>, x, "pool_size"_a, "strides"_a = nb::none(), padding,
      format);
  def(module, "average_pool", pooling<average_pool>, x, "pool_size"_a, "strides"_a = nb::none(),
      padding, format);
  def(
      module, "extract_patches",
      [](const Tensor& image, const Ints& sizes, const Ints& steps, Text how, Text layout,
         const Ints& rates) {
        return extract_patches(image, sizes,
                               window_options("extract_patches", steps, how, layout, rates));
      },
      x, "size"_a, strides, padding, format, dilation);
  def(
      module, "sum_patches",
      [](const Tensor& patches, const Shape& image, const Ints& sizes, const Ints& steps, Text how,
         Text layout, const Ints& rates) {
        return sum_patches(patches, image, sizes,
                           window_options("sum_patches", steps, how, layout, rates));
      },
      "patches"_a, "image_size"_a, "size"_a, strides, padding, format, dilation);
}

}  // namespace plait::python
