#include "backends/cuda/driver/faults.h"

#include <map>

#include "plait/errors.h"
#include "runtime/back_to_back.h"
#include "runtime/operation.h"

namespace plait::cuda {

Faults& Faults::of_this_thread(Queue& queue) {
  thread_local std::map<std::pair<const Queue*, int>, Faults> all;
  const runtime::BackToBack* calls = runtime::BackToBack::current();
  return all.try_emplace({&queue, calls != nullptr ? calls->depth : 0}, queue).first->second;
}

Faults::Faults(Queue& queue) : queue_(queue), record_(queue.allocate_uncounted(sizeof(Fault))) {
  queue.clear(record_, sizeof(Fault));
}

Faults::~Faults() { queue_.release(record_); }

Reporter Faults::watch(std::shared_ptr<const FaultSite> site) {
  // A loop launches the same few kernels again and again.
  auto known = std::ranges::find(watched_, site);
  if (known == watched_.end()) known = watched_.insert(known, std::move(site));
  const runtime::BackToBack* calls = runtime::BackToBack::current();
  return {reinterpret_cast<Fault*>(record_), static_cast<int>(known - watched_.begin()) + 1,
          calls != nullptr ? calls->call : 0};
}

void Faults::check() {
  if (watched_.empty()) return;
  const auto sites = std::exchange(watched_, {});
  Fault fault{};
  queue_.copy_to_host(&fault, record_, sizeof(fault));
  if (fault.site == 0) return;
  queue_.clear(record_, sizeof(fault));
  if (runtime::BackToBack* calls = runtime::BackToBack::current()) calls->failed_call = fault.call;
  const FaultSite& site = *sites[fault.site - 1];
  try {
    site.raise(fault.first, fault.second);
  } catch (const Error&) {
    runtime::rethrow_with_origin(site.origin.get());
  }
}

}  // namespace plait::cuda
