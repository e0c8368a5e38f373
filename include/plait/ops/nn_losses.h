// Class labels and cross-entropies. A loss has one value per example: nothing here averages.
#pragma once

#include "plait/tensor.h"

namespace plait {

/// Adds `axis`, of length `classes`. A label outside [0, classes) gives zeros.
Tensor one_hot(const Tensor& labels, const Dim& classes, int axis = -1,
               DType dtype = DType::Float32);

// Unless `from_logits`, `output` holds probabilities, which are kept `epsilon` away from 0 and 1.

Tensor binary_crossentropy(const Tensor& target, const Tensor& output, bool from_logits = false,
                           double epsilon = 1e-7);
Tensor categorical_crossentropy(const Tensor& target, const Tensor& output,
                                bool from_logits = false, int axis = -1, double epsilon = 1e-7);
/// `labels` has the shape of `output` without `axis`, or with 1 there. A label that is negative or
/// too large throws `IndexError` when the op runs.
Tensor sparse_categorical_crossentropy(const Tensor& labels, const Tensor& output,
                                       bool from_logits = false, int axis = -1,
                                       double epsilon = 1e-7);

}  // namespace plait
