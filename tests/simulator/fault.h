// The mistakes that the simulator finds in kernels and in the order of work.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

namespace simulator {

enum class FaultKind {
  kInvalidPtx,
  kUnknownInstruction,
  kUnwrittenRead,
  kRace,
  kDivergentBarrier,
  kMissingLanes,
  kMisalignedAccess,
  kOverrun,
  kIllegalAddress,
  kMissingSynchronisation,
  kTrap,
};

constexpr std::string_view name_of(FaultKind kind) {
  switch (kind) {
    case FaultKind::kInvalidPtx: return "invalid PTX";
    case FaultKind::kUnknownInstruction: return "unknown instruction";
    case FaultKind::kUnwrittenRead: return "unwritten read";
    case FaultKind::kRace: return "race";
    case FaultKind::kDivergentBarrier: return "divergent barrier";
    case FaultKind::kMissingLanes: return "missing lanes";
    case FaultKind::kMisalignedAccess: return "misaligned access";
    case FaultKind::kOverrun: return "overrun";
    case FaultKind::kIllegalAddress: return "illegal address";
    case FaultKind::kMissingSynchronisation: return "missing synchronisation";
    case FaultKind::kTrap: return "trap";
  }
  return "fault";
}

// Thrown where the mistake is seen. Each layer above adds what it knows of the place.
struct Fault {
  FaultKind kind;
  std::string detail;
  int lane = -1;  // Negative if no one lane is to blame.
  int line = 0;   // Of the PTX.

  std::string describe() const { return fmt::format("{}: {}", name_of(kind), detail); }
};

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(FaultKind kind, fmt::format_string<Args...> format,
                                                 Args&&... args) {
  throw Fault{kind, fmt::format(format, std::forward<Args>(args)...)};
}

}  // namespace simulator
