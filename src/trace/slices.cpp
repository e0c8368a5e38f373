#include "trace/slices.h"

#include <algorithm>

#include "core/device.h"
#include "runtime/back_to_back.h"
#include "runtime/evaluate.h"

namespace plait {
namespace {

/// How many slices like `first`'s arguments all of `wholes` have.
int64_t count_slices(const TraceCache::Call& first, const Tensors& wholes) {
  if (first.function->reaches_host()) return 1;
  if (wholes.empty() || first.arguments.size() != wholes.size()) return 1;
  int64_t count = INT32_MAX;
  for (size_t i = 0; i < wholes.size(); ++i) {
    const Array& slice = first.arguments[i];
    const Array& whole = wholes[i].array();
    if (slice.sizes().empty() || slice.sizes()[0] == 0 || slice.data() != whole.data()) return 1;
    count = std::min(count, whole.sizes()[0] / slice.sizes()[0]);
  }
  return std::max<int64_t>(count, 1);
}

/// The calls after the first.
void run_the_rest(const TraceCache::Call& call, const Tensors& wholes, int64_t count,
                  runtime::BackToBack& calls, SlicesRun& done) {
  const Device device = call.function->report().device;
  std::vector<Array> arrays;
  for (const Tensor& whole : wholes) {
    const Array& array = whole.array();
    const Device wanted = device_for(array.dtype(), device);
    arrays.push_back(array.device() == wanted ? array : runtime::fetch(array, wanted));
  }
  for (; done.calls < count; ++done.calls) {
    runtime::poll_between_calls();
    std::vector<Array> slices;
    slices.reserve(call.function->input_count());
    for (const Array& whole : arrays) {
      Layout layout = whole.layout();
      layout.sizes[0] = call.arguments[slices.size()].sizes()[0];
      const int64_t row = done.calls * layout.sizes[0];
      slices.push_back(whole.view(layout, row * layout.strides[0]));
    }
    calls.call = static_cast<int32_t>(done.calls);
    done.results = call.function->run(call.sizes, std::move(slices));
  }
}

}  // namespace

void run_on_slices(TraceCache::Call first, const Tensors& wholes, SlicesRun& done) {
  const int64_t count = count_slices(first, wholes);
  const TraceCache::Call call = first;
  done.results = std::move(first).run();
  done.calls = 1;
  if (count == 1) return;
  runtime::BackToBack calls(call.function->report().device);
  try {
    try {
      run_the_rest(call, wholes, count, calls, done);
    } catch (...) {
      // An earlier call may have failed, and that error comes first.
      calls.finish();
      throw;
    }
    calls.finish();
  } catch (...) {
    if (calls.failed_call) done.calls = *calls.failed_call;
    throw;
  }
}

}  // namespace plait
