#include "ops/image/bilinear.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "backends/cpu/simd/loops.h"
#include "ops/call.h"
#include "ops/host_op.h"

namespace plait::image {
namespace {

/// The two inputs that one output lies between.
struct Taps {
  std::array<int64_t, 2> places;
  std::array<float, 2> weights;
};

/// The places count in units of `stride`.
std::vector<Taps> taps_for(int64_t size, int64_t count, int64_t stride) {
  std::vector<Taps> all(count);
  const float step = static_cast<float>(size) / static_cast<float>(count);
  for (int64_t i = 0; i < count; ++i) {
    auto& [places, weights] = all[i];
    const float centre = (static_cast<float>(i) + 0.5F) * step - 0.5F;
    for (int tap = 0; tap < 2; ++tap) {
      const int64_t place = static_cast<int64_t>(std::floor(centre)) + tap;
      places[tap] = std::clamp<int64_t>(place, 0, size - 1);
      const float nearness = std::max(1 - std::abs(centre - static_cast<float>(place)), 0.0F);
      weights[tap] = places[tap] == place ? nearness : 0;
    }
    const float total = weights[0] + weights[1];
    for (float& weight : weights) weight /= total;
    for (int64_t& place : places) place *= stride;
  }
  return all;
}

void blend_values(const float* a, const float* b, std::array<float, 2> weights, int64_t count,
                  float* __restrict out) {
  for (int64_t i = 0; i < count; ++i) out[i] = a[i] * weights[0] + b[i] * weights[1];
}

void blend_values(const uint8_t* a, const uint8_t* b, std::array<float, 2> weights, int64_t count,
                  float* out) {
  cpu::active_loops().blend_bytes(a, b, weights[0], weights[1], count, out);
}

using Quad [[gnu::vector_size(16)]] = float;

/// With each weight in every lane, which saves spreading it again for each row.
struct ColumnTaps {
  Quad weights[2];
  std::array<int64_t, 2> places;
};

/// `row` has room for a `Quad` after its last pixel.
void blend_columns(const float* row, std::span<const ColumnTaps> columns, int64_t channels,
                   float* out) {
  // A pixel of up to four channels is one vector. What it writes too many, the next overwrites.
  const size_t spilling = channels <= 4 ? 3 / channels : columns.size();
  const size_t whole = columns.size() - std::min(spilling, columns.size());
#pragma GCC unroll 4
  for (const auto& [weights, places] : columns.first(whole)) {
    Quad a, b;
    std::memcpy(&a, row + places[0], sizeof(a));
    std::memcpy(&b, row + places[1], sizeof(b));
    const Quad blended = a * weights[0] + b * weights[1];
    std::memcpy(out, &blended, sizeof(blended));
    out += channels;
  }
  for (const auto& [weights, places] : columns.subspan(whole)) {
    blend_values(row + places[0], row + places[1], {weights[0][0], weights[1][0]}, channels, out);
    out += channels;
  }
}

/// The layout of `in` is any, but the usual one is quickest.
template <class T>
void resize_images(const T* in, const Layout& from, float* out, const Layout& to) {
  const int64_t channels = from.sizes[3], length = from.sizes[2] * channels;
  if (to.count() == 0) return;
  if (from.count() == 0) fail("resize: an image of the shape {} has no pixel.", from.sizes);
  const std::vector<Taps> rows = taps_for(from.sizes[1], to.sizes[1], from.strides[1]);
  std::vector<ColumnTaps> columns;
  columns.reserve(to.sizes[2]);
  for (const auto& [places, weights] : taps_for(from.sizes[2], to.sizes[2], channels)) {
    columns.push_back({{Quad{} + weights[0], Quad{} + weights[1]}, places});
  }
  const bool is_dense = from.strides[2] == channels && (channels == 1 || from.strides[3] == 1);
  std::vector<float> row(length + 4);
  std::vector<T> gathered(is_dense ? 0 : 2 * length);
  const auto row_at = [&](int64_t image, const Taps& taps, int tap) -> const T* {
    const T* first = in + image * from.strides[0] + taps.places[tap];
    if (is_dense) return first;
    T* copy = &gathered[tap * length];
    for (int64_t x = 0; x < from.sizes[2]; ++x) {
      for (int64_t c = 0; c < channels; ++c) {
        copy[x * channels + c] = first[x * from.strides[2] + c * from.strides[3]];
      }
    }
    return copy;
  };
  for (int64_t image = 0; image < from.sizes[0]; ++image) {
    for (const Taps& taps : rows) {
      blend_values(row_at(image, taps, 0), row_at(image, taps, 1), taps.weights, length,
                   row.data());
      blend_columns(row.data(), columns, channels, out);
      out += to.strides[1];
    }
  }
}

Layout as_batch(const Layout& layout) {
  if (layout.rank() == 4) return layout;
  const Ints &sizes = layout.sizes, &strides = layout.strides;
  return {layout.dtype, {1, sizes[0], sizes[1], sizes[2]}, {0, strides[0], strides[1], strides[2]}};
}

void resize_any(const std::byte* in, const Layout& from, std::byte* out, const Layout& to) {
  auto* resized = reinterpret_cast<float*>(out);
  if (from.dtype == DType::UInt8) {
    resize_images(reinterpret_cast<const uint8_t*>(in), as_batch(from), resized, as_batch(to));
  } else {
    resize_images(reinterpret_cast<const float*>(in), as_batch(from), resized, as_batch(to));
  }
}

const ops::HeldResult* held_source(const Tensor& x) {
  if (const ops::InputPipelineScope* scope = ops::InputPipelineScope::current()) {
    for (const ops::HeldResult& result : scope->held) {
      if (&result.copy.data() == &x.data()) return &result;
    }
  }
  return nullptr;
}

}  // namespace

Tensor resize_on_host(const Tensor& images, const Dim& height, const Dim& width) {
  // An image that was just decoded is read where it lies, so nothing is prepared for its size.
  const ops::HeldResult* held = held_source(images);
  const auto infer = [=, decoded = held != nullptr ? images.shape() : Shape()](ir::InputTypes in) {
    Shape shape = decoded.empty() ? in[0].shape : decoded;
    shape[shape.size() - 3] = height;
    shape[shape.size() - 2] = width;
    for (Dim& size : shape) size = resolve(size);
    return std::vector<ir::Type>{{DType::Float32, shape}};
  };
  const auto prepare = [array = held != nullptr ? held->array : nullptr](
                           std::span<const Layout> in, std::span<const Layout> out, int) {
    return Kernel{[array, from = in[0], count = in.size(), to = out[0]](Operands at, std::byte*) {
      resize_any(array ? array().data() : at[0], array ? array().layout() : from, at[count], to);
    }};
  };
  return ops::call({"resize", fmt::format("{} {}", height, width), 0, infer, prepare},
                   held != nullptr ? held->sizes : Tensors{images})[0];
}

}  // namespace plait::image
