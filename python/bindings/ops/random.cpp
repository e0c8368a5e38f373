// Binds the random numbers.
#include "plait/ops/random.h"

#include "bindings.h"
#include "trace/trace.h"

namespace plait::python {
namespace {

/// How many of the draws that this thread has traced are the same on every call.
thread_local int64_t fixed_draws = 0;

template <auto draw>
struct Counted;

template <class... Ts, Tensor (*draw)(const Tensor&, Ts...)>
struct Counted<draw> {
  static Tensor call(const Tensor& key, Ts... arguments) {
    if (key.is_concrete() && context().trace != nullptr) ++fixed_draws;
    return draw(key, arguments...);
  }
};

}  // namespace

void bind_random(nb::module_ module) {
  const auto key = "key"_a;
  const auto shape = "shape"_a;
  const auto mean = "mean"_a = 0.0;
  const auto stddev = "stddev"_a = 1.0;
  const auto floats = "dtype"_a = "float32";
  const auto integers = "dtype"_a = "int32";
  def(module, "uniform", Counted<random::uniform>::call, key, shape, "low"_a = 0.0, "high"_a = 1.0,
      floats);
  def(module, "normal", Counted<random::normal>::call, key, shape, mean, stddev, floats);
  def(module, "truncated_normal", Counted<random::truncated_normal>::call, key, shape, mean, stddev,
      floats);
  def(module, "randint", Counted<random::randint>::call, key, shape, "low"_a, "high"_a, integers);
  def(module, "gamma", Counted<random::gamma>::call, key, shape, "alpha"_a, floats);
  def(module, "beta", Counted<random::beta>::call, key, shape, "a"_a, "b"_a, floats);
  def(module, "binomial", Counted<random::binomial>::call, key, shape, "count"_a, "probability"_a,
      floats);
  def(module, "categorical", Counted<random::categorical>::call, key, "logits"_a, "samples"_a,
      integers);
  def(module, "dropout", Counted<random::dropout>::call, key, "x"_a, "rate"_a,
      "noise_shape"_a = nb::none());
  def(module, "shuffle", Counted<random::shuffle>::call, key, "x"_a, "axis"_a = 0);
  module.def("_fixed_draws", [] { return fixed_draws; });
}

}  // namespace plait::python
