// NumPy's shorthands for joining, cutting, turning and generating arrays.
#pragma once

#include "plait/ops/axes.h"
#include "plait/tensor.h"

namespace plait {

Tensor hstack(const Tensors& parts);
Tensor vstack(const Tensors& parts);
Tensor dstack(const Tensors& parts);
Tensor column_stack(const Tensors& parts);
/// `count` parts, of which the first are longer by one if they cannot be equal.
Tensors array_split(const Tensor& x, int64_t count, int axis = 0);

/// Turns the plane of two axes `turns` times, from the first towards the second.
Tensor rot90(const Tensor& x, int64_t turns = 1, const Ints& axes = {0, 1});

/// The choice whose condition is the first to hold.
Tensor select(const Tensors& conditions, const Tensors& choices, const Tensor& otherwise = 0);
/// Each vector, spread along an axis of its own. If `cartesian`, the first two swap axes.
Tensors meshgrid(const Tensors& vectors, bool cartesian = true);
/// The positions in `shape` of row-major `indices`. One out of range is moved to the nearest end.
Tensors unravel_index(const Tensor& indices, const Shape& shape);

/// Ones on and below the diagonal that is `offset` above the main one.
Tensor tri(const Dim& rows, const Dim& columns, const Dim& offset = 0,
           DType dtype = DType::Float32);
/// A row of powers for each element of a vector.
Tensor vander(const Tensor& x, const Dim& columns, bool increasing = false);
/// `base` to the powers that `linspace` gives.
Tensor logspace(const Tensor& start, const Tensor& stop, const Dim& count, bool endpoint = true,
                const Tensor& base = 10, DType dtype = DType::Float32);
/// Values that are a constant factor apart, along a new first axis.
Tensor geomspace(const Tensor& start, const Tensor& stop, const Dim& count, bool endpoint = true,
                 DType dtype = DType::Float32);

}  // namespace plait
