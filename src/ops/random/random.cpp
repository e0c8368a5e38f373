#include "plait/ops/random.h"

#include <cmath>
#include <numbers>

#include "ir/rules/rules.h"
#include "ops/nn/support.h"
#include "ops/random/samplers.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"
#include "trace/fused.h"

namespace plait::random {
namespace {

using enum DType;

Tensor joined(const Tensor& high, const Tensor& low) {
  return left_shift(astype(high, UInt64), 32) | astype(low, UInt64);
}

/// The bits at each position of a shape, for one key.
class Draws {
 public:
  Draws(std::string_view op, const Tensor& key, const Shape& shape)
      : op_(op), key_(checked_key(key)), positions_(positions(shape)) {}

  Tensor bits32() const { return ops::elementwise(Opcode::RandomBits, {key_, positions_}); }

  Tensor bits64() const {
    // No tensor has 2^63 elements, so the upper half of the counters is free for a second word.
    const Tensor upper = positions_ | (uint64_t{1} << 63U);
    return joined(bits32(), ops::elementwise(Opcode::RandomBits, {key_, upper}));
  }

  /// Evenly spaced in [0, 1), each exact in `dtype`. They come as float32 or float64.
  Tensor half_open(DType dtype) const {
    check_float(dtype);
    return fractions(dtype == Float64 ? 53 : dtype == Float32 ? 24 : dtype == Float16 ? 11 : 8);
  }

  /// Evenly spaced in (0, 1) and symmetric about 1/2, so that an inverse distribution is finite.
  Tensor open(DType dtype) const {
    check_float(dtype);
    const int digits = dtype == Float64 ? 52 : 23;
    return fractions(digits) + std::ldexp(0.5, -digits);
  }

 private:
  Tensor checked_key(const Tensor& key) const {
    const bool pair = key.rank() == 1 && decide(key.shape()[0] == 2);
    if (!is_integer(key.dtype()) || (key.rank() != 0 && !pair)) {
      fail<TypeError>("{}: a key is an integer or a pair of them, not {} of shape {}.", op_,
                      key.dtype(), key.shape());
    }
    if (!pair) return astype(key, UInt64);
    const Tensor words = astype(key, UInt32);
    return reshape(joined(slice(words, 0, 0, 1), slice(words, 0, 1, 1)), {});
  }

  Tensor positions(const Shape& shape) const {
    for (const Dim& size : shape) {
      if (decide(size < 0)) fail("{}: the shape {} has a negative size.", op_, shape);
    }
    return astype(reshape(arange(product(shape)), shape), UInt64);
  }

  void check_float(DType dtype) const {
    if (!is_float(dtype)) fail<TypeError>("{}: gives floats, not {}.", op_, dtype);
  }

  Tensor fractions(int digits) const {
    const Tensor whole = digits > 32 ? astype(right_shift(bits64(), 64 - digits), Float64)
                                     : astype(right_shift(bits32(), 32 - digits), Float32);
    return whole * std::ldexp(1.0, -digits);
  }

  std::string_view op_;
  Tensor key_;
  Tensor positions_;
};

/// `parameter` in `dtype`. It may not enlarge the result, whose elements would then share draws.
Tensor fitted(std::string_view op, const Tensor& parameter, const Shape& shape, DType dtype) {
  if (!ir::decide_equal(ir::broadcast_shapes(op, shape, parameter.shape()), shape)) {
    fail("{}: {} does not broadcast to the shape {}.", op, parameter.shape(), shape);
  }
  return astype(parameter, dtype);
}

/// Inverts the normal distribution on the central `mass` of it.
Tensor gaussian(std::string_view op, const Tensor& key, const Shape& shape, const Tensor& mean,
                const Tensor& stddev, DType dtype, double mass) {
  return make_fused(shape, [&](const Shape& sizes) {
    const Tensor unit = erfinv((Draws(op, key, sizes).open(dtype) - 0.5) * (2 * mass));
    const Tensor gain = fitted(op, stddev, sizes, unit.dtype()) * std::numbers::sqrt2;
    return astype(unit * gain + fitted(op, mean, sizes, unit.dtype()), dtype);
  });
}

/// For each of `alphas`, the logarithms of its draws, which do not underflow as the draws can.
Tensors log_gammas(std::string_view op, const Tensor& key, const Shape& shape,
                   const Tensors& alphas, DType dtype) {
  if (!is_float(dtype)) fail<TypeError>("{}: gives floats, not {}.", op, dtype);
  const Draws draws(op, key, ops::joined({2 * alphas.size()}, shape));
  const Tensors seeds = unstack(draws.bits64());
  const Tensors units = unstack(draws.open(Float64));
  Tensors results;
  for (size_t i = 0; i < alphas.size(); ++i) {
    const Tensor given = fitted(op, alphas[i], shape, Float64);
    const Tensor alpha = where(given < 0, std::nan(""), given);
    // A draw for alpha + 1, times u^(1 / alpha), is a draw for alpha.
    results.push_back(log(ops::draw_gamma(seeds[2 * i], alpha + 1)) +
                      log(units[2 * i + 1]) / alpha);
  }
  return results;
}

}  // namespace

Tensor gamma(const Tensor& key, const Shape& shape, const Tensor& alpha, DType dtype) {
  return astype(exp(log_gammas("gamma", key, shape, {alpha}, dtype)[0]), dtype);
}

Tensor beta(const Tensor& key, const Shape& shape, const Tensor& a, const Tensor& b, DType dtype) {
  const Tensors logarithms = log_gammas("beta", key, shape, {a, b}, dtype);
  return astype(sigmoid(logarithms[0] - logarithms[1]), dtype);
}

Tensor binomial(const Tensor& key, const Shape& shape, const Tensor& count,
                const Tensor& probability, DType dtype) {
  return astype(ops::draw_binomial(Draws("binomial", key, shape).bits64(),
                                   fitted("binomial", count, shape, Float64),
                                   fitted("binomial", probability, shape, Float64)),
                dtype);
}

Tensor uniform(const Tensor& key, const Shape& shape, const Tensor& low, const Tensor& high,
               DType dtype) {
  return make_fused(shape, [&](const Shape& sizes) {
    const Tensor unit = Draws("uniform", key, sizes).half_open(dtype);
    const Tensor start = fitted("uniform", low, sizes, unit.dtype());
    const Tensor stop = fitted("uniform", high, sizes, unit.dtype());
    const Tensor result = astype(start + unit * (stop - start), dtype);
    // Rounding can carry a draw up to the bound that it must stay below.
    return where(result == astype(stop, dtype), astype(start, dtype), result);
  });
}

Tensor normal(const Tensor& key, const Shape& shape, const Tensor& mean, const Tensor& stddev,
              DType dtype) {
  return gaussian("normal", key, shape, mean, stddev, dtype, 1);
}

Tensor truncated_normal(const Tensor& key, const Shape& shape, const Tensor& mean,
                        const Tensor& stddev, DType dtype) {
  return gaussian("truncated_normal", key, shape, mean, stddev, dtype,
                  std::erf(std::numbers::sqrt2));
}

Tensor randint(const Tensor& key, const Shape& shape, const Tensor& low, const Tensor& high,
               DType dtype) {
  if (!is_integer(dtype)) fail<TypeError>("randint: gives integers, not {}.", dtype);
  const Tensor bits = Draws("randint", key, shape).bits64();
  const Tensor start = fitted("randint", low, shape, Int64);
  const Tensor stop = fitted("randint", high, shape, Int64);
  // Unsigned arithmetic wraps, so a span beyond 2^63 comes out right.
  const Tensor span = where(stop > start, astype(stop, UInt64) - astype(start, UInt64), 1);
  return astype(astype(start, UInt64) + remainder(bits, span), dtype);
}

Tensor categorical(const Tensor& key, const Tensor& logits, const Dim& samples, DType dtype) {
  ops::checked_axis("categorical", logits, -1);
  const Tensor scores = expand_dims(ops::as_real("categorical", logits), -2);
  Shape shape = scores.shape();
  shape[shape.size() - 2] = samples;
  // With Gumbel noise added, each class is the greatest with its own probability.
  const Tensor noise = -log(-log(Draws("categorical", key, shape).open(scores.dtype())));
  return astype(argmax(scores + noise, -1), dtype);
}

Tensor dropout(const Tensor& key, const Tensor& x, double rate,
               const std::optional<Shape>& noise_shape) {
  if (std::isnan(rate) || rate < 0 || rate > 1)
    fail("dropout: the rate {} is not in [0, 1].", rate);
  if (rate == 0) return x;
  if (rate == 1) return zeros_like(x);
  const Tensor bits = Draws("dropout", key, noise_shape.value_or(x.shape())).bits32();
  const Tensor kept = bits >= astype(static_cast<uint32_t>(std::ldexp(rate, 32)), UInt32);
  return where(fitted("dropout", kept, x.shape(), Bool), x * (1 / (1 - rate)), 0);
}

Tensor shuffle(const Tensor& key, const Tensor& x, int axis) {
  axis = ops::checked_axis("shuffle", x, axis);
  return take(x, argsort(Draws("shuffle", key, {x.shape()[axis]}).bits64()), axis);
}

}  // namespace plait::random
