// Whole kernels: control flow, calls, state spaces, collectives and products.

#include <array>
#include <fstream>
#include <numeric>
#include <random>
#include <sstream>

#include "tests/harness.h"

namespace simulator::testing {
namespace {

using Kernels = DeviceTest;

// Runs 64 threads of `body`, which sets `result` from the thread's index `t`.
void expect_each_thread(const std::string& prelude, const std::string& body, int (*expected)(int)) {
  const CUdeviceptr out = allocate(64 * sizeof(int));
  launch(kernel(prelude + "KERNEL k(int* out) { const int t = threadIdx.x; int result = 0;" + body +
                "; out[t] = result; }"),
         {1, 64}, out);
  const std::vector<int> results = download<int>(out, 64);
  for (int t = 0; t < 64; ++t)
    ASSERT_EQ(results[t], expected(t)) << "thread " << t << " of " << body;
}

int collatz_steps(int n) { return n == 1 ? 0 : 1 + collatz_steps(n % 2 == 1 ? 3 * n + 1 : n / 2); }

TEST_F(Kernels, MeetAgainAfterDivergentLoops) {
  expect_each_thread("",
                     "for (int n = t + 1; n != 1; ++result) n = n % 2 ? 3 * n + 1 : n / 2;"
                     "result = __shfl_xor_sync(~0u, result, 5)",
                     [](int t) { return collatz_steps((t ^ 5) + 1); });
}

TEST_F(Kernels, CallFunctionsWithStructsAndGenericPointers) {
  expect_each_thread(R"(
    struct Pair { char tag; double value; };
    __constant__ int constants[2] = {100, 200};
    __device__ int table[3] = {7, 8, 9};
    __device__ int* middle = table + 1;
    __device__ __noinline__ Pair read(const int* p, Pair in) { return {in.tag, in.value + *p}; }
    __device__ __noinline__ int twice(const int* p) {
      const Pair pair = read(p, read(p, {char(threadIdx.x % 2), 0}));
      return pair.tag + pair.value;
    })",
                     R"(
    __shared__ int shared[64];
    int local = -t;
    shared[t] = t;
    const int* choices[] = {&local, shared + t, constants + 1, middle};
    result = twice(choices[t % 4]))",
                     [](int t) {
                       return t % 2 + 2 * std::array{-t, t, 200, 8}[t % 4];
                     });
}

TEST_F(Kernels, IndexAStructThatIsPassedByValue) {
  expect_each_thread(
      "struct Row { int values[8]; };"
      "__device__ __noinline__ int pick(Row row, int i) { return row.values[i]; }",
      "result = pick({{t, 1, 2, 3, 4, 5, 6, -t}}, t % 8)", [](int t) {
        return t % 8 == 0 ? t : t % 8 == 7 ? -t : t % 8;
      });
}

TEST_F(Kernels, IndexALargeArgumentThatIsCopiedAtTheCall) {
  struct {
    CUdeviceptr out = allocate(64 * sizeof(int));
    int16_t values[2044];
  } arguments;
  std::iota(std::begin(arguments.values), std::end(arguments.values), -1000);
  CUfunction function = kernel(R"(
    struct Arguments { int* out; short values[2044]; };
    __device__ __noinline__ int last(const Arguments& a, int i) { return a.values[2043 - i]; }
    KERNEL k(const __grid_constant__ Arguments a) {
      a.out[threadIdx.x] = 10000 * a.values[threadIdx.x * 3] + last(a, threadIdx.x);
    })");
  void* pointer = &arguments;
  check(cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, &pointer, nullptr));
  arguments.values[0] = 0;
  const std::vector<int> results = download<int>(arguments.out, 64);
  for (int t = 0; t < 64; ++t) EXPECT_EQ(results[t], 10000 * (3 * t - 1000) + 1043 - t);
}

TEST_F(Kernels, KnowTheirPlaceInThreeDimensions) {
  CUfunction function = kernel(R"(KERNEL k(int* out) {
    const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    out[block * 105 + thread] = block * 105 + thread;
  })");
  std::vector<int> expected(24 * 105);
  std::iota(expected.begin(), expected.end(), 0);
  CUdeviceptr out = allocate(expected.size() * sizeof(int));
  void* pointer = &out;
  check(cuLaunchKernel(function, 2, 3, 4, 3, 5, 7, 0, nullptr, &pointer, nullptr));
  EXPECT_EQ(download<int>(out, expected.size()), expected);
}

TEST_F(Kernels, ReachPastFourGibibytes) {
  constexpr uint64_t kFar = (uint64_t{1} << 32) + 64;
  const CUdeviceptr large = allocate(kFar + 128);
  launch(kernel("KERNEL k(char* p, long far) { ((int*)(p + far))[threadIdx.x] = threadIdx.x; }"),
         {1, 32}, large, kFar);
  EXPECT_EQ(download<int>(large + kFar, 32)[31], 31);
  check(cuMemFree(large));
}

TEST_F(Kernels, Shuffle) {
  expect_each_thread("", "result = __shfl_up_sync(~0u, t, 3, 8)",
                     [](int t) { return t % 8 < 3 ? t : t - 3; });
  expect_each_thread("", "result = __shfl_down_sync(~0u, t, 3, 16)",
                     [](int t) { return t % 16 < 13 ? t + 3 : t; });
  expect_each_thread("", "result = __shfl_sync(~0u, t, 5, 4)", [](int t) { return t / 4 * 4 + 1; });
}

TEST_F(Kernels, Vote) {
  expect_each_thread("", "result = __ballot_sync(~0u, t % 32 < 3 || t == 40)",
                     [](int t) { return t < 32 ? 7 : 0x107; });
  expect_each_thread("", "result = 2 * __any_sync(~0u, t == 40) + __all_sync(~0u, t < 40)",
                     [](int t) { return t < 32 ? 1 : 2; });
  expect_each_thread("", "result = __match_any_sync(~0u, t / 4)",
                     [](int t) { return 15 << (t % 32 / 4 * 4); });
  expect_each_thread(
      "",
      "result = 4 * __syncthreads_count(t % 3 == 0);"
      "result += 2 * __syncthreads_or(t == 50); result += __syncthreads_and(t != 50)",
      [](int) { return 4 * 22 + 2; });
}

TEST_F(Kernels, UseAtomics) {
  const CUdeviceptr cells = upload(std::vector<int64_t>(4));
  launch(kernel(R"(KERNEL k(long long* p) {
    const int t = blockIdx.x * 50 + threadIdx.x;
    auto* bits = (unsigned long long*)p;
    atomicAdd(bits, t);
    atomicMin(p + 1, -t);
    atomicMax((int*)(p + 2), t - 10);
    for (auto old = bits[3], seen = old; (seen = atomicCAS(bits + 3, old, old + 2)) != old;) old = seen;
  })"),
         {2, 50}, cells);
  EXPECT_EQ(download<int64_t>(cells, 4), (std::vector<int64_t>{4950, -99, 89, 200}));
}

// Small integers, whose products and sums are exact in TF32.
struct Product {
  static constexpr int kRows = 64;
  static constexpr int kColumns = 96;
  static constexpr int kDepth = 80;

  Product() {
    std::mt19937 random(1);
    for (float& value : a) value = static_cast<int>(random() % 201) - 100;
    for (float& value : b) value = static_cast<int>(random() % 201) - 100;
    for (int i = 0; i < kRows * kColumns; ++i) {
      for (int k = 0; k < kDepth; ++k)
        c[i] += a[i / kColumns * kDepth + k] * b[k * kColumns + i % kColumns];
    }
  }

  std::vector<float> a = std::vector<float>(kRows * kDepth);
  std::vector<float> b = std::vector<float>(kDepth * kColumns);
  std::vector<float> c = std::vector<float>(kRows * kColumns);
};

TEST_F(Kernels, MultiplyThroughSharedMemory) {
  const Product product;
  const CUdeviceptr out = allocate(product.c.size() * sizeof(float));
  launch(
      kernel(
          R"(KERNEL k(const float* __restrict__ a, const float4* b, float4* c, int n, int depth) {
    __shared__ float left[16][17];
    __shared__ float4 right[16][4];
    const int x = threadIdx.x % 4, y = threadIdx.x / 4;
    const int row = blockIdx.x * 16 + y, column = blockIdx.y * 4 + x;
    float4 sum = {};
    for (int k = 0; k < depth; k += 16) {
      for (int i = x; i < 16; i += 4) left[y][i] = a[row * depth + k + i];
      right[y][x] = b[(k + y) * n / 4 + column];
      __syncthreads();
      for (int i = 0; i < 16; ++i) {
        const float l = left[y][i];
        const float4 r = right[i][x];
        sum = {fmaf(l, r.x, sum.x), fmaf(l, r.y, sum.y), fmaf(l, r.z, sum.z), fmaf(l, r.w, sum.w)};
      }
      __syncthreads();
    }
    c[row * n / 4 + column] = sum;
  })"),
      {Product::kRows / 16, 64, Product::kColumns / 16}, upload(product.a), upload(product.b), out,
      Product::kColumns, Product::kDepth);
  EXPECT_TRUE(download<float>(out, product.c.size()) == product.c);
}

std::string triton_ptx() {
  std::stringstream text;
  text << std::ifstream(FIXTURES "/triton_product.ptx").rdbuf();
  return text.str();
}

std::vector<float> run_triton(const std::string& ptx, const Product& product) {
  const CUdeviceptr out = allocate(product.c.size() * sizeof(float));
  const CUdeviceptr no_scratch = 0;
  launch(kernel_in(load(ptx), "product"), {Product::kRows / 32, 64, Product::kColumns / 32, 8192},
         upload(product.a), upload(product.b), out, Product::kColumns, Product::kDepth, no_scratch,
         no_scratch);
  return download<float>(out, product.c.size());
}

TEST_F(Kernels, RunTritonsTf32Product) {
  Product product;
  EXPECT_TRUE(run_triton(triton_ptx(), product) == product.c);
  // Bits below TF32's are ignored.
  for (float& value : product.a) value *= 1 + 0x1p-12F;
  EXPECT_TRUE(run_triton(triton_ptx(), product) == product.c);
}

TEST_F(Kernels, SpoilAProductThatDoesNotWaitForItsCopies) {
  std::string ptx = triton_ptx();
  for (size_t at = 0; (at = ptx.find("cp.async.wait_group")) != std::string::npos;) {
    ptx.erase(at, ptx.find('\n', at) - at);
  }
  const float first = run_triton(ptx, Product())[0];
  EXPECT_NE(first, first);
}

}  // namespace
}  // namespace simulator::testing
