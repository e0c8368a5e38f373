// Prints the seconds that an exported model takes to load, to answer first, and then for each row.
#include <plait/plait.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

namespace {

template <class Action>
double seconds_of(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return std::fputs("usage: one_row model.plait seconds\n", stderr), 2;
  std::optional<plait::LoadedFunction> model;
  const double loading = seconds_of([&] { model = plait::load(argv[1]); });
  const std::vector<float> row(model->arguments()[0].spec.shape[1].value(), 0.5);
  const auto call = [&] {
    return (*model)({plait::Tensor::from(row, {1, std::ssize(row)})})[0].to_vector<float>();
  };
  const double first = seconds_of(call);

  constexpr int kCalls = 100;
  std::vector<double> samples;
  for (double left = std::stod(argv[2]); left > 0; left -= samples.back()) {
    samples.push_back(seconds_of([&] {
      for (int i = 0; i < kCalls; ++i) call();
    }));
  }
  std::sort(samples.begin(), samples.end());
  std::printf("%g %g %g\n", loading, first, samples.at(samples.size() / 2) / kCalls);
}
