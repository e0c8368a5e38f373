// Binds the random numbers.
#include "plait/ops/random.h"

#include "bindings.h"

namespace plait::python {

void bind_random(nb::module_ module) {
  const auto key = "key"_a;
  const auto shape = "shape"_a;
  const auto mean = "mean"_a = 0.0;
  const auto stddev = "stddev"_a = 1.0;
  const auto floats = "dtype"_a = "float32";
  const auto integers = "dtype"_a = "int32";
  def(module, "uniform", random::uniform, key, shape, "low"_a = 0.0, "high"_a = 1.0, floats);
  def(module, "normal", random::normal, key, shape, mean, stddev, floats);
  def(module, "truncated_normal", random::truncated_normal, key, shape, mean, stddev, floats);
  def(module, "randint", random::randint, key, shape, "low"_a, "high"_a, integers);
  def(module, "categorical", random::categorical, key, "logits"_a, "samples"_a, integers);
  def(module, "dropout", random::dropout, key, "x"_a, "rate"_a, "noise_shape"_a = nb::none());
  def(module, "shuffle", random::shuffle, key, "x"_a, "axis"_a = 0);
}

}  // namespace plait::python
