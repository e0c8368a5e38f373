// The C++ side of choosing a device. Those of `OnGpu` need one, or the simulator.
#include <thread>

#include "support.h"

namespace plait::testing {
namespace {

TEST(Devices, AreNamedAsInPython) {
  EXPECT_EQ(device_from_name("CPU:0"), Device::Cpu);
  EXPECT_EQ(to_string(cuda_device(3)), "cuda:3");
  EXPECT_EQ(devices().front(), Device::Cpu);
  EXPECT_EQ(stream_of(Device::Cpu), nullptr);
  for (const char* name : {"", "tpu", "cuda:", "cuda:-1", "cuda:1x", "cpu:1"}) {
    EXPECT_THAT(message_of<ValueError>([&] { device_from_name(name); }), HasSubstr("not a device"));
  }
}

class OnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("PLAIT_DEVICE") == nullptr) GTEST_SKIP() << "PLAIT_DEVICE names no GPU.";
    ASSERT_EQ(default_device(), Device::Cuda);
  }
};

TEST_F(OnGpu, TensorsMoveAndAScopeChoosesWhereOpsRun) {
  const Tensor there = to_device(Tensor::from<float>({1, 2, 3}, {3}), Device::Cuda);
  EXPECT_EQ((there * 2).device(), Device::Cuda);
  const Tensor here = to_device(there, Device::Cpu);
  EXPECT_THAT(message_of<ValueError>([&] { there + here; }),
              HasSubstr("cuda:0 and another on cpu"));
  const DeviceScope host(Device::Cpu);
  EXPECT_EQ((there + here).device(), Device::Cpu);
  EXPECT_THAT((there + here).to_vector<float>(), ElementsAre(2, 4, 6));
}

TEST_F(OnGpu, ReadsMemoryThatItIsLent) {
  const Tensor owner = to_device(Tensor::from<float>({1, 2, 3, 4}, {4}), Device::Cuda);
  const Tensor odd(
      Array::borrow_on(Device::Cuda, owner.array().data(), {DType::Float32, {2}, {2}}, nullptr));
  EXPECT_NE(stream_of(Device::Cuda), nullptr);
  EXPECT_THAT((odd + 1).to_vector<float>(), ElementsAre(2, 4));
}

TEST_F(OnGpu, EachThreadHearsOnlyOfItsOwnErrors) {
  const Tensor table = to_device(Tensor::from<float>({1, 2, 3}, {3}), Device::Cuda);
  const auto pick = [&](int index) { return take(table, Tensor::from<int>({index}, {1}), 0); };
  const std::jthread failing([&] {
    for (int i = 0; i < 200; ++i) EXPECT_THROW(pick(3), IndexError);
  });
  for (int i = 0; i < 200; ++i) EXPECT_THAT(pick(1).to_vector<float>(), ElementsAre(2));
}

}  // namespace
}  // namespace plait::testing
