// The one source of memory for tensor data, arenas and scratch space. It counts every byte.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "plait/array.h"

namespace plait {

/// A cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;
/// What a GPU's driver aligns its own allocations to.
inline constexpr int64_t kDeviceAlignment = 256;

/// Owns uninitialised memory. Blocks of `kAlignment` bytes or more are aligned to it.
class Block {
 public:
  Block() = default;
  /// On the host. Throws `MemoryError` if the machine cannot hold `bytes` more.
  explicit Block(int64_t bytes);
  /// Takes over a GPU's memory, and gives it to `release` in the end.
  using Release = void (*)(Device device, std::byte* data) noexcept;
  Block(std::byte* data, int64_t bytes, Device device, Release release);
  ~Block();
  Block(Block&& other) noexcept { swap(other); }
  Block& operator=(Block&& other) noexcept {
    swap(other);
    return *this;
  }

  std::byte* data() const { return data_; }
  int64_t bytes() const { return bytes_; }
  Device device() const { return device_; }

 private:
  void count() const;
  void swap(Block& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    std::swap(device_, other.device_);
    std::swap(release_, other.release_);
  }

  std::byte* data_ = nullptr;
  int64_t bytes_ = 0;
  Device device_ = Device::Cpu;
  Release release_ = nullptr;
};

/// Makes arrays on any device, where the public functions make them on the host.
struct detail::ArrayMaker {
  static Array adopt(Block block, const Layout& layout);
};

/// Temporary memory for one call. A thread keeps its last block, unless that is large, so a steady
/// step allocates nothing and finds its pages mapped.
class Workspace {
 public:
  static constexpr int64_t kMostKept = int64_t{64} << 20;

  explicit Workspace(int64_t bytes);
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  std::byte* data() const { return block_.data(); }

  /// Frees the block that this thread keeps.
  static void release();

 private:
  Block block_;
};

}  // namespace plait
