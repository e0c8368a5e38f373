#include "driver/error.h"

#include <atomic>

namespace simulator {
namespace {

struct Description {
  CUresult code;
  const char* name;
  const char* text;
};

#define SIMULATOR_CODE(code, text) \
  { code, #code, text }
constexpr Description kDescriptions[] = {
    SIMULATOR_CODE(CUDA_SUCCESS, "no error"),
    SIMULATOR_CODE(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    SIMULATOR_CODE(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    SIMULATOR_CODE(CUDA_ERROR_NOT_INITIALIZED, "the driver is not initialised in this process"),
    SIMULATOR_CODE(CUDA_ERROR_NO_DEVICE, "there is no device"),
    SIMULATOR_CODE(CUDA_ERROR_INVALID_DEVICE, "no such device"),
    SIMULATOR_CODE(CUDA_ERROR_INVALID_IMAGE, "invalid module image"),
    SIMULATOR_CODE(CUDA_ERROR_INVALID_CONTEXT, "invalid context"),
    SIMULATOR_CODE(CUDA_ERROR_INVALID_PTX, "invalid PTX"),
    SIMULATOR_CODE(CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
    SIMULATOR_CODE(CUDA_ERROR_NOT_FOUND, "no such symbol"),
    SIMULATOR_CODE(CUDA_ERROR_NOT_READY, "the work has not finished"),
    SIMULATOR_CODE(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal address"),
    SIMULATOR_CODE(CUDA_ERROR_ILLEGAL_INSTRUCTION, "illegal instruction"),
    SIMULATOR_CODE(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    SIMULATOR_CODE(CUDA_ERROR_LAUNCH_FAILED, "a launch failed"),
    SIMULATOR_CODE(CUDA_ERROR_NOT_SUPPORTED, "not supported"),
};
#undef SIMULATOR_CODE

// A caller may keep the text of an error for ever, so none is freed.
thread_local const Error* last_error = nullptr;
std::atomic<const Error*> sticky_error = nullptr;

const Description* find_description(CUresult code) {
  for (const Description& description : kDescriptions) {
    if (description.code == code) return &description;
  }
  return nullptr;
}

}  // namespace

Error to_error(const Fault& fault) {
  switch (fault.kind) {
    case FaultKind::kInvalidPtx:
    case FaultKind::kUnknownInstruction: return {CUDA_ERROR_INVALID_PTX, fault.describe()};
    case FaultKind::kMisalignedAccess: return {CUDA_ERROR_MISALIGNED_ADDRESS, fault.describe()};
    case FaultKind::kOverrun:
    case FaultKind::kIllegalAddress: return {CUDA_ERROR_ILLEGAL_ADDRESS, fault.describe()};
    default: return {CUDA_ERROR_LAUNCH_FAILED, fault.describe()};
  }
}

CUresult report(const Error& error) {
  if (!last_error || last_error->code != error.code || last_error->message != error.message) {
    last_error = new Error(error);
  }
  return error.code;
}

void report_sticky(const Error& error) { sticky_error = new Error(error); }

}  // namespace simulator

using namespace simulator;

CUresult cuGetErrorName(CUresult error, const char** name) {
  const Description* description = find_description(error);
  *name = description ? description->name : nullptr;
  return description ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  for (const Error* known : {last_error, sticky_error.load()}) {
    if (!known || known->code != error) continue;
    *text = known->message.c_str();
    return CUDA_SUCCESS;
  }
  const Description* description = find_description(error);
  *text = description ? description->text : nullptr;
  return description ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
