#include "plait/nn/layers.h"

#include <algorithm>
#include <cmath>

#include "nn/settings.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/linalg.h"
#include "plait/ops/nn_normalization.h"
#include "plait/ops/random.h"

namespace plait::nn {
namespace {

/// Glorot's uniform distribution. The last two axes are the inputs and the outputs.
Variable new_kernel(std::string_view op, const Keys& keys, const Ints& sizes) {
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 1; })) {
    fail("{}: the kernel's sizes must be positive, not {}.", op, sizes);
  }
  const auto count = static_cast<double>(product(sizes));
  const double fans = count / sizes.back() + count / sizes[sizes.size() - 2];
  const double limit = std::sqrt(6 / fans);
  return Variable(random::uniform(keys.next(), to_shape(sizes), -limit, limit), true, "kernel");
}

Tensor activated(const Activation& activation, const Tensor& x) {
  return activation ? activation(x) : x;
}

void check_channels(std::string_view op, const Tensor& x, int64_t channels) {
  if (x.rank() == 0 || !decide(x.shape().back() == channels)) {
    fail("{}: the last axis of {} is not {}.", op, x.shape(), channels);
  }
}

}  // namespace

Keys::Keys(uint32_t seed) : state_(astype(uint64_t{seed} << 32U, DType::UInt64), false, "key") {}

Tensor Keys::next() const {
  Tensor key = state_;
  state_.assign_add(1);
  return key;
}

Variables Layer::trainable_variables() const {
  Variables chosen;
  std::ranges::copy_if(variables_, std::back_inserter(chosen), &Variable::trainable);
  return chosen;
}

Layer dense(const Keys& keys, int64_t inputs, int64_t outputs, Activation activation) {
  const Variable kernel = new_kernel("dense", keys, {inputs, outputs});
  const Variable bias(zeros({outputs}), true, "bias");
  return {[=, last = std::move(activation)](const Tensor& x, Mode /*mode*/) {
            check_channels("dense", x, inputs);
            return activated(last, matmul(x, kernel) + bias);
          },
          {kernel, bias}};
}

Layer convolution(const Keys& keys, const Ints& window, int64_t channels, int64_t filters,
                  Activation activation, const WindowOptions& options) {
  if (options.channels_first) fail<NotImplementedError>("convolution: channels must be last.");
  Ints sizes = window;
  sizes.push_back(channels);
  sizes.push_back(filters);
  const Variable kernel = new_kernel("convolution", keys, sizes);
  const Variable bias(zeros({filters}), true, "bias");
  return {[=, last = std::move(activation)](const Tensor& x, Mode /*mode*/) {
            check_channels("convolution", x, channels);
            return activated(last, conv(x, kernel, options) + bias);
          },
          {kernel, bias}};
}

Layer embedding(const Keys& keys, int64_t ids, int64_t width) {
  const Variable table(random::uniform(keys.next(), {ids, width}, -0.05, 0.05), true, "embeddings");
  return {[=](const Tensor& x, Mode /*mode*/) { return take(table, x, 0); }, {table}};
}

Layer batch_norm(int64_t channels, double momentum, double epsilon) {
  check_fraction("batch_norm", "the momentum", momentum);
  check_not_negative("batch_norm", "epsilon", epsilon);
  const Variable scale(ones({channels}), true, "scale");
  const Variable offset(zeros({channels}), true, "offset");
  const Variable mean(zeros({channels}), false, "moving_mean");
  const Variable variance(ones({channels}), false, "moving_variance");
  const auto forward = [=](const Tensor& x, Mode mode) {
    check_channels("batch_norm", x, channels);
    Moments used{mean, variance};
    if (mode == Mode::Training) {
      used = moments(x, Ints::range(0, x.rank() - 1));
      // An empty batch has no moments to learn.
      const Tensor has_rows = from_size(product(x.shape())) > 0;
      const auto learn = [&](const Variable& moving, const Tensor& seen) {
        moving.assign(where(has_rows, moving * momentum + seen * (1 - momentum), moving));
      };
      learn(mean, used.mean);
      learn(variance, used.variance);
    }
    return batch_normalization(x, used.mean, used.variance, -1, offset, scale, epsilon);
  };
  return {forward, {scale, offset, mean, variance}};
}

Layer layer_norm(int64_t channels, double epsilon) {
  check_not_negative("layer_norm", "epsilon", epsilon);
  const Variable scale(ones({channels}), true, "scale");
  const Variable offset(zeros({channels}), true, "offset");
  return {[=](const Tensor& x, Mode /*mode*/) {
            check_channels("layer_norm", x, channels);
            return layer_normalization(x, scale, offset, -1, epsilon);
          },
          {scale, offset}};
}

Layer dropout(const Keys& keys, double rate) {
  check_fraction("dropout", "the rate", rate);
  const Keys own(
      random::randint(keys.next(), {}, 0, int64_t{1} << 32, DType::Int64).item<uint32_t>());
  return {[=](const Tensor& x, Mode mode) {
            return mode == Mode::Training ? random::dropout(own.next(), x, rate) : x;
          },
          {own.state()}};
}

Layer stateless(Activation function) {
  return {[apply = std::move(function)](const Tensor& x, Mode /*mode*/) { return apply(x); }, {}};
}

Layer sequential(std::vector<Layer> layers) {
  Variables all;
  for (const Layer& layer : layers) {
    std::ranges::copy_if(layer.variables(), std::back_inserter(all), [&](const Variable& variable) {
      return std::ranges::count(all, variable.state(), &Variable::state) == 0;
    });
  }
  return {[steps = std::move(layers)](Tensor x, Mode mode) {
            for (const Layer& layer : steps) x = layer(x, mode);
            return x;
          },
          std::move(all)};
}

}  // namespace plait::nn
