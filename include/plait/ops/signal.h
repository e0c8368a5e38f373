// Windows, correlation and Fourier transforms.
#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "plait/tensor.h"

namespace plait {

// NumPy's symmetric windows.
Tensor bartlett(const Dim& length, DType dtype = DType::Float32);
Tensor blackman(const Dim& length, DType dtype = DType::Float32);
Tensor hamming(const Dim& length, DType dtype = DType::Float32);
Tensor hanning(const Dim& length, DType dtype = DType::Float32);
Tensor kaiser(const Dim& length, const Tensor& beta, DType dtype = DType::Float32);

/// Of two vectors. `mode` is "valid", "same" or "full", as in NumPy.
Tensor correlate(const Tensor& a, const Tensor& b, std::string_view mode = "valid");

/// The stretches of the last axis that start `stride` apart: (..., n) gives (..., count, length).
Tensor extract_sequences(const Tensor& x, const Dim& length, const Dim& stride);

/// Transforms run along the last axis, or the last two, in float64.
namespace fft {

/// The real part and the imaginary part.
using Complex = std::pair<Tensor, Tensor>;

Complex fft(const Complex& x);
Complex ifft(const Complex& x);
Complex fft2(const Complex& x);
Complex ifft2(const Complex& x);
/// The first half of the transform of a real signal, which is first cut or padded to `length`.
Complex rfft(const Tensor& x, const std::optional<Dim>& length = {});
Tensor irfft(const Complex& x, const std::optional<Dim>& length = {});

/// How a signal is cut into frames.
struct Frames {
  Dim stride;
  /// The length of each transform.
  Dim length;
  /// A vector, which is centred in the frame. Without a value, the frame is taken as it is.
  Tensor window;
  /// Whether the signal is extended by its reflection, so that frame i centres on i * stride.
  bool center = true;
};

/// (..., n) gives (..., frames, length / 2 + 1).
Complex stft(const Tensor& x, const Frames& frames);
/// Without a window, frames are summed where they overlap. The result is cut to `length`.
Tensor istft(const Complex& x, const Frames& frames, const std::optional<Dim>& length = {});

}  // namespace fft
}  // namespace plait
