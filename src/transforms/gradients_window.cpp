// Gradients of the primitives that slide a window. All but the maximum are linear in each operand,
// and so are each other's transposes.
#include "ops/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"
#include "trace/bind.h"
#include "transforms/gradients.h"

namespace plait::ops {

Tensor window_gradient(const TapeEntry& entry, int index, const Tensor& gradient) {
  using enum ir::Primitive;
  const Tensors& in = entry.inputs;
  const Tensor& g = gradient;
  const auto slide = [&](ir::Primitive primitive, std::initializer_list<Tensor> inputs,
                         const Shape& shape) {
    const ir::Attributes& with = entry.attributes;
    return bind(primitive, inputs, {.shape = shape, .starts = with.starts, .window = with.window});
  };
  const Shape& own = in[index].shape();
  switch (entry.primitive) {
    case Unfold: return slide(Fold, {g}, own);
    case Fold: return slide(Unfold, {g}, own);
    case WindowMax: return slide(WindowRoute, {in[0], entry.outputs[0], g}, {});
    case WindowDot:
      return index == 0 ? slide(WindowSpread, {g, in[1]}, own)
                        : slide(WindowFilter, {in[0], g}, {});
    case WindowSpread:
      return index == 0 ? slide(WindowDot, {g, in[1]}, own) : slide(WindowFilter, {g, in[0]}, {});
    case WindowFilter:
      return index == 0 ? slide(WindowSpread, {in[1], g}, own) : slide(WindowDot, {in[0], g}, own);
    default: break;
  }
  // A route is linear in its values: each gets back what lies where it was sent.
  if (index < 2) return {};
  Shape patches = own;
  patches.insert(patches.end() - 1, product(entry.attributes.window->sizes));
  const Tensor is_inside = slide(Unfold, {ones_like(in[0])}, patches) > 0;
  const Tensor hit = is_inside & (slide(Unfold, {in[0]}, patches) == expand_dims(in[1], -2));
  return sum(where(hit & (cumsum(hit, -2) == 1), slide(Unfold, {g}, patches), 0), -2);
}

}  // namespace plait::ops
