// Trains a 2-64-128-128-2 network on a different number of rows each step, from one trace.
#include <plait/plait.h>

#include <chrono>
#include <cstdio>
#include <random>

using namespace plait;

int main(int argc, char** argv) {
  const int steps = argc > 1 ? std::stoi(argv[1]) : 100;
  const nn::Keys keys(0);
  const nn::Layer model =
      nn::sequential({nn::dense(keys, 2, 64, relu), nn::dense(keys, 64, 128, relu),
                      nn::dense(keys, 128, 128, relu), nn::dense(keys, 128, 2)});
  const nn::Optimizer optimizer = nn::adam(model.trainable_variables());
  const Function train([&](const Tensors& batch) -> Tensors {
    return {optimizer.minimize([&] { return nn::mean_squared_error(batch[1], model(batch[0])); })};
  });

  const Tensor x = random::uniform(keys.next(), {100'000, 2});
  const Tensor y = 2 * x;
  std::mt19937 engine(0);
  std::uniform_int_distribution<int64_t> batch_size(10'000, 99'999);
  int64_t total_rows = 0;
  const auto start = std::chrono::steady_clock::now();
  for (int step = 1; step <= steps; ++step) {
    const int64_t rows = batch_size(engine);
    const Tensor loss = train({slice(x, 0, 0, rows), slice(y, 0, 0, rows)})[0];
    total_rows += rows;
    if (step % 10 == 1 || step == steps)
      std::printf("step %d: loss %g\n", step, loss.item<double>());
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("%ld trace, %.0f rows a second\n", train.trace_count(), total_rows / elapsed.count());
}
