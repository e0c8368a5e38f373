// Each planted mistake in a kernel is named, and its mended twin passes.

#include <array>
#include <csignal>
#include <cstdlib>

#include "tests/harness.h"

namespace simulator::testing {
namespace {

constexpr const char* kNoError = "^no error$";

// Runs `body` as a kernel, with `t` for the thread's index and `p` for 1024 floats that are
// written.
void expect_of_kernel(const std::string& pattern, const Shape& shape, const std::string& body) {
  SCOPED_TRACE(body);
  expect_error(pattern, [&] {
    launch(kernel("KERNEL k(float* p, int one) { const int t = threadIdx.x; " + body + " }"), shape,
           upload(std::vector<float>(1024, 1)), 1);
  });
}

TEST(Faults, NameTheKernelTheThreadAndTheLine) {
  expect_of_kernel(
      R"(ILLEGAL_ADDRESS: overrun: a 4-byte write .* offset 4096 of an allocation of 4096 bytes\. )"
      R"(In kernel k, block \(2, 0, 0\), thread \(37, 0, 0\), PTX line [0-9]+: st\.global)",
      {3, 64}, "if (blockIdx.x == 2) p[987 + t] = 0;");
}

TEST(Faults, StickToTheDevice) {
  expect_error("LAUNCH_FAILED: trap", [] {
    launch(kernel("KERNEL k() { __trap(); }"), {});
    if (cuCtxSynchronize() != CUDA_ERROR_LAUNCH_FAILED) std::abort();
    allocate(4);
    std::abort();
  });
}

// The first launch of a process runs its blocks and warps in rising order.
TEST(Races, InSharedMemoryNeedABarrier) {
  const std::string fill = "__shared__ float s[64]; s[t] = t; __syncthreads();";
  expect_of_kernel("race: .* read .* shared memory, after a write by thread", {1, 64},
                   fill + "if (t < 32) s[t] += 1; else p[t] = s[63 - t];");
  expect_of_kernel("race: .* write .* shared memory, after a read", {1, 64},
                   fill + "if (t < 32) p[t] = s[63 - t]; else s[t] = 0;");
  // As in double buffering: other words may be stored while these are loaded.
  expect_of_kernel(kNoError, {1, 64},
                   fill + "if (t < 32) p[t] = s[2 * t]; else s[2 * t - 63] = 0;");
  expect_of_kernel(kNoError, {2, 64},
                   fill +
                       "float x = s[63 - t]; __syncthreads(); s[t] = x; __syncthreads();"
                       "p[blockIdx.x * 64 + t] = s[t ^ 1];");
}

TEST(Races, WithinAWarpNeedASyncwarp) {
  const std::string fill = "__shared__ float s[64]; s[t] = 0; __syncthreads(); s[t] = p[t];";
  expect_of_kernel("race", {1, 64}, fill + "p[t] = s[t ^ one];");
  expect_of_kernel(kNoError, {1, 64},
                   fill +
                       "__syncwarp(); float x = s[t ^ one]; __syncwarp();"
                       "s[t] = x; p[t] = s[t * one];");
  expect_of_kernel("race", {1, 64}, fill + "__syncwarp(); p[t] = s[t ^ 32];");
}

TEST(Races, CountEveryReaderOfABroadcast) {
  for (const char* lane : {"0", "31"}) {
    expect_of_kernel("race: .* after a read or an atomic by other threads", {1, 32},
                     std::string("p[32 + t] = p[0]; if (t == ") + lane + ") p[one - 1] = 5;");
  }
}

TEST(Races, InGlobalMemoryAreFoundBetweenThreadsAndBlocks) {
  expect_of_kernel("race: .* global memory, after a write by thread", {1, 32}, "p[t / 2] = t;");
  expect_of_kernel("race: .* after a write by another block", {2, 32}, "p[t] = t;");
  expect_of_kernel("race: .* after a read or an atomic by another block", {2, 32},
                   "p[blockIdx.x * 32 + t] = blockIdx.x == 0 ? p[32 + t] : 0;");
  expect_of_kernel(kNoError, {1, 64}, "p[t] = t; __syncthreads(); p[64 + t] = p[63 - t];");
}

TEST(Races, AreJudgedByTheByte) {
  expect_of_kernel(kNoError, {1, 64}, "((char*)p)[t] += 1;");
  expect_of_kernel("race", {1, 64}, "((char*)p)[t] = 1; p[64 + t] = p[t / 4];");
}

TEST(Races, SpareAtomicsButNotAPlainStoreAmongThem) {
  expect_of_kernel(kNoError, {4, 64}, "int* n = (int*)p; atomicCAS(n, *n, t); atomicAdd(n, 1);");
  expect_of_kernel("race", {1, 64}, "int* n = (int*)p; if (t == 63) *n = 0; atomicAdd(n, 1);");
}

// The clock has 2^20 ticks, and each barrier takes one.
TEST(Races, AreStillFoundAfterTheClockStartsAgain) {
  const std::string spin =
      "__shared__ float s[2]; s[t] = p[t] = t;"
      "for (int i = 0; i < 1100000 * one; ++i) __syncthreads();";
  expect_of_kernel(kNoError, {1, 2}, spin + "p[2 + t] = s[1 - t] + p[1 - t];");
  expect_of_kernel("race", {1, 2}, spin + "p[t] = 3; p[2 + t] = p[one - t];");
}

TEST(UnwrittenReads, AreFoundInEverySpace) {
  expect_error("unwritten read: .* global memory", [] {
    launch(kernel("KERNEL k(float* p) { p[threadIdx.x] += 1; }"), {1, 32}, allocate(128));
  });
  expect_of_kernel("unwritten read: .* local memory", {},
                   "float a[40]; a[one] = 1; a[one + 5] = p[1]; p[0] = a[one * 2];");
  // What the first block wrote does not count for the second.
  expect_of_kernel(R"(unwritten read: .* shared memory.* block \(1, 0, 0\))", {2, 32},
                   "__shared__ float s[32]; if (blockIdx.x == 0) s[t] = t; __syncthreads();"
                   "p[blockIdx.x * 32 + t] = s[31 - t];");
}

TEST(UnwrittenReads, FollowACopyByteByByte) {
  const auto read_byte = [](int index) {
    return [index] {
      const CUdeviceptr from = allocate(16);
      const CUdeviceptr to = upload(std::vector<char>(32));
      check(cuMemsetD8Async(from + 1, 7, 6, nullptr));
      check(cuMemcpyDtoDAsync(to + 2, from, 16, nullptr));
      launch(kernel("KERNEL k(char* p, int i) { p[31] = p[i]; }"), {}, to, index);
    };
  };
  for (const int index : {1, 3, 8, 18}) expect_error(kNoError, read_byte(index));
  for (const int index : {2, 9, 17}) expect_error("unwritten read", read_byte(index));
}

TEST(Overruns, BetweenTwoValuesOfAnArenaNeedTheBounds) {
  const auto run = [](int shift, bool with_bounds) {
    return [=] {
      const CUdeviceptr arena = upload(std::vector<float>(256));
      const uint64_t bounds[] = {arena, arena, arena, arena + 128, arena + 512, arena + 640};
      CUfunction copy = kernel("KERNEL k(float* a, float* b) { b[threadIdx.x] = a[threadIdx.x]; }");
      plaitSimulatorSetBounds(bounds, 3);
      if (!with_bounds) launch(copy, {1, 32}, arena, arena + 512);  // Uses them up.
      launch(copy, {1, 32}, arena + shift, arena + 512);
    };
  };
  expect_error(kNoError, run(0, true));
  expect_error(R"(overrun: .* outside the launch's values.* thread \(31, 0, 0\))", run(4, true));
  expect_error(kNoError, run(4, false));
}

TEST(Overruns, AreFoundInSharedLocalAndParameterMemory) {
  expect_of_kernel("overrun: .* shared memory, which has 128 bytes", {1, 32},
                   "__shared__ float s[32]; s[t] = t; __syncthreads(); p[t] = s[t + one];");
  expect_of_kernel("overrun: .* local memory", {},
                   "float a[40]; a[one * 64] = p[1]; p[0] = a[one];");
  expect_error("overrun: .* parameter memory", [] {
    struct {
      CUdeviceptr out = allocate(4);
      int values[2] = {2, 0};
    } arguments;
    launch(kernel("struct A { int* out; int values[2]; };"
                  "KERNEL k(const __grid_constant__ A a) { *a.out = a.values[a.values[0]]; }"),
           {}, arguments);
  });
}

TEST(Addresses, MustBeAligned) {
  expect_of_kernel("MISALIGNED_ADDRESS: misaligned access: a 16-byte read", {},
                   "((float4*)p)[8] = *(float4*)(p + one);");
  expect_of_kernel("misaligned access: a 8-byte read .* shared", {1, 32},
                   "__shared__ float s[64]; s[t] = s[t + 32] = t; __syncthreads();"
                   "((float2*)p)[t] = *(float2*)(s + t);");
}

TEST(Addresses, OfPageableMemoryAreRefused) {
  expect_error("illegal address: .* neither device memory nor pinned", [] {
    static float on_host = 0;
    launch(kernel("KERNEL k(float* p) { *p = 1; }"), {}, &on_host);
  });
}

TEST(Addresses, OfTheDeviceCannotBeReadByTheHost) {
  const auto read = [] {
    push_context();
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return *reinterpret_cast<volatile float*>(upload(std::vector<float>(4)));
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(read(), ::testing::KilledBySignal(SIGSEGV), "host access of device memory");
}

TEST(Barriers, MustBeReachedByEveryThread) {
  expect_of_kernel("divergent barrier: lanes 0xfffffc00", {1, 32},
                   "if (t >= 10) return; __syncthreads(); p[t] = 0;");
  expect_of_kernel("divergent barrier: some warps", {1, 64},
                   "if (t >= 32) return; __syncthreads(); p[t] = 0;");
  expect_of_kernel("divergent barrier: other warps", {1, 64},
                   "if (t < 32) { p[t] = 0; asm volatile(\"bar.sync 0;\"); }"
                   "else { asm volatile(\"barrier.sync 0;\"); p[t] = 2; }");
}

TEST(Shuffles, NeedAllTheirLanes) {
  expect_of_kernel("missing lanes: lanes 0xffff0000 .* shuffle", {1, 32},
                   "if (t < 16) p[t] = __shfl_xor_sync(~0u, p[t], 1);");
  expect_of_kernel("missing lanes: a shuffle reads lane 16", {1, 32},
                   "if (t < 16) p[t] = __shfl_down_sync(0xffff, p[t], 1);");
  expect_of_kernel(kNoError, {1, 32}, "if (t < 16) p[t] = __shfl_xor_sync(0xffff, p[t], 1);");
}

TEST(UnknownInstructions, AreNamed) {
  expect_of_kernel("INVALID_PTX: unknown instruction: .* pmevent.* In kernel k, PTX line", {},
                   "asm volatile(\"pmevent 1;\");");
  expect_of_kernel("unknown instruction: .* add.sat.s32", {},
                   "asm(\"add.sat.s32 %0, %0, 1;\" : \"+r\"(one)); p[0] = one;");
}

TEST(Launches, HaveLimits) {
  expect_of_kernel("INVALID_VALUE: empty grid", {0, 1}, "");
  expect_of_kernel("oversized grid", {1, 1, 65536}, "");
  expect_of_kernel("oversized block", {1, 1025}, "");
  expect_of_kernel("too much shared memory", {.shared_bytes = 48 * 1024 + 1}, "");
  expect_error("oversized block: kernel k has 65 threads", [] {
    launch(kernel("KERNEL __launch_bounds__(64) k() {}"), {1, 65});
  });
  expect_error("too many argument bytes", [] {
    launch(kernel("struct A { char c[4097]; }; KERNEL k(A a) {}"), {}, std::array<char, 4097>());
  });
}

}  // namespace
}  // namespace simulator::testing
