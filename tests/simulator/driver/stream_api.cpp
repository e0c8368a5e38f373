// The entry points for streams and events.

#include "driver/driver.h"

using namespace simulator;

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return with_device([&](Driver& driver, Device& device) {
    if (flags > CU_STREAM_NON_BLOCKING) refuse(CUDA_ERROR_INVALID_VALUE, "unknown stream flags");
    const Stream::Kind kind = flags == CU_STREAM_DEFAULT ? Stream::kBlocking : Stream::kNonBlocking;
    *stream =
        reinterpret_cast<CUstream>(&driver.scheduler.add_stream(device.index, kind, device.error));
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return with_device([&](Driver& driver, Device&) {
    Stream& stream = driver.stream(handle);
    // As a task, so that the legacy stream waits for the blocking streams.
    driver.scheduler.run_until(driver.scheduler.enqueue(stream, [](const Position&) {}).clock);
    driver.finish_synchronization(driver.devices[stream.device]);
  });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned flags) {
  return with_device([&](Driver& driver, Device&) {
    if (flags != 0) refuse(CUDA_ERROR_INVALID_VALUE, "the flags of cuStreamWaitEvent must be 0");
    Stream& stream = driver.stream(handle);
    if (const auto& record = driver.events[event].record)
      stream.clock.merge(record->position.clock);
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return with_device([&](Driver& driver, Device& device) {
    const bool is_timed = (flags & CU_EVENT_DISABLE_TIMING) == 0;
    *event = reinterpret_cast<CUevent>(&driver.events.add({device.index, is_timed}));
  });
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  return with_device([&](Driver& driver, Device&) {
    Event& event = driver.events[handle];
    Stream& stream = driver.stream(stream_handle);
    if (event.device != stream.device) {
      refuse(CUDA_ERROR_INVALID_HANDLE, "the event and the stream belong to different devices");
    }
    event.record = std::make_shared<Event::Record>();
    event.record->position =
        driver.scheduler.enqueue(stream, [record = event.record](const Position&) {
          record->time = std::chrono::steady_clock::now();
        });
  });
}

// The first query of pending work finds it unfinished. The second runs it, so that polling ends.
CUresult cuEventQuery(CUevent handle) {
  bool is_ready = true;
  const CUresult result = with_device([&](Driver& driver, Device&) {
    const Event& event = driver.events[handle];
    if (!event.record || driver.scheduler.has_run(event.record->position)) return;
    is_ready = std::exchange(event.record->was_polled, true);
    if (is_ready) driver.scheduler.run_until(event.record->position.clock);
    if (const StickyError& error = driver.devices[event.device].error) throw Error(*error);
  });
  return result == CUDA_SUCCESS && !is_ready ? CUDA_ERROR_NOT_READY : result;
}

CUresult cuEventSynchronize(CUevent handle) {
  return with_device([&](Driver& driver, Device&) {
    const Event& event = driver.events[handle];
    if (event.record) driver.scheduler.run_until(event.record->position.clock);
    driver.finish_synchronization(driver.devices[event.device]);
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return with_device([&](Driver& driver, Device&) {
    const auto time_of = [&](CUevent handle) {
      const Event& event = driver.events[handle];
      if (!event.is_timed || !event.record) {
        refuse(CUDA_ERROR_INVALID_HANDLE, "the event has no timing, or was never recorded");
      }
      if (!driver.scheduler.has_run(event.record->position)) {
        refuse(CUDA_ERROR_NOT_READY, "the event has not been waited for");
      }
      return event.record->time;
    };
    *milliseconds = std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  });
}

// From CUDA 13, cuda.h gives the function above the suffix _v2. Drivers export both names.
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}
#endif

CUresult cuEventDestroy(CUevent event) {
  return with_device([&](Driver& driver, Device&) { driver.events.remove(event); });
}
