// Connectionist temporal classification. `logits` are (batch, steps, classes), of which each row
// has `lengths` steps. Results are at least float32.
#pragma once

#include <utility>

#include "plait/tensor.h"

namespace plait {

/// Minus the log-probability of each row of `labels`, or about 1e5 if it has too few steps.
Tensor ctc_loss(const Tensor& labels, const Tensor& logits, const Tensor& label_lengths,
                const Tensor& lengths, int64_t blank = 0);

// A decoder gives int32 labels (paths, batch, steps), padded with -1, and scores (batch, paths).

/// The likeliest class of each step. Its score is minus the sum of those logits.
std::pair<Tensor, Tensor> ctc_greedy_decode(const Tensor& logits, const Tensor& lengths,
                                            bool merge_repeated = true, int64_t blank = 0);
/// The likeliest labellings, and their log-probabilities, which have no gradient.
std::pair<Tensor, Tensor> ctc_beam_decode(const Tensor& logits, const Tensor& lengths,
                                          int64_t beam_width = 100, int64_t paths = 1,
                                          int64_t blank = 0);

}  // namespace plait
