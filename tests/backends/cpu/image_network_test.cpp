// Random networks on images, with frozen weights. Eager ops are the oracle for joined padding,
// epilogues, Winograd's method and bands.
#include "backends/cpu/each_target.h"

namespace plait::testing {
namespace {

using Layer = std::function<Tensor(const Tensor&)>;

class ImageNetwork {
 public:
  explicit ImageNetwork(unsigned seed) : random_(seed), axes_(random_.pick<int>({1, 2, 2, 2, 3})) {
    channels_ = first_channels_ = random_.pick<int>({1, 3, 16, 20});
    for (int blocks = random_.between(1, 3); blocks > 0; --blocks) add_block();
  }

  Tensor operator()(Tensor x) const {
    for (const Layer& layer : layers_) x = layer(x);
    return x;
  }

  Tensor make_image() {
    Ints sizes = {random_.between(1, 3), random_.between(14, 22)};
    for (int axis = 1; axis < axes_; ++axis) sizes.push_back(random_.between(2, 36 / axes_ / axis));
    sizes.push_back(first_channels_);
    return with_random_strides(random_.uniform(sizes), random_);
  }

 private:
  Variable weights(const Ints& sizes, double low, double high) {
    return Variable(random_.uniform(sizes, DType::Float32, low, high));
  }

  Ints sizes_of(const std::vector<int>& choices) {
    if (random_.between(0, 2) > 0) return Ints::filled(axes_, random_.pick(choices));
    Ints sizes;
    for (int axis = 0; axis < axes_; ++axis) sizes.push_back(random_.pick(choices));
    return sizes;
  }

  /// An image never shrinks to nothing, since a window that does not pad itself gets a margin.
  WindowOptions add_padding(const Ints& sizes) {
    WindowOptions options{sizes_of({1, 1, 1, 2, 3}), Padding::Same, sizes_of({1, 1, 1, 1, 1, 2})};
    if (random_.between(0, 2) > 0) return options;
    std::vector<std::pair<Dim, Dim>> widths(axes_ + 2);
    for (int axis = 0; axis < axes_; ++axis) {
      const auto least = static_cast<int>((sizes[axis] - 1) * options.dilations[axis]);
      const int before = random_.between(0, least + 1);
      widths[axis + 1] = {before, std::max(least - before, 0) + random_.between(0, 1)};
    }
    const double value = random_.pick<double>({0, 0, 0, 0.5});
    layers_.emplace_back([=](const Tensor& x) { return pad(x, widths, PadMode::Constant, value); });
    options.padding = Padding::Valid;
    return options;
  }

  Layer convolution(Ints sizes, int64_t filters, const WindowOptions& options) {
    const double limit = std::sqrt(3.0 / static_cast<double>(product(sizes) * channels_));
    sizes.push_back(std::exchange(channels_, filters));
    sizes.push_back(filters);
    return [=, kernel = weights(sizes, -limit, limit)](const Tensor& x) {
      return conv(x, kernel, options);
    };
  }

  Layer depthwise(Ints sizes, const WindowOptions& options) {
    const double limit = std::sqrt(3.0 / static_cast<double>(product(sizes)));
    sizes.push_back(channels_);
    sizes.push_back(1);
    return [=, kernel = weights(sizes, -limit, limit)](const Tensor& x) {
      return depthwise_conv(x, kernel, options);
    };
  }

  Layer normalization() {
    const Ints row = {channels_};
    return [bias = weights(row, -1, 1), mean = weights(row, -1, 1), variance = weights(row, 0.5, 2),
            offset = weights(row, -1, 1), gain = weights(row, -2, 2)](const Tensor& x) {
      return batch_normalization(x + bias, mean, variance, -1, offset.value(), gain.value(), 1e-3);
    };
  }

  Layer activation() {
    const Variable slope = weights({channels_}, 0, 1);
    return random_.pick<Layer>({
        [](const Tensor& x) { return x; },
        [](const Tensor& x) { return relu(x); },
        [](const Tensor& x) { return relu6(x * 3); },
        [](const Tensor& x) { return relu6(x); },
        [](const Tensor& x) { return silu(x); },
        [](const Tensor& x) { return gelu(x, true); },
        [=](const Tensor& x) { return leaky_relu(x, slope); },
    });
  }

  /// Of a shape that it keeps.
  Layer branch() {
    const int64_t channels = channels_;
    const WindowOptions same{.padding = Padding::Same};
    std::vector<Layer> layers = {convolution(sizes_of({1, 3}), random_.pick<int>({17, 64}), same),
                                 normalization(), activation()};
    if (random_.between(0, 1) == 0) layers.push_back(depthwise(sizes_of({3}), same));
    layers.push_back(convolution(sizes_of({1, 3}), channels, same));
    layers.push_back(normalization());
    return [=](Tensor x) {
      for (const Layer& layer : layers) x = layer(x);
      return x;
    };
  }

  void add_block() {
    const int kind = random_.between(0, 5);
    const Ints sizes =
        sizes_of(axes_ == 3 ? std::vector{1, 2, 3} : std::vector{1, 2, 3, 3, 3, 5, 7});
    if (kind == 0) {
      layers_.emplace_back([inner = branch()](const Tensor& x) { return x + inner(x); });
    } else if (kind == 1) {
      layers_.emplace_back(
          [inner = branch(), spatial = Ints::range(1, axes_ + 1)](const Tensor& x) {
            return sigmoid(inner(x)) * mean(x, spatial, keep_dims) * x;
          });
    } else if (kind == 2) {
      const WindowOptions options = add_padding(sizes);
      layers_.emplace_back([=](const Tensor& x) {
        // A window of nothing but padding gives minus infinity.
        return maximum(max_pool(x, sizes, options), -9);
      });
    } else {
      const WindowOptions options = add_padding(sizes);
      layers_.push_back(kind == 3
                            ? depthwise(sizes, options)
                            : convolution(sizes, random_.pick<int>({5, 16, 24, 70}), options));
      if (random_.between(0, 3) > 0) layers_.push_back(normalization());
    }
    layers_.push_back(activation());
  }

  Random random_;
  int axes_;
  int64_t first_channels_ = 0;
  int64_t channels_ = 0;
  std::vector<Layer> layers_;
};

class ImageNetworks : public EachTarget {};
INSTANTIATE_TEST_SUITE_P(Targets, ImageNetworks, all_targets());

TEST_P(ImageNetworks, GiveTheEagerAnswer) {
  const char* wanted = std::getenv("PLAIT_TEST_NETWORKS");
  const unsigned count = wanted != nullptr ? std::stoi(wanted) : 40;
  std::string graphs;
  for (unsigned seed = GetParam() * count; seed < (GetParam() + 1) * count; ++seed) {
    ImageNetwork network(seed);
    const Function function([&](const Tensors& in) { return Tensors{network(in[0])}; },
                            {.compile = {.tile_rows = seed % 4}});
    for (int call = 0; call < 2; ++call) {
      const Tensor x = network.make_image();
      const Tensor actual = function({x})[0];
      ASSERT_TRUE(close(actual, network(x), 2e-4)) << "seed " << seed << function.graph_text();
    }
    graphs += function.graph_text();
  }
  for (const char* sign : {"Bands", "WinogradConvolve", "+bias +centre +scale +bias", " then "}) {
    EXPECT_THAT(graphs, HasSubstr(sign));
  }
}

TEST(LargeImages, RunInBandsThatHoldLessThanOneImage) {
  Random random(1);
  const Variable widen(random.uniform({1, 1, 4, 64}));
  const Variable filter(random.uniform({3, 3, 64, 1}));
  const Variable narrow(random.uniform({1, 1, 64, 4}));
  const auto block = [&](const Tensors& in) {
    const Tensor wide =
        depthwise_conv(relu(conv(in[0], widen)), filter, {.padding = Padding::Same});
    return Tensors{conv(relu(wide), narrow)};
  };
  const Function function(block);
  const Tensors x = {random.uniform({1, 800, 64, 4})};
  reset_peak();
  const int64_t before = stats().live_bytes;
  const Tensor actual = function(x)[0];
  EXPECT_LT(stats().peak_bytes - before, 800 * 64 * 64 * 4);
  EXPECT_TRUE(close(actual, block(x)[0], 1e-4));
}

}  // namespace
}  // namespace plait::testing
