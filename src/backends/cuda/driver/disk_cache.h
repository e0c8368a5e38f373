// Compiled kernels, kept between processes in the user's own folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace plait::cuda {

/// 32 hexadecimal digits.
std::string digest_of(std::string_view bytes);

/// Readers see the whole file or none of it. Gives whether it was written.
bool write_atomically(const std::filesystem::path& path, std::string_view bytes);

/// Empty unless the entry is there and whole. `key` is a digest of all that decides the image.
std::optional<std::string> find_cached(const std::string& key);
/// A folder that cannot be written only means that the next process compiles again.
void store_cached(const std::string& key, std::string_view image);

}  // namespace plait::cuda
