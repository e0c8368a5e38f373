// The threads that make elements before they are asked for, and how they meet forks and exits.
//
// A reader never depends on them: if no worker is making its next element, it makes that itself.
// So workers can be paused between elements, and a forked child can go on without them.
#pragma once

#include "data/pipeline/stage.h"

namespace plait::data {

/// Replaces the element at an index of a round. It may run on several threads at once.
using Transform = std::function<void(Element& element, uint64_t round, int64_t index)>;

CursorPtr prefetched(CursorPtr input, int64_t buffer_size);
/// Up to `calls` elements are transformed at once. They keep their order, as do errors.
CursorPtr in_parallel(CursorPtr input, Transform transform, int calls);

/// Call it now and then in work that may be endless. It throws on an interrupt, and on a worker
/// whose iterator has gone.
void checkpoint();

/// For a host with a lock that workers may need. Destroying an iterator then does not wait for
/// them, and the host must pause them around a fork, and at exit, without holding its lock.
void let_host_pause_workers();
/// Waits until no worker is making an element, but not for one that is stuck in the user's code.
void pause_workers();
/// A forked child starts unpaused.
void resume_workers();

}  // namespace plait::data
