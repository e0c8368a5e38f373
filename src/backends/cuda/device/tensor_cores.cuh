// Products on tensor cores. The source defines `kUsesTf32`.
#pragma once

#include "backends/cuda/device/common.cuh"

namespace plait::cuda {

#if __CUDA_ARCH__ >= 800
constexpr bool kHasTensorCores = kUsesTf32;
#else
constexpr bool kHasTensorCores = false;
#endif

/// Tensor cores would drop the low bits, which biases every sum.
inline float round_to_tf32(float value) {
  uint32_t bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return std::bit_cast<float>(bits);
}

/// PTX's m16n8k8. With g = lane / 4 and t = lane % 4, a lane has of the left side (g, t),
/// (g + 8, t), (g, t + 4) and (g + 8, t + 4), of the right side (t, g) and (t + 4, g), and of the
/// sums columns 2t and 2t + 1 of rows g and g + 8.
inline void add_tf32_product(const float (&a)[4], const float (&b)[2], float* upper, float* lower) {
  const auto bits = [](float value) { return std::bit_cast<uint32_t>(value); };
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
      : "r"(bits(a[0])), "r"(bits(a[1])), "r"(bits(a[2])), "r"(bits(a[3])), "r"(bits(b[0])),
        "r"(bits(b[1])));
}

/// PTX's m16n8k16. It is the same, but that each word has two neighbours along the depth.
template <class Half>
void add_half_product(const uint32_t (&a)[4], const uint32_t (&b)[2], float* upper, float* lower) {
#define PLAIT_ADD_PRODUCT(type)                                                  \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type            \
               ".f32 "                                                           \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])  \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (std::is_same_v<Half, BFloat16>) {
    PLAIT_ADD_PRODUCT("bf16");
  } else {
    PLAIT_ADD_PRODUCT("f16");
  }
#undef PLAIT_ADD_PRODUCT
}

}  // namespace plait::cuda
