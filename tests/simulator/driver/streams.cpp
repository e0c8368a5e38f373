#include "driver/streams.h"

#include <algorithm>
#include <new>

namespace simulator {
namespace {

// A device's queue is finite too: a call that finds it full waits.
constexpr size_t kMaxQueuedTasks = 1024;

}  // namespace

void Clock::raise(size_t stream, uint64_t count) {
  if (counts_.size() <= stream) counts_.resize(stream + 1);
  counts_[stream] = std::max(counts_[stream], count);
}

void Clock::merge(const Clock& other) {
  for (size_t stream = other.counts_.size(); stream-- > 0;) raise(stream, other[stream]);
}

Stream& Scheduler::add_stream(int device, Stream::Kind kind, StickyError& error) {
  return streams_.emplace_back(Stream{streams_.size(), device, kind, &error});
}

Stream* Scheduler::find(const void* handle) {
  for (Stream& stream : streams_) {
    if (&stream == handle) return &stream;
  }
  return nullptr;
}

Position Scheduler::enqueue(Stream& stream, std::function<void(const Position&)> run,
                            bool is_kernel) {
  if (stream.tasks.size() == kMaxQueuedTasks) run_until(Clock(stream.tasks.front().position.clock));
  // Work runs only when the host waits for it, so the host knows of all that has finished.
  stream.clock.merge(finished_);
  if (stream.kind != Stream::kNonBlocking) {
    const Stream::Kind partner =
        stream.kind == Stream::kLegacy ? Stream::kBlocking : Stream::kLegacy;
    for (const Stream& other : streams_) {
      if (other.device == stream.device && other.kind == partner) stream.clock.merge(other.clock);
    }
  }
  stream.clock.raise(stream.index, stream.clock[stream.index] + 1);
  stream.queued_kernels += is_kernel;
  stream.tasks.push_back({{stream.index, stream.clock}, is_kernel, std::move(run)});
  return stream.tasks.back().position;
}

void Scheduler::run_until(const Clock& clock) {
  for (Stream& stream : streams_) {
    while (finished_[stream.index] < clock[stream.index]) run_next(stream);
  }
}

void Scheduler::run_next(Stream& stream) {
  const Stream::Task& task = stream.tasks.front();
  for (Stream& other : streams_) {
    if (&other == &stream) continue;
    while (finished_[other.index] < task.position.clock[other.index]) run_next(other);
  }
  if (!*stream.error) {
    try {
      task.run(task.position);
    } catch (const Fault& fault) {
      report_sticky(stream.error->emplace(to_error(fault)));
    } catch (const std::bad_alloc&) {
      report_sticky(stream.error->emplace(
          Error{CUDA_ERROR_LAUNCH_FAILED, "the host has too little memory to simulate this work"}));
    }
  }
  finished_.raise(stream.index, task.position.clock[stream.index]);
  stream.queued_kernels -= task.is_kernel;
  stream.tasks.pop_front();
}

void Scheduler::run_device(int device) {
  for (const Stream& stream : streams_) {
    if (stream.device == device) run_until(stream.clock);
  }
}

bool Scheduler::has_run(const Position& position) const {
  return finished_[position.stream] >= position.clock[position.stream];
}

bool Scheduler::precedes_all_pending(const Position& position) const {
  return has_run(position) && std::all_of(streams_.begin(), streams_.end(), [&](const Stream& s) {
           return s.tasks.empty() || position.precedes(s.tasks.front().position);
         });
}

bool Scheduler::has_kernels_beside(const Stream& stream) const {
  return std::any_of(streams_.begin(), streams_.end(), [&](const Stream& other) {
    return &other != &stream && other.device == stream.device && other.queued_kernels > 0;
  });
}

}  // namespace simulator
