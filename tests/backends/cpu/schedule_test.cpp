#include "backends/cpu/schedule.h"

#include "core/arithmetic.h"
#include "support.h"

namespace plait::testing {
namespace {

using cpu::choose_schedule;

constexpr int64_t kCache = 1 << 20;
constexpr cpu::LoopCost kNetwork = {2000, 1500, 1, 100'000};

TEST(Schedule, TinyWorkStaysOnTheCallingThread) {
  EXPECT_EQ(choose_schedule(8, kNetwork, 64, kCache).parts, 1);
  EXPECT_EQ(choose_schedule(0, kNetwork, 64, kCache).parts, 1);
}

TEST(Schedule, TilesFitTheCacheAndWorkersGetNearlyEqualShares) {
  for (const int workers : {1, 2, 7, 64}) {
    const int64_t extent = 1'000'003;
    const auto [rows, parts] = choose_schedule(extent, kNetwork, workers, kCache);
    EXPECT_EQ(parts, workers);
    EXPECT_LT(rows * 2000, kCache / 2);
    for (int part = 0; part < parts; ++part) {
      EXPECT_LE(cpu::rows_of_part(extent, {rows, parts}, part).size(), extent / parts + rows);
    }
  }
}

TEST(Schedule, WorkersCoverEachRowOnceInEqualSharesHoweverFewTheTiles) {
  for (const int workers : {2, 3, 64}) {
    for (int64_t extent = 0; extent < 3000; extent += 37) {
      const cpu::Schedule schedule = choose_schedule(extent, {8000, 9000, 1, 0}, workers, kCache);
      int64_t next = 0;
      for (int part = 0; part < schedule.parts; ++part) {
        const Range rows = rows_of_part(extent, schedule, part);
        EXPECT_EQ(std::exchange(next, rows.end), rows.begin);
        EXPECT_LE(rows.size(), extent / schedule.parts * 9 / 8 + 16) << extent << " " << workers;
      }
      EXPECT_EQ(next, extent);
    }
  }
}

TEST(Schedule, ManyWorkersDoNotAllKeepTotalsForLittleWork) {
  constexpr cpu::LoopCost kLargeTotals = {2000, 15'000, 1, 4e6};
  EXPECT_EQ(choose_schedule(256, kLargeTotals, 64, kCache).parts, 6);
  EXPECT_EQ(choose_schedule(100'000, kLargeTotals, 64, kCache).parts, 64);
}

TEST(Schedule, FewRowsLeaveTheWorkersToShareLargeWeightsByColumn) {
  constexpr cpu::LoopCost kWide = {8000, 100'000, 1, 0, 1'250'000, 20e6};
  for (const int workers : {2, 64}) {
    const auto [rows, parts] = choose_schedule(32, kWide, workers, kCache);
    EXPECT_EQ(rows, 32);
    EXPECT_EQ(parts, 1);
    EXPECT_EQ(choose_schedule(100'000, kWide, workers, kCache).parts, workers);
  }
}

TEST(Schedule, NoWorkerIsLeftWithoutATile) {
  for (int64_t extent = 1; extent < 300; ++extent) {
    const auto [rows, parts] = choose_schedule(extent, {1e5, 1e6, 100, 0}, 64, kCache);
    EXPECT_LE(parts, divide_up(extent, rows));
  }
}

}  // namespace
}  // namespace plait::testing
