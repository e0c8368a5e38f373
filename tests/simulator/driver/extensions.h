// What the simulator exports beyond the driver's API. README.md describes each.
#pragma once

#include <cstdint>

extern "C" {

// `count` pairs [begin, end) of the device addresses that this thread's next launch may touch.
void plaitSimulatorSetBounds(const uint64_t* ranges, int count);

// -1 for an unknown name.
int64_t plaitSimulatorCount(const char* name);

// The `nth` device allocation from now, counted from 1, is out of memory. 0 cancels that.
void plaitSimulatorFailAllocation(int64_t nth);
}
