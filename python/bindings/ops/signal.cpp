// Binds windows and correlation, and `plait.fft`.
#include "plait/ops/signal.h"

#include "ops/families.h"

namespace plait::python {
namespace {

using Length = std::optional<Dim>;

fft::Complex to_complex(const Tensors& parts) {
  if (parts.size() != 2) {
    fail("fft: expected a real and an imaginary part, not {} tensors.", parts.size());
  }
  return {parts[0], parts[1]};
}

template <fft::Complex (*transform)(const fft::Complex&)>
fft::Complex on_parts(const Tensors& parts) {
  return transform(to_complex(parts));
}

}  // namespace

void bind_signal(nb::module_& module) {
  const auto dtype = "dtype"_a = "float32";
  def(module, "bartlett", bartlett, "M"_a, dtype);
  def(module, "blackman", blackman, "M"_a, dtype);
  def(module, "hamming", hamming, "M"_a, dtype);
  def(module, "hanning", hanning, "M"_a, dtype);
  def(module, "kaiser", kaiser, "M"_a, "beta"_a, dtype);
  def(
      module, "correlate",
      [](const Tensor& a, const Tensor& v, const std::string& mode) {
        return correlate(a, v, mode);
      },
      "a"_a, "v"_a, "mode"_a = "valid");
  def(module, "extract_sequences", extract_sequences, "x"_a, "length"_a, "stride"_a,
      "The stretches of the last axis that start `stride` apart.");

  nb::module_ transforms = module.def_submodule("fft", "Fourier transforms of (real, imaginary).");
  const auto x = "x"_a;
  const auto n = "n"_a = nb::none();
  const auto window = "window"_a = nb::none();
  const auto center = "center"_a = true;
  def(transforms, "fft", on_parts<fft::fft>, x);
  def(transforms, "ifft", on_parts<fft::ifft>, x);
  def(transforms, "fft2", on_parts<fft::fft2>, x);
  def(transforms, "ifft2", on_parts<fft::ifft2>, x);
  def(transforms, "rfft", fft::rfft, x, n);
  def(
      transforms, "irfft",
      [](const Tensors& parts, const Length& length) {
        return fft::irfft(to_complex(parts), length);
      },
      x, n);
  def(
      transforms, "stft",
      [](const Tensor& signal, const Dim& size, const Dim& stride,
         const std::optional<Tensor>& taper, bool centred) {
        return fft::stft(signal, {stride, size, taper.value_or(Tensor()), centred});
      },
      x, "n"_a, "stride"_a, window, center);
  def(
      transforms, "istft",
      [](const Tensors& parts, const Dim& size, const Dim& stride,
         const std::optional<Tensor>& taper, bool centred, const Length& length) {
        return fft::istft(to_complex(parts), {stride, size, taper.value_or(Tensor()), centred},
                          length);
      },
      x, "n"_a, "stride"_a, window, center, "length"_a = nb::none());
}

}  // namespace plait::python
