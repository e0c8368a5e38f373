#include "core/kept_arrays.h"

#include <utility>

#include "core/fail.h"

namespace plait {
namespace {

thread_local KeptArrays* innermost_kept = nullptr;

}  // namespace

KeptArrays::KeptArrays() : outer_(std::exchange(innermost_kept, this)) {}
KeptArrays::~KeptArrays() { innermost_kept = outer_; }

void KeptArrays::keep(Array array) {
  if (innermost_kept == nullptr) fail<InternalError>("a kernel made strings that nothing owns.");
  innermost_kept->arrays_.push_back(std::move(array));
}

}  // namespace plait
