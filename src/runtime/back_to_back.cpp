#include "runtime/back_to_back.h"

#include <utility>

#include "runtime/backend.h"

namespace plait::runtime {
namespace {

thread_local BackToBack* innermost_calls = nullptr;

}  // namespace

BackToBack::BackToBack(Device device)
    : device_(device), outer_(std::exchange(innermost_calls, this)) {}
BackToBack::~BackToBack() { innermost_calls = outer_; }

BackToBack* BackToBack::current() { return innermost_calls; }

bool BackToBack::admits(const void* program) {
  if (program_ == nullptr) program_ = program;
  return program_ == program;
}

void BackToBack::finish() { backend_of(device_).check(); }

}  // namespace plait::runtime
