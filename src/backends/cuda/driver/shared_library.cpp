#include "backends/cuda/driver/shared_library.h"

#include <vector>

#include "backends/cuda/driver/api.h"
#include "core/host.h"

namespace plait::cuda {

std::optional<SharedLibrary> find_toolkit_library(const std::string& stem,
                                                  const std::string& wheel) {
  // A driver serves its own major version and earlier ones.
  std::vector<std::string> names = {stem + ".so.12"};
  if (api::driver().version >= 13000) names.insert(names.begin(), stem + ".so.13");
  for (const std::string& name : names) {
    if (SharedLibrary loaded(name, RTLD_NOLOAD); loaded) return loaded;
  }
  std::vector<std::filesystem::path> folders;
  for (const std::filesystem::path packages : host().package_folders) {
    folders.insert(folders.end(),
                   {packages / "nvidia/cu13/lib", packages / "nvidia" / wheel / "lib"});
  }
  folders.insert(folders.end(), {"", "/usr/local/cuda/lib64"});
  for (const std::filesystem::path& folder : folders) {
    for (const std::string& name : names) {
      if (SharedLibrary library(folder / name); library) return library;
    }
  }
  return std::nullopt;
}

}  // namespace plait::cuda
