#include "core/machine.h"

#include <unistd.h>

#include <fstream>
#include <map>

#include "support.h"

namespace plait::testing {
namespace {

namespace fs = std::filesystem;

int workers_given(const std::map<std::string, std::string>& files) {
  const fs::path root = fs::temp_directory_path() / ("plait-cgroup-" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const int workers = choose_thread_count(nullptr, 8, cgroup_cpu_quota(root));
  fs::remove_all(root);
  return workers;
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
