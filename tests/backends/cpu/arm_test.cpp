// On aarch64 all of the tests see a chip without AES, such as a Raspberry Pi 4's. QEMU has none.
#ifdef __aarch64__
#include <dlfcn.h>
#include <sys/auxv.h>

#include "plait/system.h"
#include "support.h"

extern "C" [[gnu::visibility("default")]] unsigned long getauxval(unsigned long type) noexcept {
  const auto real = reinterpret_cast<decltype(&getauxval)>(dlsym(RTLD_NEXT, "getauxval"));
  return type == AT_HWCAP ? real(type) & ~static_cast<unsigned long>(HWCAP_AES) : real(type);
}

TEST(Arm, AChipWithoutAesGetsTheNeonKernels) { EXPECT_EQ(plait::simd_target(), "NEON"); }
#endif
