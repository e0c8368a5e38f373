#include "core/machine.h"

#include <unistd.h>

#include <fstream>
#include <map>

#include "support.h"

namespace plait::testing {
namespace {

namespace fs = std::filesystem;

using Files = std::map<std::string, std::string>;

/// What `read` finds below a root that holds only these files.
auto read_among(const Files& files, const auto& read) {
  const fs::path root = fs::temp_directory_path() / ("plait-machine-" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const auto found = read(root);
  fs::remove_all(root);
  return found;
}

int workers_given(const Files& files) {
  return choose_thread_count(nullptr, 8, read_among(files, cgroup_cpu_quota));
}

std::optional<int64_t> cache_given(const char* size, const char* sharers, const char* siblings) {
  const std::string cpu = "sys/devices/system/cpu/cpu0/";
  return read_among({{cpu + "cache/index0/level", "1\n"},
                     {cpu + "cache/index0/size", "32K\n"},
                     {cpu + "cache/index2/level", "2\n"},
                     {cpu + "cache/index2/type", "Unified\n"},
                     {cpu + "cache/index2/size", size},
                     {cpu + "cache/index2/shared_cpu_map", sharers},
                     {cpu + "cache/index3/level", "3\n"},
                     {cpu + "cache/index3/size", "32768K\n"},
                     {cpu + "topology/thread_siblings", siblings}},
                    listed_cache_bytes);
}

TEST(Machine, ACoreHasItsShareOfTheSecondCache) {
  EXPECT_EQ(cache_given("1024K\n", "00000000,00000001\n", "00000000,00000001\n"), 1 << 20);
  EXPECT_EQ(cache_given("1024K\n", "f\n", "1\n"), 256 << 10);
  EXPECT_EQ(cache_given("2048K\n", "00000001,00000001\n", "00000001,00000001\n"), 2 << 20);
}

TEST(Machine, ACacheWithNoListedSizeIsUnknown) {
  EXPECT_EQ(cache_given("", "1\n", "1\n"), std::nullopt);
  EXPECT_EQ(read_among({}, listed_cache_bytes), std::nullopt);
}

TEST(Machine, AQuotaRoundsDownToAtLeastOneWorker) {
  EXPECT_EQ(workers_given({{"sys/fs/cgroup/cpu.max", "250000 100000\n"}}), 2);
  EXPECT_EQ(workers_given({{"sys/fs/cgroup/cpu.max", "50000 100000\n"}}), 1);
  EXPECT_EQ(workers_given({{"sys/fs/cgroup/cpu.max", "6400000 100000\n"}}), 8);
}

TEST(Machine, WithoutAUsableQuotaTheAffinityMaskCounts) {
  for (const char* text : {"max 100000", "", "lots", "100000", "100000 0", "-5 10", "1e9 x"}) {
    EXPECT_EQ(workers_given({{"sys/fs/cgroup/cpu.max", text}}), 8) << text;
  }
}

TEST(Machine, TheTightestAncestorSetsTheQuota) {
  EXPECT_EQ(workers_given({{"proc/self/cgroup", "0::/jobs/mine\n"},
                           {"sys/fs/cgroup/jobs/cpu.max", "300000 100000"},
                           {"sys/fs/cgroup/jobs/mine/cpu.max", "500000 100000"}}),
            3);
}

TEST(Machine, ReadsVersionOneCgroups) {
  EXPECT_EQ(workers_given({{"proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/job\n"},
                           {"sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "400000"},
                           {"sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000"}}),
            4);
}

TEST(Machine, ARequestedCountWinsAndMustBeSensible) {
  EXPECT_EQ(choose_thread_count("16", 2, 1), 16);
  for (const char* text : {"0", "-1", "two", "2.5", "99999999999999999999"}) {
    EXPECT_THAT(message_of<ValueError>([&] { choose_thread_count(text, 2, {}); }),
                HasSubstr("PLAIT_NUM_THREADS"));
  }
}

}  // namespace
}  // namespace plait::testing
