// An entry is the digest of its key and its image, then the image.
#include "backends/cuda/driver/disk_cache.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace plait::cuda {
namespace {

std::optional<std::filesystem::path> cache_folder() {
  for (const auto& [variable, below] : {std::pair{"PLAIT_CACHE_DIR", "kernels"},
                                        {"XDG_CACHE_HOME", "plait/kernels"},
                                        {"HOME", ".cache/plait/kernels"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return std::filesystem::path(folder) / below;
  }
  return std::nullopt;
}

std::string entry_for(const std::string& key, std::string_view image) {
  return digest_of(key + digest_of(image)).append(image);
}

}  // namespace

std::string digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

bool write_atomically(const std::filesystem::path& path, std::string_view bytes) {
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  // It is made for its owner alone.
  std::string draft = path.string() + ".XXXXXX";
  const int file = mkstemp(draft.data());
  if (file < 0) return false;
  const bool is_whole = write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  if (close(file) == 0 && is_whole && std::rename(draft.c_str(), path.c_str()) == 0) return true;
  std::filesystem::remove(draft, error);
  return false;
}

std::optional<std::string> find_cached(const std::string& key) {
  const auto folder = cache_folder();
  if (!folder) return std::nullopt;
  std::ostringstream read;
  read << std::ifstream(*folder / key, std::ios::binary).rdbuf();
  const std::string entry = std::move(read).str();
  std::string image = entry.substr(std::min(entry.size(), key.size()));
  return entry == entry_for(key, image) ? std::optional(std::move(image)) : std::nullopt;
}

void store_cached(const std::string& key, std::string_view image) {
  if (const auto folder = cache_folder()) write_atomically(*folder / key, entry_for(key, image));
}

}  // namespace plait::cuda
