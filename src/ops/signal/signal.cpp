#include "plait/ops/signal.h"

#include <numbers>

#include "ir/rules/rules.h"
#include "ops/reals.h"
#include "ops/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/linalg.h"
#include "plait/ops/repetition.h"
#include "plait/ops/shape.h"
#include "plait/ops/special.h"
#include "trace/tensor_data.h"

namespace plait {

using ops::exact_matmul;

namespace {

/// From -1 to 1, or only 0.
Tensor window_positions(const Dim& length) {
  return (2 * arange(length, DType::Float64) - from_size(length - 1)) /
         from_size(max(length - 1, 1));
}

Tensor cosine_window(const Dim& length, double constant, double first, double second, DType dtype) {
  const Tensor phase = window_positions(length) * std::numbers::pi;
  return astype(constant + first * cos(phase) + second * cos(2 * phase), dtype);
}

Tensor pad_last(const Tensor& x, const Dim& before, const Dim& after,
                PadMode mode = PadMode::Constant) {
  std::vector<std::pair<Dim, Dim>> widths(x.rank());
  widths.back() = {before, after};
  return pad(x, widths, mode);
}

Tensor frame_positions(const Dim& count, const Dim& length, const Dim& stride) {
  return expand_dims(arange(count) * from_size(stride), 1) + arange(length);
}

}  // namespace

Tensor bartlett(const Dim& length, DType dtype) {
  return astype(1 - abs(window_positions(length)), dtype);
}

Tensor blackman(const Dim& length, DType dtype) {
  return cosine_window(length, 0.42, 0.5, 0.08, dtype);
}

Tensor hamming(const Dim& length, DType dtype) {
  return cosine_window(length, 0.54, 0.46, 0, dtype);
}
Tensor hanning(const Dim& length, DType dtype) { return cosine_window(length, 0.5, 0.5, 0, dtype); }

Tensor kaiser(const Dim& length, const Tensor& beta, DType dtype) {
  const Tensor width = astype(beta, DType::Float64);
  return astype(i0(width * sqrt(1 - square(window_positions(length)))) / i0(width), dtype);
}

Tensor extract_sequences(const Tensor& x, const Dim& length, const Dim& stride) {
  const Dim& whole = x.shape()[ops::checked_axis("extract_sequences", x, -1)];
  if (decide(length < 1) || decide(stride < 1)) {
    fail("extract_sequences: the length {} and the stride {} must be positive.", length, stride);
  }
  const Dim count = max(floor_div(whole - length, stride) + 1, 0);
  return take(x, frame_positions(count, length, stride), -1);
}

Tensor correlate(const Tensor& a, const Tensor& b, std::string_view mode) {
  if (a.rank() != 1 || b.rank() != 1 || decide(a.shape()[0] == 0) || decide(b.shape()[0] == 0)) {
    fail("correlate: needs two vectors with elements, not {} and {}.", a.shape(), b.shape());
  }
  if (mode != "valid" && mode != "same" && mode != "full") {
    fail("correlate: the mode is 'valid', 'same' or 'full', not '{}'.", mode);
  }
  const Dim& length = b.shape()[0];
  if (decide(a.shape()[0] < length)) return flip(correlate(b, a, mode));
  const Dim before = mode == "valid" ? 0 : mode == "full" ? length - 1 : floor_div(length, 2);
  const Dim after = mode == "same" ? length - 1 - before : before;
  return exact_matmul(extract_sequences(pad_last(a, before, after), length, 1), b);
}

namespace fft {
namespace {

Complex swapped(const Complex& x) { return {x.second, x.first}; }

Complex each_part(const Complex& x, const std::function<Tensor(const Tensor&)>& change) {
  Tensor real = change(x.first);
  return {std::move(real), change(x.second)};
}

DType checked_dtype(std::string_view op, const Complex& x, int least_rank) {
  const auto& [real, imaginary] = x;
  if (!is_float(real.dtype()) || !is_float(imaginary.dtype()) || real.rank() < least_rank ||
      !ir::decide_equal(real.shape(), imaginary.shape())) {
    fail("{}: the parts must be floats of one shape with {} or more axes, not {} and {}.", op,
         least_rank, type_of(real), type_of(imaginary));
  }
  return ops::float_dtype(op, {real, imaginary});
}

Complex with_dtype(const Complex& x, DType dtype) {
  return each_part(x, [dtype](const Tensor& part) { return ops::in_dtype(part, dtype); });
}

/// In float64. With the parts swapped before and after, it is its own adjoint.
Complex forward(const Complex& x) {
  const Shape& shape = x.first.shape();
  const Shape rows = {product(ops::head(shape, x.first.rank() - 1)), shape.back()};
  const auto gradient = [](const TapeEntry& call, const std::vector<bool>& /*wanted*/,
                           const Tensors& g) {
    const auto [imaginary, real] = forward(each_part({g[1], g[0]}, [&](const Tensor& part) {
      return part.has_value() ? part : zeros_like(call.outputs[0]);
    }));
    return Tensors{real, imaginary};
  };
  const Tensors parts = ops::call_on_matrices(
      "fft", numerics::fft,
      {reshape(ops::as_double(x.first), rows), reshape(ops::as_double(x.second), rows)},
      [](const Shape& first, const Shape& last) {
        return std::vector{first, last};
      },
      gradient);
  return {reshape(parts[0], shape), reshape(parts[1], shape)};
}

Complex backward(const Complex& x) {
  return each_part(swapped(forward(swapped(x))),
                   [](const Tensor& part) { return part / from_size(part.shape().back()); });
}

Complex on_two_axes(Complex (*transform)(const Complex&), const Complex& x) {
  const auto turn = [](const Tensor& part) { return swapaxes(part, -1, -2); };
  return each_part(transform(each_part(transform(x), turn)), turn);
}

/// Cut or padded along the last axis.
Tensor with_length(const Tensor& x, const Dim& length) {
  const Dim& own = x.shape().back();
  return decide(length <= own) ? slice(x, -1, 0, length) : pad_last(x, 0, length - own);
}

Tensor centred_window(std::string_view op, const Frames& frames, DType dtype) {
  if (frames.window.rank() != 1 || decide(frames.window.shape()[0] > frames.length)) {
    fail("{}: the window {} does not fit a frame of {}.", op, frames.window.shape(), frames.length);
  }
  const Dim spare = frames.length - frames.window.shape()[0];
  return pad_last(astype(frames.window, dtype), floor_div(spare, 2), ceil_div(spare, 2));
}

/// The inverse of `extract_sequences`, which adds what overlaps.
Tensor overlap_add(const Tensor& frames, const Dim& stride) {
  const int axis = frames.rank() - 2;
  const Shape batch = ops::head(frames.shape(), axis);
  const Dim& count = frames.shape()[axis];
  const Dim& length = frames.shape().back();
  const Tensor silence = zeros(ops::joined(batch, {(count - 1) * stride + length}), frames.dtype());
  return ops::scatter(silence, broadcast_to(frame_positions(count, length, stride), frames.shape()),
                      frames, axis, Combiner::Sum);
}

}  // namespace

Complex fft(const Complex& x) {
  const DType dtype = checked_dtype("fft", x, 1);
  return with_dtype(forward(x), dtype);
}

Complex ifft(const Complex& x) {
  const DType dtype = checked_dtype("ifft", x, 1);
  return with_dtype(backward(x), dtype);
}

Complex fft2(const Complex& x) {
  const DType dtype = checked_dtype("fft2", x, 2);
  return with_dtype(on_two_axes(forward, x), dtype);
}

Complex ifft2(const Complex& x) {
  const DType dtype = checked_dtype("ifft2", x, 2);
  return with_dtype(on_two_axes(backward, x), dtype);
}

Complex rfft(const Tensor& x, const std::optional<Dim>& length) {
  const Dim count = length.value_or(x.shape()[ops::checked_axis("rfft", x, -1)]);
  if (decide(count < 1)) fail("rfft: cannot transform {} points.", count);
  const Tensor signal = with_length(ops::as_float("rfft", x), count);
  return each_part(forward({signal, zeros_like(signal)}), [&](const Tensor& part) {
    return ops::in_dtype(slice(part, -1, 0, floor_div(count, 2) + 1), signal.dtype());
  });
}

Tensor irfft(const Complex& x, const std::optional<Dim>& length) {
  const DType dtype = checked_dtype("irfft", x, 1);
  const Dim count = length.value_or(2 * (x.first.shape().back() - 1));
  if (decide(count < 1)) fail("irfft: cannot transform {} points.", count);
  // Each term stands for its conjugate too, unless it is its own.
  const Dim half = floor_div(count, 2) + 1;
  const Tensor terms = arange(half);
  const Tensor copies = where((terms == 0) | (2 * terms == from_size(count)), 1, 2);
  const Complex whole = each_part(x, [&](const Tensor& part) {
    return pad_last(ops::as_double(with_length(part, half)) * copies, 0, count - half);
  });
  return ops::in_dtype(backward(whole).first, dtype);
}

Complex stft(const Tensor& x, const Frames& frames) {
  ops::checked_axis("stft", x, -1);
  Tensor signal = ops::as_float("stft", x);
  const Dim half = floor_div(frames.length, 2);
  if (frames.center) signal = pad_last(signal, half, half, PadMode::Reflect);
  const Tensor pieces = extract_sequences(signal, frames.length, frames.stride);
  if (!frames.window.has_value()) return rfft(pieces);
  return rfft(pieces * centred_window("stft", frames, pieces.dtype()));
}

Tensor istft(const Complex& x, const Frames& frames, const std::optional<Dim>& length) {
  const DType dtype = checked_dtype("istft", x, 2);
  if (decide(frames.stride < 1)) fail("istft: the stride {} must be positive.", frames.stride);
  Tensor pieces = irfft(with_dtype(x, DType::Float64), frames.length);
  Tensor energy = 1;
  if (frames.window.has_value()) {
    const Tensor window = centred_window("istft", frames, DType::Float64);
    pieces = pieces * window;
    energy = overlap_add(broadcast_to(square(window), ops::tail(pieces.shape(), pieces.rank() - 2)),
                         frames.stride);
  }
  const Tensor signal = overlap_add(pieces, frames.stride) / where(energy > 1e-10, energy, 1);
  const Dim start = frames.center ? floor_div(frames.length, 2) : 0;
  const Dim end = length ? start + *length : signal.shape().back() - start;
  return ops::in_dtype(subscript(signal, {Ellipsis{}, Slice{start, end}}), dtype);
}

}  // namespace fft
}  // namespace plait
