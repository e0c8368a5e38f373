// NVIDIA's run-time compiler, from CUDA C++ to what the driver loads.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace plait::cuda {

/// A file that a source may include.
struct Header {
  const char* name;
  const char* text;
};

/// For one kind of GPU. It is safe from any thread.
class Nvrtc {
 public:
  /// `capability` is such as 90. Throws `DeviceError` if no NVRTC that suits it is installed.
  explicit Nvrtc(int capability);

  /// Such as 12090.
  int version() const;
  /// With the source and the version, they decide the result.
  const std::vector<std::string>& options() const { return options_; }

  /// A cubin, or PTX for a GPU that is newer than NVRTC and for the simulator.
  std::string compile(const std::string& source, std::span<const Header> headers) const;

 private:
  bool gives_ptx_ = false;
  std::vector<std::string> options_;
};

}  // namespace plait::cuda
