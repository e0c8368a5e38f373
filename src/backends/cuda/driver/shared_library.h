// One of NVIDIA's libraries, loaded at run time and never unloaded.
#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <optional>
#include <string>

#include "core/fail.h"

namespace plait::cuda {

class SharedLibrary {
 public:
  explicit SharedLibrary(std::string path, int flags = 0)
      : path_(std::move(path)), handle_(dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL | flags)) {
    if (const char* error = handle_ == nullptr ? dlerror() : nullptr) error_ = error;
  }

  explicit operator bool() const { return handle_ != nullptr; }
  /// Empty if the system found it by its name.
  std::filesystem::path folder() const { return std::filesystem::path(path_).parent_path(); }
  const std::string& error() const { return error_; }

  template <class F>
  bool find(F*& function, const char* symbol) const {
    function = reinterpret_cast<F*>(dlsym(handle_, symbol));
    return function != nullptr;
  }

  template <class F>
  void require(F*& function, const char* symbol) const {
    if (!find(function, symbol)) fail<DeviceError>("{} has no function {}.", path_, symbol);
  }

 private:
  std::string path_;
  void* handle_;
  std::string error_;
};

/// A copy of a library such as "libnvrtc" that suits the driver: one that is loaded already, else
/// that of NVIDIA's `wheel`, else the system's.
std::optional<SharedLibrary> find_toolkit_library(const std::string& stem,
                                                  const std::string& wheel);

}  // namespace plait::cuda
