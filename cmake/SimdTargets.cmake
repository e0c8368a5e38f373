# The instruction sets that the kernels are built for, beside the portable one.
set(simd_targets HWY_AVX3 HWY_AVX2)
# Every aarch64 chip has NEON, but from version 1.0.4 Highway's HWY_NEON needs AES too.
if(hwy_VERSION VERSION_LESS 1.0.4)
  list(APPEND simd_targets HWY_NEON)
else()
  list(APPEND simd_targets HWY_NEON_WITHOUT_AES)
endif()
if(PLAIT_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  # Sanitizers take minutes over the AVX-512 kernels, and find nothing in code that cannot run.
  include(CheckCXXSourceRuns)
  check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx512f\"); }" RUNS_AVX512)
  if(NOT RUNS_AVX512)
    list(REMOVE_ITEM simd_targets HWY_AVX3)
  endif()
endif()
list(JOIN simd_targets | simd_targets)
# The portable one is HWY_SCALAR with every compiler: in Highway's emulated vectors, x / 0 is 0.
target_compile_definitions(plait PRIVATE HWY_BROKEN_EMU128=1
  "HWY_DISABLED_TARGETS=(~(${simd_targets}|HWY_SCALAR))")
