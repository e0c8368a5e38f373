// This process's place in the job, and its exchanges with the other ranks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "plait/dtype.h"

namespace plait::distributed {

/// What a rank is about to do. All ranks compare theirs first, so that a rank which has gone
/// another way, or has exited, causes an error and not a hang or a wrong result.
struct Exchange {
  enum class Kind : int32_t { Sum, Min, Max, Broadcast, Barrier, Exit };

  Kind kind = Kind::Barrier;
  DType dtype = DType::Bool;
  int64_t count = 0;
  int32_t root = 0;

  bool operator==(const Exchange&) const = default;
};

/// Throws unless `init` has been called.
void require_init(std::string_view op);

/// Both buffers hold `what.count` contiguous elements, and do not overlap.
void run_exchange(const Exchange& what, const std::byte* in, std::byte* out);

}  // namespace plait::distributed
