// Layers for C++ programs. Their formulas and initial values are Keras's, with channels last.
#pragma once

#include <functional>
#include <vector>

#include "plait/ops/nn_windows.h"
#include "plait/variable.h"

namespace plait::nn {

using Variables = std::vector<Variable>;

/// A stream of random keys. Its position is a variable, so each call of a traced function draws
/// afresh. Copies share it.
class Keys {
 public:
  explicit Keys(uint32_t seed);
  Tensor next() const;
  const Variable& state() const { return state_; }

 private:
  Variable state_;
};

enum class Mode : uint8_t { Inference, Training };

/// A function and the variables that it uses. Copies share them.
class Layer {
 public:
  using Forward = std::function<Tensor(const Tensor&, Mode)>;

  Layer(Forward forward, Variables variables)
      : forward_(std::move(forward)), variables_(std::move(variables)) {}

  Tensor operator()(const Tensor& x, Mode mode = Mode::Inference) const {
    return forward_(x, mode);
  }

  const Variables& variables() const { return variables_; }
  Variables trainable_variables() const;

 private:
  Forward forward_;
  Variables variables_;
};

using Activation = std::function<Tensor(const Tensor&)>;

/// Along the last axis. Its variables are the kernel and the bias.
Layer dense(const Keys& keys, int64_t inputs, int64_t outputs, Activation activation = {});

/// `window` has a size for each axis that it slides along. Its variables are the kernel and the
/// bias.
Layer convolution(const Keys& keys, const Ints& window, int64_t channels, int64_t filters,
                  Activation activation = {}, const WindowOptions& options = {});

/// From integer ids to the rows of its one variable.
Layer embedding(const Keys& keys, int64_t ids, int64_t width);

/// Its variables are the scale, the offset, and the moving mean and variance that training updates.
Layer batch_norm(int64_t channels, double momentum = 0.99, double epsilon = 1e-3);

/// Its variables are the scale and the offset.
Layer layer_norm(int64_t channels, double epsilon = 1e-3);

/// Does nothing outside training. Its variable is a stream of keys of its own.
Layer dropout(const Keys& keys, double rate);

/// A layer with no variables, such as a pool.
Layer stateless(Activation function);

/// Each in turn. A variable that they share is listed once.
Layer sequential(std::vector<Layer> layers);

}  // namespace plait::nn
