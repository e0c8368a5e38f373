#include "driver/host_access.h"

#include <unistd.h>

#include <csignal>
#include <string_view>

namespace simulator {
namespace {

uint64_t guarded_begin = 0;
uint64_t guarded_end = 0;
struct sigaction previous_action;

void on_segmentation_fault(int signal, siginfo_t* info, void* context) {
  const auto address = reinterpret_cast<uint64_t>(info->si_addr);
  if (address >= guarded_begin && address < guarded_end) {
    constexpr std::string_view kMessage =
        "CUDA simulator: host access of device memory: the host read or wrote through a device "
        "pointer. Copy the bytes with cuMemcpy instead.\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  }
  if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
    previous_action.sa_sigaction(signal, info, context);
  } else {
    sigaction(SIGSEGV, &previous_action, nullptr);
    raise(SIGSEGV);  // It is delivered when this handler returns.
  }
}

}  // namespace

void report_host_accesses(uint64_t begin, uint64_t end) {
  guarded_begin = begin;
  guarded_end = end;
  struct sigaction action {};
  action.sa_sigaction = on_segmentation_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &previous_action);
}

}  // namespace simulator
