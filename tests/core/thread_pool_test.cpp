#include "core/thread_pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <ctime>
#include <thread>

#include "support.h"

namespace plait::testing {
namespace {

bool runs_each_part_once(int parts) {
  std::vector<int> runs(parts);
  run_parts(parts, [&](int part) { ++runs[part]; });
  return runs == std::vector<int>(parts, 1);
}

TEST(ThreadPool, RunsEachPartOnce) {
  for (const int parts : {1, 2, 3, 64}) EXPECT_TRUE(runs_each_part_once(parts));
}

TEST(ThreadPool, ServesNestedAndConcurrentCallers) {
  const auto work = [] {
    for (int i = 0; i < 200; ++i) run_parts(3, [](int) { EXPECT_TRUE(runs_each_part_once(4)); });
  };
  std::thread other(work);
  work();
  other.join();
}

TEST(ThreadPool, AWorkersExceptionReachesTheCaller) {
  const auto throws_last = [](int part) {
    if (part == 2) throw IndexError("from a worker");
  };
  EXPECT_THROW(run_parts(3, throws_last), IndexError);
  EXPECT_TRUE(runs_each_part_once(3));
}

TEST(ThreadPool, TheCallerRunsThePartsOfWorkersThatAreHeldBack) {
  set_worker_delay(std::chrono::milliseconds(300));
  std::vector<std::thread::id> runners(3);
  // Once each worker has seen a job and is held back, the caller is alone.
  run_parts(3, [](int) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
  run_parts(3, [&](int part) { runners[part] = std::this_thread::get_id(); });
  EXPECT_THAT(runners, ::testing::Each(std::this_thread::get_id()));
  EXPECT_THROW(run_parts(3,
                         [](int part) {
                           if (part == 2) throw IndexError("claimed");
                         }),
               IndexError);
  set_worker_delay({});
}

TEST(ThreadPool, TheBitsDoNotDependOnWhoRunsAPart) {
  Random random(1);
  const Tensor weights = random.uniform({64, 64});
  const Function gram([&](const Tensors& in) {
    const Tensor hidden = tanh(matmul(in[0], weights));
    return Tensors{matmul(transpose(hidden), hidden), sum(hidden)};
  });
  const Tensors x = {random.uniform({3000, 64})};
  const Tensors expected = gram(x);
  for (const int microseconds : {50, 5000}) {
    set_worker_delay(std::chrono::microseconds(microseconds));
    const Tensors actual = gram(x);
    for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(close(actual[i], expected[i], 0));
  }
  set_worker_delay({});
}

TEST(ThreadPool, SleepsWhenIdle) {
  EXPECT_TRUE(runs_each_part_once(3));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 20);
}

TEST(ThreadPool, WorksInAForkedChild) {
  EXPECT_TRUE(runs_each_part_once(3));
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(runs_each_part_once(3) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace plait::testing
