// The contract's PTX is written by hand, and the simulator is a more lenient reader than a driver.

#include <cstdio>

#include "contract/kernels.h"
#include "tests/harness.h"

namespace simulator::testing {
namespace {

TEST(ContractPtx, IsAcceptedByPtxas) {
  for (const char* ptx : {contract::kStepPtx, contract::kProductPtx}) {
    FILE* assembler = popen("'" PTXAS_PATH "' -arch=sm_90 -o /dev/null -", "w");
    ASSERT_NE(assembler, nullptr);
    std::fputs(ptx, assembler);
    EXPECT_EQ(pclose(assembler), 0) << ptx;
  }
}

}  // namespace
}  // namespace simulator::testing
