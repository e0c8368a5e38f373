#include "trace/slices.h"

#include <algorithm>

#include "core/host.h"

namespace plait {
namespace {

/// How many slices like `first`'s arguments all of `wholes` have.
int64_t count_slices(const TraceCache::Call& first, const Tensors& wholes) {
  if (first.function->reaches_host()) return 1;
  if (wholes.empty() || first.arguments.size() != wholes.size()) return 1;
  int64_t count = INT64_MAX;
  for (size_t i = 0; i < wholes.size(); ++i) {
    const Array& slice = first.arguments[i];
    const Array& whole = wholes[i].array();
    if (slice.sizes().empty() || slice.sizes()[0] == 0 || slice.data() != whole.data()) return 1;
    count = std::min(count, whole.sizes()[0] / slice.sizes()[0]);
  }
  return std::max<int64_t>(count, 1);
}

}  // namespace

void run_on_slices(TraceCache::Call first, const Tensors& wholes, SlicesRun& done) {
  const int64_t count = count_slices(first, wholes);
  const TraceCache::Call call = first;
  done.results = std::move(first).run();
  for (done.calls = 1; done.calls < count; ++done.calls) {
    poll_interrupt();
    std::vector<Array> slices;
    slices.reserve(call.function->input_count());
    for (const Tensor& whole : wholes) {
      Layout layout = whole.array().layout();
      layout.sizes[0] = call.arguments[slices.size()].sizes()[0];
      const int64_t row = done.calls * layout.sizes[0];
      slices.push_back(whole.array().view(layout, row * layout.strides[0]));
    }
    done.results = call.function->run(call.sizes, std::move(slices));
  }
}

}  // namespace plait
