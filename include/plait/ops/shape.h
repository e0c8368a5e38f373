// Ops that rearrange elements. Most give views, and copy nothing.
#pragma once

#include "plait/ops/axes.h"
#include "plait/tensor.h"

namespace plait {

/// One size may be -1, for whatever is left.
Tensor reshape(const Tensor& x, Shape shape);
Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// By default, reverses the axes.
Tensor transpose(const Tensor& x, const Axes& order = {});
Tensor swapaxes(const Tensor& x, int first, int second);
/// Puts the axes `from` at the positions `to`, and keeps the others in order.
Tensor moveaxis(const Tensor& x, const Ints& from, const Ints& to);
Tensor ravel(const Tensor& x);
/// By default, drops every axis of length 1.
Tensor squeeze(const Tensor& x, const Axes& axes = {});
/// `axes` are positions in the result.
Tensor expand_dims(const Tensor& x, const Axes& axes);
Tensor flip(const Tensor& x, const Axes& axes = {});

/// `count` elements of `axis`, from `start` in steps of `step`. They must all exist.
Tensor slice(const Tensor& x, int axis, const Dim& start, const Dim& count, int64_t step = 1);

Tensor concatenate(const Tensors& parts, int axis = 0);
/// Joins tensors of one shape along a new axis.
Tensor stack(const Tensors& parts, int axis = 0);

/// What `stack` would join to give `x`.
Tensors unstack(const Tensor& x, int axis = 0);
/// `count` parts of equal length.
Tensors split(const Tensor& x, int64_t count, int axis = 0);
/// The slices before, between and after `bounds`.
Tensors split_at(const Tensor& x, const Shape& bounds, int axis = 0);

}  // namespace plait
