// Names the mistake when the host follows a pointer to device memory.
#pragma once

#include <cstdint>

namespace simulator {

// From now on, a segmentation fault in [begin, end) prints its cause before it takes its course.
void report_host_accesses(uint64_t begin, uint64_t end);

}  // namespace simulator
