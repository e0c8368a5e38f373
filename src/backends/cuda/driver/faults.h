// Kernels cannot throw. One that finds bad input notes it in the device's memory and goes on with a
// harmless value, and the host throws when it next checks.
#pragma once

#include <functional>
#include <vector>

#include "backends/cuda/device/arguments.h"
#include "backends/cuda/driver/queue.h"
#include "ir/primitive.h"

namespace plait::cuda {

/// A kernel that can fail.
struct FaultSite {
  /// Throws the error for the two numbers that the kernel noted.
  std::function<void(int64_t, int64_t)> raise;
  std::shared_ptr<const ir::Origin> origin;
};

/// Each thread has its own for each GPU, so that it hears only of its own errors. So have calls
/// that run back to back.
class Faults {
 public:
  static Faults& of_this_thread(Queue& queue);

  explicit Faults(Queue& queue);
  ~Faults();
  Faults(const Faults&) = delete;
  Faults& operator=(const Faults&) = delete;

  /// For one launch of the site's kernel.
  Reporter watch(std::shared_ptr<const FaultSite> site);
  /// If any launch is watched, waits for it, and throws the first one's error.
  void check();

  std::byte* record() const { return record_; }
  /// The record, or null if no launch is watched.
  const std::byte* pending() const { return watched_.empty() ? nullptr : record_; }

 private:
  Queue& queue_;
  std::byte* record_;
  std::vector<std::shared_ptr<const FaultSite>> watched_;
};

}  // namespace plait::cuda
