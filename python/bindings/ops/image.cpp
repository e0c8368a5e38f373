// Binds the image ops, the ops on blocks of images, and CTC, with Keras's arguments.
#include "plait/ops/image.h"

#include "ops/families.h"
#include "plait/ops/nn_blocks.h"
#include "plait/ops/nn_ctc.h"

namespace plait::python {
namespace {

using Word = const std::string&;
using image::Fill;
using image::Interpolation;

template <class T>
T named_option(std::string_view argument, Word given,
               std::initializer_list<std::pair<std::string_view, T>> options) {
  std::string names;
  for (const auto& [name, option] : options) {
    if (name == given) return option;
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", name);
  }
  fail("Invalid value for argument `{}`: '{}' is not one of {}.", argument, given, names);
}

bool has_channels_first(Word format) {
  return named_option<bool>("data_format", format,
                            {{"channels_last", false}, {"channels_first", true}});
}

Interpolation interpolation_named(std::string_view argument, Word name) {
  using enum Interpolation;
  return named_option<Interpolation>(argument, name,
                                     {{"nearest", Nearest},
                                      {"linear", Linear},
                                      {"bilinear", Linear},
                                      {"trilinear", Linear},
                                      {"cubic", Cubic},
                                      {"bicubic", Cubic},
                                      {"tricubic", Cubic},
                                      {"lanczos3", Lanczos3},
                                      {"lanczos5", Lanczos5}});
}

image::Sampling sampling_named(Word interpolation, Word fill, const Tensor& constant) {
  using enum Fill;
  return {interpolation_named("interpolation", interpolation),
          named_option<Fill>("fill_mode", fill,
                             {{"constant", Constant},
                              {"nearest", Nearest},
                              {"wrap", Wrap},
                              {"mirror", Mirror},
                              {"reflect", Reflect}}),
          constant};
}

template <auto op>
Tensor on_images(const Tensor& images, Word format) {
  return op(images, has_channels_first(format));
}

template <auto op, class Size>
Tensor on_blocks(const Tensor& x, const Size& size, Word format) {
  return op(x, size, has_channels_first(format));
}

Tensor resize_images(const Tensor& images, const Shape& size, Word interpolation, bool antialias,
                     bool crops, bool pads, const Tensor& fill_value, Word format) {
  if (size.size() != 2) fail("resize: the size must be a height and a width, not {}.", size);
  if (crops && pads) fail("resize: cannot both crop and pad to the aspect ratio.");
  using enum image::Fit;
  return image::resize(
      images, size[0], size[1],
      {interpolation_named("interpolation", interpolation), antialias,
       crops ? Crop : (pads ? Pad : Stretch), fill_value, has_channels_first(format)});
}

std::pair<Tensor, Tensor> decode_ctc(const Tensor& logits, const Tensor& lengths, Word strategy,
                                     int64_t width, int64_t paths, bool merges, int64_t blank) {
  if (strategy == "greedy") return ctc_greedy_decode(logits, lengths, merges, blank);
  if (strategy == "beam_search") return ctc_beam_decode(logits, lengths, width, paths, blank);
  fail("ctc_decode: Invalid strategy '{}'. It must be 'greedy' or 'beam_search'.", strategy);
}

}  // namespace

void bind_image(nb::module_ module) {
  const auto images = "images"_a;
  const auto format = "data_format"_a = "channels_last";
  const auto interpolation = "interpolation"_a = "bilinear";
  const auto fill_mode = "fill_mode"_a = "constant";
  const auto fill_value = "fill_value"_a = 0;
  def(module, "rgb_to_grayscale", on_images<image::rgb_to_grayscale>, images, format);
  def(module, "rgb_to_hsv", on_images<image::rgb_to_hsv>, images, format);
  def(module, "hsv_to_rgb", on_images<image::hsv_to_rgb>, images, format);
  def(module, "sobel_edges", on_images<image::sobel_edges>, images, format);
  def(
      module, "gaussian_blur",
      [](const Tensor& x, const Ints& size, const Tensor& sigma, Word layout) {
        return image::gaussian_blur(x, size, sigma, has_channels_first(layout));
      },
      images, "kernel_size"_a = 3, "sigma"_a = 1.0, format);
  def(module, "resize", resize_images, images, "size"_a, interpolation, "antialias"_a = false,
      "crop_to_aspect_ratio"_a = false, "pad_to_aspect_ratio"_a = false, fill_value, format);
  def(
      module, "scale_and_translate",
      [](const Tensor& x, const Shape& shape, const Tensor& scale, const Tensor& translation,
         const Ints& axes, Word method, bool antialias) {
        return image::scale_and_translate(x, shape, scale, translation, axes,
                                          interpolation_named("method", method), antialias);
      },
      images, "output_shape"_a, "scale"_a, "translation"_a, "spatial_dims"_a, "method"_a,
      "antialias"_a = true);
  def(
      module, "map_coordinates",
      [](const Tensor& x, const Tensor& at, int64_t order, Word fill, const Tensor& constant) {
        if (order != 0 && order != 1) {
          fail("Invalid value for argument `order`: {} is not 0 or 1.", order);
        }
        return image::map_coordinates(
            x, at, sampling_named(order == 0 ? "nearest" : "linear", fill, constant));
      },
      "inputs"_a, "coordinates"_a, "order"_a, fill_mode, fill_value);
  def(
      module, "affine_transform",
      [](const Tensor& x, const Tensor& transform, Word how, Word fill, const Tensor& constant,
         Word layout) {
        return image::affine_transform(x, transform, sampling_named(how, fill, constant),
                                       has_channels_first(layout));
      },
      images, "transform"_a, interpolation, fill_mode, fill_value, format);
  def(
      module, "perspective_transform",
      [](const Tensor& x, const Tensor& start, const Tensor& end, Word how, const Tensor& constant,
         Word layout) {
        return image::perspective_transform(
            x, start, end, sampling_named(how, "constant", constant), has_channels_first(layout));
      },
      images, "start_points"_a, "end_points"_a, interpolation, fill_value, format);
  def(module, "homography", image::homography, "start_points"_a, "end_points"_a);
  def(
      module, "elastic_transform",
      [](const Tensor& x, const Tensor& key, const Tensor& alpha, double sigma, Word how, Word fill,
         const Tensor& constant, Word layout) {
        return image::elastic_transform(x, key, alpha, sigma, sampling_named(how, fill, constant),
                                        has_channels_first(layout));
      },
      images, "key"_a, "alpha"_a = 20.0, "sigma"_a = 5.0, interpolation, "fill_mode"_a = "reflect",
      fill_value, format);
}

void bind_blocks_and_ctc(nb::module_ module) {
  const auto x = "x"_a;
  const auto format = "data_format"_a = "channels_last";
  def(module, "adaptive_average_pool", on_blocks<adaptive_average_pool, Shape>, x, "output_size"_a,
      format);
  def(module, "adaptive_max_pool", on_blocks<adaptive_max_pool, Shape>, x, "output_size"_a, format);
  def(module, "depth_to_space", on_blocks<depth_to_space, int64_t>, x, "block_size"_a, format);
  def(module, "space_to_depth", on_blocks<space_to_depth, int64_t>, x, "block_size"_a, format);
  def(
      module, "unfold",
      [](const Tensor& images, const Ints& sizes, const Ints& dilation, const Ints& padding,
         const Ints& stride) {
        return unfold(images, sizes, {dilation, padding, stride});
      },
      x, "kernel_size"_a, "dilation"_a = 1, "padding"_a = 0, "stride"_a = 1);
  def(
      module, "fold",
      [](const Tensor& blocks, const Shape& size, const Ints& sizes, const Ints& dilation,
         const Ints& padding, const Ints& stride) {
        return fold(blocks, size, sizes, {dilation, padding, stride});
      },
      x, "output_size"_a, "kernel_size"_a, "dilation"_a = 1, "padding"_a = 0, "stride"_a = 1);
  def(module, "ctc_loss", ctc_loss, "target"_a, "output"_a, "target_length"_a, "output_length"_a,
      "mask_index"_a = 0);
  def(module, "ctc_decode", decode_ctc, "inputs"_a, "sequence_lengths"_a, "strategy"_a = "greedy",
      "beam_width"_a = 100, "top_paths"_a = 1, "merge_repeated"_a = true, "mask_index"_a = 0);
  def(module, "psnr", image::psnr, "x1"_a, "x2"_a, "max_val"_a);
}

}  // namespace plait::python
