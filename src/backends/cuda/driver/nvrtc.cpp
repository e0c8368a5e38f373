#include "backends/cuda/driver/nvrtc.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "backends/cuda/driver/api.h"
#include "backends/cuda/driver/shared_library.h"

namespace plait::cuda {
namespace {

namespace fs = std::filesystem;
using NvrtcProgram = struct OpaqueProgram*;

struct NvrtcLibrary {
  int version = 0;
  /// Ascending.
  std::vector<int> capabilities;
  int (*create)(NvrtcProgram*, const char*, const char*, int, const char* const*,
                const char* const*);
  int (*compile)(NvrtcProgram, int, const char* const*);
  int (*destroy)(NvrtcProgram*);

  struct Output {
    int (*size)(NvrtcProgram, size_t*);
    int (*copy)(NvrtcProgram, char*);

    std::string of(NvrtcProgram program) const {
      size_t bytes = 0;
      size(program, &bytes);
      std::string text(bytes, '\0');
      copy(program, text.data());
      return text;
    }
  } log, ptx, cubin;
};

/// The NVRTC of a wheel does not find the library beside it, unless that is loaded already.
void load_builtins(const fs::path& folder) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().filename().string().starts_with("libnvrtc-builtins.so.")) {
      const SharedLibrary builtins(entry.path());
    }
  }
}

SharedLibrary find_nvrtc() {
  if (const char* named = std::getenv("PLAIT_NVRTC"); named != nullptr && *named != '\0') {
    SharedLibrary library(named);
    if (!library) fail<DeviceError>("PLAIT_NVRTC cannot be loaded: {}.", library.error());
    return library;
  }
  if (auto library = find_toolkit_library("libnvrtc", "cuda_nvrtc")) return *library;
  fail<DeviceError>(
      "NVRTC, which compiles plait's kernels, is not installed. Run: pip install \"plait[cuda]\"");
}

NvrtcLibrary load_nvrtc() {
  const SharedLibrary library = find_nvrtc();
  if (!library.folder().empty()) load_builtins(library.folder());
  NvrtcLibrary loaded{};
  library.require(loaded.create, "nvrtcCreateProgram");
  library.require(loaded.compile, "nvrtcCompileProgram");
  library.require(loaded.destroy, "nvrtcDestroyProgram");
  library.require(loaded.log.size, "nvrtcGetProgramLogSize");
  library.require(loaded.log.copy, "nvrtcGetProgramLog");
  library.require(loaded.ptx.size, "nvrtcGetPTXSize");
  library.require(loaded.ptx.copy, "nvrtcGetPTX");
  library.require(loaded.cubin.size, "nvrtcGetCUBINSize");
  library.require(loaded.cubin.copy, "nvrtcGetCUBIN");

  int (*get_version)(int*, int*) = nullptr;
  library.require(get_version, "nvrtcVersion");
  int major = 0;
  int minor = 0;
  get_version(&major, &minor);
  loaded.version = major * 1000 + minor * 10;
  if (const int newest = api::driver().version / 1000; major < 12 || major > newest) {
    fail<DeviceError>("NVRTC is {}.{}, and this driver needs one from 12 to {}.", major, minor,
                      newest);
  }

  int (*count_capabilities)(int*) = nullptr;
  int (*list_capabilities)(int*) = nullptr;
  library.require(count_capabilities, "nvrtcGetNumSupportedArchs");
  library.require(list_capabilities, "nvrtcGetSupportedArchs");
  int count = 0;
  count_capabilities(&count);
  loaded.capabilities.resize(count);
  list_capabilities(loaded.capabilities.data());
  return loaded;
}

const NvrtcLibrary& nvrtc_library() {
  static const auto* const loaded = new NvrtcLibrary(load_nvrtc());
  return *loaded;
}

}  // namespace

Nvrtc::Nvrtc(int capability) {
  // Arguments that are indexed in place need Volta.
  constexpr int kOldest = 70;
  const std::vector<int>& known = nvrtc_library().capabilities;
  const auto after = std::ranges::upper_bound(known, capability);
  if (capability < kOldest || after == known.begin()) {
    const int oldest = std::max(kOldest, known.front());
    fail<DeviceError>(
        "the GPU has compute capability {}.{}, and with this NVRTC plait needs {}.{}.",
        capability / 10, capability % 10, oldest / 10, oldest % 10);
  }
  const int target = *std::prev(after);
  gives_ptx_ = target != capability || api::driver().is_simulated();
  // Without contraction, a product and a sum round the same whether or not they share a kernel.
  options_ = {fmt::format("--gpu-architecture={}_{}", gives_ptx_ ? "compute" : "sm", target),
              "--std=c++20", "--fmad=false", "--device-as-default-execution-space"};
  // NVRTC's own cache would start the system's driver, whichever one plait has loaded.
  if (version() >= 12090) options_.emplace_back("--no-cache");
}

int Nvrtc::version() const { return nvrtc_library().version; }

std::string Nvrtc::compile(const std::string& source, std::span<const Header> headers) const {
  const NvrtcLibrary& library = nvrtc_library();
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto& [name, text] : headers) {
    names.push_back(name);
    texts.push_back(text);
  }
  std::vector<const char*> options(options_.size());
  std::ranges::transform(options_, options.begin(), &std::string::c_str);

  NvrtcProgram program = nullptr;
  if (const int error = library.create(&program, source.c_str(), "kernel.cu",
                                       static_cast<int>(names.size()), texts.data(), names.data());
      error != 0) {
    fail<DeviceError>("NVRTC did not start: error {}.", error);
  }
  const std::unique_ptr<NvrtcProgram, int (*)(NvrtcProgram*)> owner(&program, library.destroy);
  if (library.compile(program, static_cast<int>(options.size()), options.data()) != 0) {
    fail<DeviceError>("NVRTC {} could not compile a kernel:\n{}\n{}", version(),
                      library.log.of(program).c_str(), source);
  }
  return (gives_ptx_ ? library.ptx : library.cubin).of(program);
}

}  // namespace plait::cuda
