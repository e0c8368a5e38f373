// A call that the driver refuses. Unlike a Fault in queued work, it leaves the device usable.
#pragma once

#include <cuda.h>

#include <string>

#include "fault.h"

namespace simulator {

struct Error {
  CUresult code;
  std::string message;
};

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(CUresult code,
                                                   fmt::format_string<Args...> format,
                                                   Args&&... args) {
  throw Error{code, fmt::format(format, std::forward<Args>(args)...)};
}

// With the code that a device would give, or the nearest where a device would say nothing.
Error to_error(const Fault& fault);

// Makes cuGetErrorString on this thread explain the error, and returns its code.
CUresult report(const Error& error);
// Makes it do so on every thread.
void report_sticky(const Error& error);

}  // namespace simulator
