// What threads may share. `make sanitize-threads` runs these under ThreadSanitizer.
#include <atomic>
#include <thread>

#include "support.h"

namespace plait::testing {
namespace {

constexpr int kCallers = 4;

template <class Body>
void on_threads(const Body& body) {
  std::vector<std::jthread> threads;
  threads.reserve(kCallers);
  for (int i = 0; i < kCallers; ++i) threads.emplace_back(body, i);
}

TEST(Threads, ShareAFunctionWhileItTracesAndEvicts) {
  for (const bool jit_compile : {true, false}) {
    // Reading the length makes each one a trace of its own.
    const Function function(
        [](const Tensors& in) { return Tensors{sum(in[0]) + specialize(in[0].shape()[0])}; },
        {.jit_compile = jit_compile});
    on_threads([&](int caller) {
      Random random(caller);
      for (int turn = 0; turn < 150; ++turn) {
        const int rows = random.between(1, 200);
        EXPECT_EQ(function({ones({rows})})[0].item<int>(), 2 * rows);
        EXPECT_FALSE(function.graph_text().empty());
      }
    });
    EXPECT_GT(function.trace_count(), 100);
  }
}

TEST(Threads, ShareOneTraceAtManySizes) {
  const Variable weights(Random(0).uniform({32, 32}));
  const auto body = [&](const Tensors& in) { return Tensors{mean(tanh(matmul(in[0], weights)))}; };
  const Function function(body);
  on_threads([&](int caller) {
    Random random(caller);
    for (int turn = 0; turn < 12; ++turn) {
      const Tensor x = random.uniform({random.pick<int>({1, 5, 90, 700, 2000, 3001}), 32});
      EXPECT_TRUE(close(function({x})[0], body({x})[0]));
    }
  });
  // Threads that make the first call at once may each trace.
  EXPECT_LE(function.trace_count(), kCallers);
}

TEST(Threads, TakeTurnsAtAFunctionThatAssigns) {
  const Variable counts(zeros({64, 64}));
  const Function count([&](const Tensors& in) {
    // Each caller has a trace of its own.
    counts.assign_add(specialize(in[0].shape()[0]));
    return Tensors{max(counts) - min(counts)};
  });
  on_threads([&](int caller) {
    for (int turn = 0; turn < 200; ++turn) EXPECT_EQ(count({ones({caller + 1})})[0].item<int>(), 0);
  });
  EXPECT_EQ(min(counts).item<int>(), 200 * (1 + 2 + 3 + 4));
}

TEST(Threads, SeeTheVariablesOfBeforeOrAfterAStep) {
  const Variable first(zeros({64, 64}));
  const Variable second(zeros({64, 64}));
  const Function step([&](const Tensors&) {
    first.assign_add(1);
    second.assign_add(1);
    return Tensors{};
  });
  const Function spread([&](const Tensors&) { return Tensors{max(first) - min(second)}; });
  constexpr int kSteps = 500;
  on_threads([&](int caller) {
    for (int turn = 0; turn < kSteps; ++turn) {
      if (caller == 0) {
        step({});
      } else if (caller == 1) {
        const Tensor value = first;
        EXPECT_EQ(max(value).item<int>(), min(value).item<int>());
      } else {
        EXPECT_EQ(spread({})[0].item<int>(), 0);
      }
    }
  });
  EXPECT_EQ(min(second).item<int>(), kSteps);
}

data::Dataset doubled_numbers() {
  const auto twice = [](const Tensors& x) { return Tensors{x[0] * 2}; };
  return data::Dataset::range(0, 200).shuffle(16, 1).map(twice, 3).cache().prefetch(2);
}

int64_t total_left(const data::Iterator& iterator) {
  int64_t total = 0;
  try {
    while (true) total += iterator.next()[0].item<int64_t>();
  } catch (const data::EndOfData&) {
    return total;
  }
}

TEST(Threads, ShareAnIteratorAndGetEachElementOnce) {
  const data::Iterator iterator = doubled_numbers().iterate();
  std::atomic<int64_t> total = 0;
  on_threads([&](int) { total += total_left(iterator); });
  EXPECT_EQ(total, 199 * 200);
}

TEST(Threads, ShareADatasetWhileItsCacheFills) {
  const data::Dataset dataset = doubled_numbers();
  on_threads([&](int) {
    for (int pass = 0; pass < 3; ++pass) {
      dataset.iterate().next();
      EXPECT_EQ(total_left(dataset.iterate()), 199 * 200);
    }
  });
}

TEST(Threads, ShareAFunctionThatLoopsOverADataset) {
  const Function total([](const Tensors& in) {
    const auto add = [](const Tensors& state, const Tensors& x) {
      return Tensors{state[0] + sum(x[0])};
    };
    return data::Dataset::from_tensor_slices({in[0]}).batch(7).prefetch(2).reduce({0}, add);
  });
  on_threads([&](int caller) {
    for (int rows = 20 + caller; rows < 60; rows += kCallers) {
      EXPECT_EQ(total({ones({rows}, DType::Int32)})[0].item<int>(), rows);
    }
  });
}

}  // namespace
}  // namespace plait::testing
