// How much of the machine this process may use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace plait {

/// Whole CPUs that the process's cgroups allow, at least 1; nothing if unlimited or unreadable.
/// `root` is where /proc and /sys are found.
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root = "/");

/// The number of workers: `requested` (the text of PLAIT_NUM_THREADS, or null) if given, else the
/// lesser of the other two. Throws `ValueError` if `requested` is not a sensible count.
int choose_thread_count(const char* requested, int affinity, std::optional<int> quota);

/// CPUs in the affinity mask.
int affinity_count();

/// Physical memory and swap, or the cgroup's limit if that is less.
int64_t memory_limit();

/// One core's share of the level 2 cache, if Linux lists its size. `root` is where /sys is found.
std::optional<int64_t> listed_cache_bytes(const std::filesystem::path& root = "/");

/// The size of one core's level 2 cache, within the range that the tiles are sized for.
int64_t cache_bytes();

}  // namespace plait
