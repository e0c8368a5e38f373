// Rules of the primitives that slide a window. Each relates an image, (batch, sizes..., channels),
// to values at the window's positions. Ops choose the padding and the number of positions.
#include "ir/rules/product.h"

namespace plait::ir {
namespace {

/// Throws unless the operands and the result have the ranks and the channels that go together.
void check_windowed(InputTypes in, const Attributes& with, const Shape& image,
                    const Shape& positions) {
  const size_t rank = with.starts.size() + 2;
  const DType dtype = in[0].dtype;
  bool suits = with.window && std::ssize(with.starts) == with.window->sizes.size() &&
               image.size() == rank && positions.size() == rank &&
               (dtype == DType::Float32 || dtype == DType::Float64) &&
               decide(image[0] == positions[0]) && decide(image.back() == positions.back());
  for (int i = 1; i < in.size(); ++i) suits = suits && in[i].dtype == dtype;
  if (!suits) fail("a window cannot slide over {}{} to give {}.", dtype, image, positions);
  check_shape("window", with.shape);
}

void check_filter(const Shape& filter, const Attributes& with, const Dim& channels) {
  if (!decide_equal(filter, {product(with.window->sizes), channels})) {
    fail("a filter of {} does not suit a window of {} over {} channels.", filter,
         with.window->sizes, channels);
  }
}

/// `patches` without its axis of taps.
Shape positions_of(Shape patches, const Attributes& with) {
  if (patches.size() < 3) fail("{} has no axis for a window's taps.", patches);
  check_filter({patches.end() - 2, patches.end()}, with, patches.back());
  patches.erase(patches.end() - 2);
  return patches;
}

Types infer_unfold(InputTypes in, const Attributes& with) {
  check_windowed(in, with, in[0].shape, positions_of(with.shape, with));
  return one(in[0].dtype, with.shape);
}

Types infer_fold(InputTypes in, const Attributes& with) {
  check_windowed(in, with, with.shape, positions_of(in[0].shape, with));
  return one(in[0].dtype, with.shape);
}

Types infer_window_max(InputTypes in, const Attributes& with) {
  check_windowed(in, with, in[0].shape, with.shape);
  return one(in[0].dtype, with.shape);
}

Types infer_window_route(InputTypes in, const Attributes& with) {
  check_windowed(in, with, in[0].shape, in[1].shape);
  if (!decide_equal(in[1], in[2])) fail("cannot route {} by the maxima {}.", in[2], in[1]);
  return {in[0]};
}

Types infer_window_dot(InputTypes in, const Attributes& with) {
  check_windowed(in, with, in[0].shape, with.shape);
  check_filter(in[1].shape, with, in[0].shape.back());
  return with_epilogue(in, with, {in[0].dtype, with.shape});
}

Types infer_window_spread(InputTypes in, const Attributes& with) {
  check_windowed(in, with, with.shape, in[0].shape);
  check_filter(in[1].shape, with, in[0].shape.back());
  return one(in[0].dtype, with.shape);
}

Types infer_window_filter(InputTypes in, const Attributes& with) {
  check_windowed(in, with, in[0].shape, in[1].shape);
  return one(in[0].dtype, {product(with.window->sizes), in[0].shape.back()});
}

Links link_images(InputTypes in, const Type& /*out*/, const Attributes& /*with*/) {
  return {{std::vector<int>(in.size(), 0), 0}};
}

Links link_filtered(InputTypes in, const Type& out, const Attributes& with) {
  if (with.epilogue != Epilogue{}) return opaque(in, out, with);
  return {{{0, kNoAxis}, 0}};
}

Links link_into_filter(InputTypes /*in*/, const Type& /*out*/, const Attributes& /*with*/) {
  return {{{0, 0}, kNoAxis}};
}

/// `each` flops for every tap at every position of input `index`, or of the output if that is -1.
template <int each, int index>
double tap_flops(Layouts in, const Layout& out, const Attributes& with) {
  const auto taps = static_cast<double>(product(with.window->sizes));
  return each * taps * count_floats(index < 0 ? out : in[index]);
}

double window_dot_flops(Layouts in, const Layout& out, const Attributes& with) {
  return tap_flops<2, -1>(in, out, with) +
         count_floats(out) * static_cast<double>(epilogue_flops(with));
}

}  // namespace

std::optional<Slide> slide_of(Primitive primitive) {
  switch (primitive) {
    case Primitive::Unfold: return Slide::Unfold;
    case Primitive::Fold: return Slide::Fold;
    case Primitive::WindowMax: return Slide::Max;
    case Primitive::WindowRoute: return Slide::Route;
    case Primitive::WindowDot: return Slide::Dot;
    case Primitive::WindowSpread: return Slide::Spread;
    case Primitive::WindowFilter: return Slide::Filter;
    default: return std::nullopt;
  }
}

const Rules kUnfoldRules = {infer_unfold, link_images, Output::Computed,
                            never_throws, pure,        no_flops};
const Rules kFoldRules = {infer_fold,   link_images, Output::Computed,
                          never_throws, pure,        flop_per_input};
const Rules kWindowMaxRules = {infer_window_max, link_images, Output::Computed,
                               never_throws,     pure,        tap_flops<1, -1>};
const Rules kWindowRouteRules = {infer_window_route, link_images, Output::Computed,
                                 never_throws,       pure,        tap_flops<1, 1>};
const Rules kWindowDotRules = {infer_window_dot, link_filtered, Output::Computed,
                               never_throws,     pure,          window_dot_flops};
const Rules kWindowSpreadRules = {infer_window_spread, link_filtered, Output::Computed,
                                  never_throws,        pure,          tap_flops<2, 0>};
const Rules kWindowFilterRules = {
    infer_window_filter, link_into_filter, Output::Computed, never_throws, pure, tap_flops<2, 1>};

}  // namespace plait::ir
