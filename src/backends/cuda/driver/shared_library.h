// One of NVIDIA's libraries, loaded at run time and never unloaded.
#pragma once

#include <dlfcn.h>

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

}  // namespace plait::cuda
