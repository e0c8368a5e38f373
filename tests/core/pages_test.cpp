#include "core/pages.h"

#include <sys/mman.h>

#include "support.h"

namespace plait::testing {
namespace {

bool is_mapped(void* data) {
  unsigned char resident = 0;
  return mincore(data, 1, &resident) == 0;
}

TEST(Pages, OfAHugeBlockGoBackToTheSystemUnlessItIsWantedAgain) {
  constexpr int64_t kBytes = int64_t{600} << 20;
  void* once = map_pages(kBytes);
  unmap_pages(once, kBytes);
  EXPECT_FALSE(is_mapped(once));

  void* again = map_pages(kBytes);
  unmap_pages(again, kBytes);
  EXPECT_TRUE(is_mapped(again));
  EXPECT_EQ(map_pages(kBytes), again);
  unmap_pages(again, kBytes);

  // It never takes the process past its peak.
  void* larger = map_pages(2 * kBytes);
  unmap_pages(larger, 2 * kBytes);
  EXPECT_FALSE(is_mapped(again));
}

}  // namespace
}  // namespace plait::testing
