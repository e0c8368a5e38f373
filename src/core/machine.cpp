#include "core/machine.h"

#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "core/fail.h"

namespace plait {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxThreads = 4096;

std::optional<int64_t> parse_positive(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value <= 0) return std::nullopt;
  return value;
}

/// Word `index` of a file. Empty if there is none.
std::string read_word(const fs::path& file, int index = 0) {
  std::ifstream in(file);
  std::string word;
  for (int i = 0; i <= index; ++i) {
    if (!(in >> word)) return "";
  }
  return word;
}

std::optional<int64_t> read_number(const fs::path& file, int index = 0) {
  return parse_positive(read_word(file, index));
}

/// The CPUs in a file that holds a mask such as "ff,0000000f", and at least 1.
int count_cpus(const fs::path& file) {
  int count = 0;
  for (const char& digit : read_word(file)) {
    unsigned bits = 0;
    std::from_chars(&digit, &digit + 1, bits, 16);
    count += std::popcount(bits);
  }
  return std::max(count, 1);
}

/// The process's cgroups and their ancestors, all of whose limits apply, in versions 1 and 2.
std::vector<fs::path> cgroup_folders(const fs::path& root, std::string_view controller) {
  const fs::path mount = root / "sys/fs/cgroup";
  std::vector<fs::path> folders = {mount, mount / controller};
  std::ifstream in(root / "proc/self/cgroup");
  for (std::string line; std::getline(in, line);) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = fmt::format(",{},", line.substr(first + 1, second - first - 1));
    const bool unified = controllers == ",,";
    if (!unified && controllers.find(fmt::format(",{},", controller)) == std::string::npos)
      continue;
    fs::path folder = unified ? mount : mount / controller;
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) {
      folders.push_back(folder /= part);
    }
  }
  return folders;
}

int64_t read_memory_limit() {
  struct sysinfo info {};
  if (sysinfo(&info) != 0) return INT64_MAX;
  const auto swap = static_cast<int64_t>(info.totalswap * info.mem_unit);
  auto limit = static_cast<int64_t>(info.totalram * info.mem_unit);
  for (const fs::path& folder : cgroup_folders("/", "memory")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      limit = std::min(limit, read_number(folder / file).value_or(limit));
    }
  }
  return limit + swap;
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const fs::path& root) {
  std::optional<int> least;
  const auto consider = [&](std::optional<int64_t> quota, std::optional<int64_t> period) {
    if (!quota || !period) return;
    const auto cpus = static_cast<int>(std::clamp<int64_t>(*quota / *period, 1, kMaxThreads));
    least = std::min(cpus, least.value_or(cpus));
  };
  for (const fs::path& folder : cgroup_folders(root, "cpu")) {
    consider(read_number(folder / "cpu.max", 0), read_number(folder / "cpu.max", 1));
    consider(read_number(folder / "cpu.cfs_quota_us"), read_number(folder / "cpu.cfs_period_us"));
  }
  return least;
}

std::optional<int64_t> listed_cache_bytes(const fs::path& root) {
  // Always the first CPU's, so that tiles do not depend on which kind of core asks.
  const fs::path cpu = root / "sys/devices/system/cpu/cpu0";
  std::error_code unlisted;
  for (const auto& entry : fs::directory_iterator(cpu / "cache", unlisted)) {
    const fs::path& cache = entry.path();
    if (read_number(cache / "level") != 2 || read_word(cache / "type") == "Instruction") continue;
    const std::string size = read_word(cache / "size");
    const auto kibibytes = parse_positive(size.substr(0, size.find('K')));
    if (!kibibytes) break;
    const int threads = count_cpus(cpu / "topology/thread_siblings");
    return (*kibibytes << 10) / std::max(1, count_cpus(cache / "shared_cpu_map") / threads);
  }
  return std::nullopt;
}

int choose_thread_count(const char* requested, int affinity, std::optional<int> quota) {
  if (requested == nullptr || *requested == '\0')
    return std::min(affinity, quota.value_or(affinity));
  const auto count = parse_positive(requested);
  if (!count || *count > kMaxThreads) {
    fail("PLAIT_NUM_THREADS must be a whole number from 1 to {}, not '{}'.", kMaxThreads,
         requested);
  }
  return static_cast<int>(*count);
}

int affinity_count() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) == 0) return CPU_COUNT(&mask);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

int64_t memory_limit() {
  static const int64_t limit = read_memory_limit();
  return limit;
}

int64_t cache_bytes() {
  static const int64_t bytes = [] {
    int64_t size = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
    // glibc asks an x86 processor itself, which works in a container with no /sys. On Arm it
    // cannot.
    size = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    if (size <= 0) size = listed_cache_bytes().value_or(512 << 10);
    return std::clamp<int64_t>(size, 256 << 10, 2 << 20);
  }();
  return bytes;
}

}  // namespace plait
