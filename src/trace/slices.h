// Repeats a call on the next rows of its arguments, with no return to the host in between.
#pragma once

#include "trace/trace_cache.h"

namespace plait {

struct SlicesRun {
  int64_t calls = 0;
  /// Of the last call.
  Tensors results;
};

/// The arguments of `first` are the first rows of `wholes`. It runs on those, then on each further
/// run of as many rows. It stops after one call if the host must be asked whether the trace is
/// still right: the trace has effects, or takes more than its arguments.
/// If it throws, `done.calls` is the number of calls that ran to their end.
void run_on_slices(TraceCache::Call first, const Tensors& wholes, SlicesRun& done);

}  // namespace plait
