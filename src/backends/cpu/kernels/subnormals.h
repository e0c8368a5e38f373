// Has this thread take subnormal numbers for zero, for a while.
#pragma once

#if defined(__x86_64__)
#include <pmmintrin.h>
#endif

namespace plait::cpu {

/// Arm's processors are not slowed by them, so there it does nothing.
class SubnormalsFlushed {
 public:
#if defined(__x86_64__)
  explicit SubnormalsFlushed(bool is_on) : is_on_(is_on), before_(is_on ? _mm_getcsr() : 0) {
    if (is_on_) _mm_setcsr(before_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  }
  ~SubnormalsFlushed() {
    if (is_on_) _mm_setcsr(before_);
  }
#else
  explicit SubnormalsFlushed(bool /*is_on*/) {}
  ~SubnormalsFlushed() = default;
#endif
  SubnormalsFlushed(const SubnormalsFlushed&) = delete;
  SubnormalsFlushed& operator=(const SubnormalsFlushed&) = delete;

#if defined(__x86_64__)
 private:
  bool is_on_;
  unsigned before_;
#endif
};

}  // namespace plait::cpu
