#include "plait/ops/nn_ctc.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "ir/rules/rules.h"
#include "ops/call.h"
#include "ops/nn/support.h"
#include "plait/autodiff.h"
#include "plait/control_flow.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/math.h"
#include "plait/ops/nn_activations.h"
#include "plait/ops/reduction.h"
#include "plait/ops/repetition.h"
#include "plait/ops/shape.h"

namespace plait {
namespace {

/// `lengths` as an int64 column.
Tensor ctc_lengths(std::string_view op, const Tensor& logits, const Tensor& lengths) {
  if (logits.rank() != 3) {
    fail("{}: the logits must be (batch, steps, classes), not {}.", op, logits.shape());
  }
  if (!decide(product(lengths.shape()) == logits.shape()[0])) {
    fail("{}: the logits {} need a length for each row, not {}.", op, logits.shape(),
         lengths.shape());
  }
  return reshape(astype(lengths, DType::Int64), {logits.shape()[0], 1});
}

int64_t ctc_blank(std::string_view op, const Tensor& logits, int64_t blank) {
  const int64_t classes = specialize(logits.shape()[2]);
  if (blank < -classes || blank >= classes) {
    fail("{}: the blank {} is not one of the {} classes.", op, blank, classes);
  }
  return blank < 0 ? blank + classes : blank;
}

/// Each row, moved right by `count`.
Tensor delayed_by(const Tensor& x, int count, const Tensor& filler) {
  return slice(pad(x, {{0, 0}, {count, 0}}, PadMode::Constant, filler), 1, 0, x.shape()[1]);
}

/// Prefix beam search over one sequence. Probabilities are logarithms.
class BeamSearch {
 public:
  BeamSearch(int64_t width, int32_t blank) : width_(width), blank_(blank) {}

  void step(const std::vector<double>& emitted) {
    std::vector<Beam> next;
    std::map<Prefix, size_t> kept;
    for (const Beam& beam : beams_) {
      kept.emplace(beam.prefix, next.size());
      const int32_t last = beam.prefix.second;
      next.push_back({beam.prefix, beam.total() + emitted[blank_],
                      last < 0 ? kNever : beam.after_label + emitted[last]});
    }
    for (const Beam& beam : beams_) {
      const int64_t node = node_of(beam.prefix);
      const double total = beam.total();
      for (int32_t label = 0; label < std::ssize(emitted); ++label) {
        if (label == blank_) continue;
        // Without a blank between them, two equal labels are one.
        const double score =
            (label == beam.prefix.second ? beam.after_blank : total) + emitted[label];
        if (const auto found = kept.find({node, label}); found != kept.end()) {
          next[found->second].after_label = either(next[found->second].after_label, score);
        } else {
          next.push_back({{node, label}, kNever, score});
        }
      }
    }
    std::erase_if(next, [](const Beam& beam) { return !(beam.total() > kNever); });
    std::ranges::stable_sort(next, std::greater(), &Beam::total);
    next.resize(std::min(std::ssize(next), static_cast<ptrdiff_t>(width_)));
    beams_ = std::move(next);
  }

  /// Fills `labels` with the path of this rank, and gives its score.
  double write(int64_t rank, std::span<int32_t> labels) const {
    std::ranges::fill(labels, -1);
    if (rank >= std::ssize(beams_)) return kNever;
    auto end = labels.begin();
    for (Prefix at = beams_[rank].prefix; at.second >= 0; at = prefixes_[at.first]) {
      *end++ = at.second;
    }
    std::reverse(labels.begin(), end);
    return beams_[rank].total();
  }

 private:
  static constexpr double kNever = -std::numeric_limits<double>::infinity();
  /// The node of all labels but the last, and the last.
  using Prefix = std::pair<int64_t, int32_t>;

  static double either(double a, double b) {
    if (a < b) std::swap(a, b);
    return b == kNever ? a : a + std::log1p(std::exp(b - a));
  }

  struct Beam {
    Prefix prefix;
    double after_blank;
    double after_label;
    double total() const { return either(after_blank, after_label); }
  };

  int64_t node_of(const Prefix& prefix) {
    const auto [entry, is_new] = nodes_.emplace(prefix, std::ssize(prefixes_));
    if (is_new) prefixes_.push_back(prefix);
    return entry->second;
  }

  int64_t width_;
  int32_t blank_;
  std::vector<Prefix> prefixes_;
  std::map<Prefix, int64_t> nodes_;
  std::vector<Beam> beams_ = {Beam{{-1, -1}, 0, kNever}};
};

}  // namespace

Tensor ctc_loss(const Tensor& labels, const Tensor& logits, const Tensor& label_lengths,
                const Tensor& lengths, int64_t blank) {
  constexpr std::string_view kOp = "ctc_loss";
  // Finite, so that no gradient is NaN.
  constexpr double kImpossible = -1e5;
  const Tensor steps = ctc_lengths(kOp, logits, lengths);
  blank = ctc_blank(kOp, logits, blank);
  const Dim& batch = logits.shape()[0];
  if (labels.rank() != 2 || !decide(labels.shape()[0] == batch)) {
    fail("{}: the logits {} need a row of labels each, not {}.", kOp, logits.shape(),
         labels.shape());
  }
  const Dim& longest = labels.shape()[1];
  const Tensor counts = clip(ctc_lengths(kOp, logits, label_lengths), 0, from_size(longest));
  const Tensor own = where(arange(longest) < counts, astype(labels, DType::Int64), blank);

  // The states are the labels, with a blank before, between and after them.
  const Tensor pairs = stack({full(own.shape(), blank, DType::Int64), own}, 2);
  const Tensor states =
      pad(reshape(pairs, {batch, 2 * longest}), {{0, 0}, {0, 1}}, PadMode::Constant, blank);
  const Tensor may_skip = states != delayed_by(states, 2, blank);
  const Tensor emitted =
      take_along_axis(log_softmax(ops::as_real(kOp, logits)), expand_dims(states, 1), 2);
  const auto advance = [&](const Tensors& state, const Tensors& row) {
    const Tensor& reached = state[0];
    const Tensor skipped = where(may_skip, delayed_by(reached, 2, kImpossible), kImpossible);
    const Tensor arrived =
        logaddexp(logaddexp(reached, delayed_by(reached, 1, kImpossible)), skipped);
    return ScanResult{{where(row[1] < steps, arrived + row[0], reached)}, {}};
  };
  const Tensor start =
      full(states.shape(), where(arange(2 * longest + 1) == 0, 0.0, kImpossible), emitted.dtype());
  const Tensor reached =
      scan(advance, {start}, {swapaxes(emitted, 0, 1), arange(logits.shape()[1])}).state[0];
  const auto at_end = [&](const Tensor& x) { return ops::gather(x, 2 * squeeze(counts, 1), 1); };
  return -logaddexp(at_end(reached), at_end(delayed_by(reached, 1, kImpossible)));
}

std::pair<Tensor, Tensor> ctc_greedy_decode(const Tensor& logits, const Tensor& lengths,
                                            bool merge_repeated, int64_t blank) {
  constexpr std::string_view kOp = "ctc_decode";
  const Tensor steps = ctc_lengths(kOp, logits, lengths);
  const Tensor is_step = arange(logits.shape()[1]) < steps;
  const Tensor scores = ops::as_real(kOp, logits);
  const Tensor best = astype(argmax(scores, 2), DType::Int32);
  Tensor is_kept = is_step & (best != ctc_blank(kOp, logits, blank));
  if (merge_repeated) is_kept = is_kept & (best != delayed_by(best, 1, -1));
  const Tensor order = argsort(where(is_kept, 0, 1), 1);
  return {expand_dims(take_along_axis(where(is_kept, best, -1), order, 1), 0),
          -sum(where(is_step, max(scores, 2), 0), 1, keep_dims)};
}

std::pair<Tensor, Tensor> ctc_beam_decode(const Tensor& logits, const Tensor& lengths,
                                          int64_t beam_width, int64_t paths, int64_t blank) {
  constexpr std::string_view kOp = "ctc_decode";
  const Tensor steps = ctc_lengths(kOp, logits, lengths);
  blank = ctc_blank(kOp, logits, blank);
  if (paths < 1 || paths > beam_width) {
    fail("{}: a beam of width {} cannot give {} paths.", kOp, beam_width, paths);
  }
  const auto infer = [paths](ir::InputTypes in) {
    const Shape& shape = in[0].shape;
    return std::vector<ir::Type>{{DType::Int32, {shape[0], paths, shape[1]}},
                                 {DType::Float64, {shape[0], paths}}};
  };
  const auto prepare = [=](std::span<const Layout> in, std::span<const Layout> /*out*/,
                           int /*workers*/) {
    return Kernel{[=, x = in[0], n = in[1]](Operands at, std::byte* /*scratch*/) {
      const int64_t longest = x.sizes[1];
      std::vector<double> emitted(x.sizes[2]);
      for (int64_t row = 0; row < x.sizes[0]; ++row) {
        BeamSearch search(beam_width, static_cast<int32_t>(blank));
        const int64_t length = ops::element<int64_t>(at[1] + row * byte_stride(n, 0));
        for (int64_t t = 0; t < std::min(length, longest); ++t) {
          std::byte* step = at[0] + row * byte_stride(x, 0) + t * byte_stride(x, 1);
          for (int64_t k = 0; k < x.sizes[2]; ++k) {
            emitted[k] = ops::element<double>(step + k * byte_stride(x, 2));
          }
          search.step(emitted);
        }
        for (int64_t rank = 0; rank < paths; ++rank) {
          const int64_t path = row * paths + rank;
          reinterpret_cast<double*>(at[3])[path] = search.write(
              rank, std::span(reinterpret_cast<int32_t*>(at[2]) + path * longest, longest));
        }
      }
    }};
  };
  const Tensor scores = stop_gradient(ops::as_real(kOp, logits));
  const Tensors found =
      ops::call({"ctc_beam", fmt::format("{} {} {}", beam_width, paths, blank), 0, infer, prepare},
                {log_softmax(astype(scores, DType::Float64)), steps});
  return {swapaxes(found[0], 0, 1), astype(found[1], scores.dtype())};
}

}  // namespace plait
