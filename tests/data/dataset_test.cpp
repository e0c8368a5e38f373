#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

namespace plait::data {
namespace {

using Numbers = std::vector<int64_t>;

Numbers drained(const Iterator& iterator) {
  Numbers all;
  while (iterator.has_next().item<bool>()) {
    for (const int64_t x : iterator.next()[0].to_vector<int64_t>()) all.push_back(x);
  }
  return all;
}

Dataset noisy(int64_t calls, int64_t ahead) {
  const auto add_noise = [](const Tensor& key, const Tensors& x) {
    return Tensors{x[0] * 100 + random::randint(key, {}, 0, 100, DType::Int64)};
  };
  const Dataset round = Dataset::range(0, 300).shuffle(32, 1).prefetch(ahead);
  return round.map(2, add_noise, calls).take(200).repeat(3).batch(7).prefetch(ahead);
}

TEST(Dataset, WorkersChangeNothing) {
  const Numbers serial = drained(noisy(1, 0).iterate());
  ASSERT_EQ(serial.size(), 600);
  EXPECT_EQ(drained(noisy(3, kAutotune).iterate()), serial);
  EXPECT_EQ(drained(noisy(kAutotune, 1).iterate()), serial);
}

TEST(Dataset, AForkedChildGoesOn) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer's own locks do not survive a fork among threads.";
#endif
  const Numbers serial = drained(noisy(1, 0).iterate());
  const Iterator iterator = noisy(3, 2).iterate();
  iterator.next();
  const pid_t child = fork();
  const bool is_right = drained(iterator) == Numbers(serial.begin() + 7, serial.end());
  if (child == 0) _exit(is_right ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_TRUE(is_right);
  EXPECT_EQ(status, 0);
}

TEST(Dataset, AnIteratorOutlivesItsWorkersCalls) {
  for (int i = 0; i < 50; ++i) {
    const auto count = std::make_unique<int>(0);
    const auto start = [&]() -> Dataset::Generator { return [&] { return Tensors{++*count}; }; };
    const Dataset counting = Dataset::from_generator(start, {{{}, DType::Int32}}).prefetch();
    EXPECT_EQ(counting.iterate().next()[0].item<int>(), 1);
  }
}

TEST(Dataset, PaddingFillsEachCorner) {
  const Tensors blocks = {ones({1, 2}, DType::Int64), ones({2, 1}, DType::Int64) * 2};
  const auto start = [&]() -> Dataset::Generator {
    return [&, i = size_t{0}]() mutable {
      return i < blocks.size() ? std::optional(Tensors{blocks[i++]}) : std::nullopt;
    };
  };
  const Dataset padded =
      Dataset::from_generator(start, {{{std::nullopt, std::nullopt}, DType::Int64}})
          .padded_batch(9);
  EXPECT_EQ(drained(padded.iterate()), (Numbers{1, 1, 0, 0, 2, 0, 2, 0}));
}

TEST(Dataset, ATracedLoopTakesBatchesOfAnySize) {
  const auto body = [](const Tensors& arguments) {
    const auto add = [](const Tensors& total, const Tensors& x) {
      return Tensors{total[0] * 10 + sum(x[0])};
    };
    return Dataset::from_tensor_slices({arguments[0]}).batch(arguments[1]).reduce({0}, add);
  };
  const Function digits(body);
  EXPECT_EQ(digits({ones({7}, DType::Int32), 3})[0].item<int>(), 331);
  EXPECT_EQ(digits({ones({9}, DType::Int32), 5})[0].item<int>(), 54);
  EXPECT_EQ(body({ones({9}, DType::Int32), 5})[0].item<int>(), 54);
  EXPECT_EQ(digits.trace_count(), 1);
}

}  // namespace
}  // namespace plait::data
