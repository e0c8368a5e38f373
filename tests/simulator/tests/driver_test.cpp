// The driver's rules that only the simulator enforces, its settings, and its extensions.

#include <thread>

#include "tests/harness.h"

namespace simulator::testing {
namespace {

using Driver = DeviceTest;

CUfunction increment() { return kernel("KERNEL k(int* p) { p[threadIdx.x] += 1; }"); }

int* new_pinned(int value) {
  void* memory = nullptr;
  check(cuMemHostAlloc(&memory, sizeof(int), 0));
  return new (memory) int(value);
}

CUdeviceptr zeroed_from_pool(CUstream stream) {
  CUdeviceptr address = 0;
  check(cuMemAllocFromPoolAsync(&address, 4, new_pool(), stream));
  check(cuMemsetD8Async(address, 0, 4, stream));
  return address;
}

void order(CUstream first, CUstream second) {
  CUevent event = new_event();
  check(cuEventRecord(event, first));
  check(cuStreamWaitEvent(second, event, 0));
  check(cuEventDestroy(event));
}

TEST_F(Driver, ReadsPinnedSourcesLateAndPageableOnesAtOnce) {
  const CUdeviceptr device = allocate(8);
  int* pinned = new_pinned(1);
  int pageable = 1;
  check(cuMemcpyHtoDAsync(device, pinned, 4, nullptr));
  check(cuMemcpyHtoDAsync(device + 4, &pageable, 4, nullptr));
  *pinned = pageable = 2;
  EXPECT_EQ(download<int>(device, 2), (std::vector{2, 1}));
}

TEST_F(Driver, RunsOnlyTheWorkThatASynchronisationNeeds) {
  const CUdeviceptr device = upload(std::vector{7});
  check(cuCtxSynchronize());
  CUstream stream = new_stream();
  CUevent between = new_event();
  int* first = new_pinned(0);
  int* second = new_pinned(0);
  check(cuMemcpyDtoHAsync(first, device, 4, stream));
  check(cuEventRecord(between, stream));
  check(cuMemcpyDtoHAsync(second, device, 4, stream));
  check(cuStreamSynchronize(new_stream()));
  EXPECT_EQ(cuEventQuery(between), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(*first, 0);
  check(cuEventSynchronize(between));
  EXPECT_EQ(*first, 7);
  EXPECT_EQ(*second, 0);
  check(cuStreamSynchronize(stream));
  EXPECT_EQ(*second, 7);
}

TEST_F(Driver, GivesTheHostAllOnesForUnwrittenBytes) {
  const CUdeviceptr device = allocate(4);
  check(cuMemsetD8Async(device + 1, 5, 2, nullptr));
  EXPECT_EQ(download<uint8_t>(device, 4), (std::vector<uint8_t>{255, 5, 5, 255}));
}

TEST_F(Driver, LetsKernelsUsePinnedMemory) {
  int* pinned = new_pinned(4);
  launch(increment(), {}, pinned);
  check(cuCtxSynchronize());
  EXPECT_EQ(*pinned, 5);
}

TEST_F(Driver, RunsBlocksInAlternatingOrder) {
  CUfunction last_block = kernel("KERNEL k(int* p) { atomicExch(p, blockIdx.x); }");
  const CUdeviceptr results = upload(std::vector{-1, -1});
  launch(last_block, {5}, results);
  launch(last_block, {5}, results + 4);
  const std::vector<int> last = download<int>(results, 2);
  EXPECT_EQ(std::min(last[0], last[1]), 0);
  EXPECT_EQ(std::max(last[0], last[1]), 4);
}

TEST_F(Driver, KeepsALongQueueInOrder) {
  CUfunction add = increment();
  const CUdeviceptr total = upload(std::vector{0});
  for (int i = 0; i < 3000; ++i) launch(add, {}, total);
  EXPECT_EQ(download<int>(total, 1)[0], 3000);
}

TEST_F(Driver, ServesSeveralThreads) {
  CUfunction add = increment();
  std::vector<int> totals(4);
  std::vector<std::thread> threads;
  threads.reserve(totals.size());
  for (int& total : totals) {
    threads.emplace_back([&] {
      push_context();
      CUstream stream = new_stream();
      const CUdeviceptr address = zeroed_from_pool(stream);
      for (int i = 0; i < 200; ++i) launch(add, {.stream = stream}, address);
      total = download<int>(address, 1, stream)[0];
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(totals, std::vector(4, 200));
}

TEST_F(Driver, FailsTheChosenAllocation) {
  plaitSimulatorFailAllocation(2);
  CUdeviceptr address = 0;
  EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_SUCCESS);
  EXPECT_EQ(cuMemAllocFromPoolAsync(&address, 4, new_pool(), nullptr), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_SUCCESS);
}

int64_t change_of(const char* counter, const std::function<void()>& body) {
  const int64_t before = plaitSimulatorCount(counter);
  body();
  return plaitSimulatorCount(counter) - before;
}

TEST_F(Driver, CountsItsWork) {
  CUdeviceptr address = 0;
  CUfunction add = nullptr;
  EXPECT_EQ(change_of("modules", [&] { add = increment(); }), 1);
  EXPECT_EQ(change_of("allocations", [] { allocate(4); }), 1);
  EXPECT_EQ(change_of("bytes_to_device", [&] { address = upload(std::vector{1, 2, 3}); }), 12);
  EXPECT_EQ(change_of("launches", [&] { launch(add, {}, address); }), 1);
  const auto upload_beside = [] { check(cuMemcpyHtoDAsync(allocate(1), "", 1, new_stream())); };
  EXPECT_EQ(change_of("overlapped_uploads", upload_beside), 1);
  EXPECT_EQ(change_of("bytes_to_host", [&] { download<int>(address, 2); }), 8);
  EXPECT_EQ(change_of("overlapped_uploads", upload_beside), 0);
  EXPECT_EQ(change_of("synchronizations", [] { check(cuCtxSynchronize()); }), 1);
  EXPECT_EQ(change_of("live_bytes", [&] { check(cuMemFree(address)); }), -12);
  EXPECT_EQ(plaitSimulatorCount("seconds"), -1);
}

TEST_F(Driver, CountsBankConflicts) {
  CUfunction strided = kernel(R"(KERNEL k(float* p, int stride) {
    __shared__ float s[33 * 32];
    for (int i = threadIdx.x; i < 33 * 32; i += 32) s[i] = i;
    __syncthreads();
    p[threadIdx.x] = s[threadIdx.x * stride];
  })");
  for (const auto& [stride, conflicts] : {std::pair(0, 0), {1, 0}, {2, 1}, {32, 31}, {33, 0}}) {
    const auto run = [&, stride = stride] {
      launch(strided, {1, 32}, allocate(128), stride);
      check(cuCtxSynchronize());
    };
    EXPECT_EQ(change_of("bank_conflicts", run), conflicts) << stride;
  }
}

TEST(StreamOrder, BindsAnotherStreamToTheAllocation) {
  for (const bool ordered : {false, true}) {
    expect_error(ordered ? "no error" : "missing synchronisation: .* another stream allocated",
                 [&] {
                   CUstream owner = new_stream();
                   CUstream user = new_stream();
                   const CUdeviceptr address = zeroed_from_pool(owner);
                   if (ordered) order(owner, user);
                   launch(increment(), {.stream = user}, address);
                 });
  }
}

TEST(StreamOrder, BindsTheFreeToEveryUse) {
  const char* const freed = "missing synchronisation: .* freed without waiting";
  expect_error(freed, [] {
    const CUdeviceptr address = zeroed_from_pool(nullptr);
    check(cuMemFreeAsync(address, nullptr));
    launch(increment(), {}, address);
  });
  // Whichever stream the host waits for first.
  for (const bool user_first : {false, true}) {
    expect_error(freed, [&] {
      CUstream owner = new_stream();
      CUstream user = new_stream();
      const CUdeviceptr address = zeroed_from_pool(owner);
      order(owner, user);
      launch(increment(), {.stream = user}, address);
      check(cuMemFreeAsync(address, owner));
      check(cuStreamSynchronize(user_first ? user : owner));
    });
  }
  expect_error(freed, [] {
    int* pinned = new_pinned(0);
    check(cuMemcpyHtoDAsync(allocate(4), pinned, 4, nullptr));
    check(cuMemFreeHost(pinned));
  });
}

TEST(StreamOrder, BindsAKernelToACopyOfTheSameBytes) {
  for (const int offset : {0, 4}) {
    expect_error(offset == 0 ? "missing synchronisation: .* a copy or fill" : "no error", [&] {
      const CUdeviceptr address = upload(std::vector{0, 0});
      check(cuCtxSynchronize());
      launch(increment(), {.stream = new_stream()}, address);
      check(cuMemcpyHtoDAsync(address + offset, new_pinned(1), 4, new_stream()));
    });
  }
}

TEST(Copies, StayInsideTheirAllocation) {
  expect_error("INVALID_VALUE: overrun", [] { download<int>(allocate(7), 2); });
}

TEST(Settings, GiveEachCardItsSharedMemory) {
  for (const auto& [card, kib] :
       {std::pair("t4", 64), {"a100", 163}, {"sm86", 99}, {"h100", 227}}) {
    const auto body = [bytes = kib * 1024U] {
      CUfunction last = kernel_in(load(compile(R"(KERNEL k(char* p, unsigned n) {
        extern __shared__ char s[];
        s[n - 1] = 3;
        __syncthreads();
        *p = s[n - 1];
      })",
                                               75)),
                                  "k");
      check(cuFuncSetAttribute(last, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes));
      launch(last, {.shared_bytes = bytes}, allocate(1), bytes);
      check(cuCtxSynchronize());
      check(cuFuncSetAttribute(last, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes + 1));
    };
    expect_error("too much shared memory: kernel k asks for " + std::to_string(kib * 1024 + 1),
                 body, {{"PLAIT_SIMULATOR_CARD", card}});
  }
}

TEST(Settings, MakeAT4RefuseTf32AndNewerTargets) {
  const char* const source =
      R"(KERNEL k(unsigned* p) { asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(*p) : "f"(1.0f)); })";
  expect_error("INVALID_PTX: .* for sm_80, and the device is sm_75",
               [&] { load(compile(source, 80)); }, {{"PLAIT_SIMULATOR_CARD", "t4"}});
  expect_error("INVALID_PTX: .* needs sm_80",
               [&] { launch(kernel_in(load(compile(source, 75)), "k"), {}, allocate(4)); },
               {{"PLAIT_SIMULATOR_CARD", "t4"}});
}

TEST(Settings, ChooseTheDevicesTheirMemoryAndTheVersion) {
  expect_error("NO_DEVICE", [] {}, {{"PLAIT_SIMULATOR_DEVICES", "0"}});
  expect_error("must be t4, a100", [] {}, {{"PLAIT_SIMULATOR_CARD", "v100"}});
  expect_error("illegal address: .* belongs to device 0",
               [] {
                 const CUdeviceptr address = upload(std::vector{0});
                 push_context(1);
                 launch(increment(), {}, address);
               },
               {{"PLAIT_SIMULATOR_DEVICES", "2"}});
  expect_error("OUT_OF_MEMORY: .* 401 bytes are wanted and 400 are free",
               [] {
                 allocate(600);
                 allocate(401);
               },
               {{"PLAIT_SIMULATOR_MEMORY", "1000"}});
  expect_error("^H100 simulator 11040$",
               [] {
                 char name[64];
                 int version = 0;
                 check(cuDeviceGetName(name, sizeof name, 0));
                 check(cuDriverGetVersion(&version));
                 throw std::runtime_error(name + (" " + std::to_string(version)));
               },
               {{"PLAIT_SIMULATOR_DRIVER_VERSION", "11040"}});
}

}  // namespace
}  // namespace simulator::testing
