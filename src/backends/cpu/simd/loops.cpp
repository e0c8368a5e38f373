#include "backends/cpu/simd/loops.h"

#include <hwy/targets.h>

#include <atomic>
#include <cstdlib>
#include <vector>

#include "core/fail.h"
#include "plait/system.h"

namespace plait::cpu {
namespace {

std::string_view name_of_target(int64_t target) {
  if (target == HWY_AVX3) return "AVX-512";
  if (target == HWY_SCALAR) return "portable";
  return HWY_ARCH_ARM ? "NEON" : hwy::TargetName(target);
}

std::vector<SimdLoops> make_tables() {
  std::vector<SimdLoops> tables;
  // The static target runs wherever the program does, though old versions of Highway report NEON
  // only on a chip with AES.
  const int64_t runnable = (hwy::SupportedTargets() & HWY_TARGETS) | HWY_STATIC_TARGET;
  for (int64_t rest = runnable; rest != 0; rest &= rest - 1) {
    const int64_t target = rest & -rest;
    hwy::GetChosenTarget().Update(target);
    SimdLoops& table = tables.emplace_back();
    table.name = name_of_target(target);
    fill_elementwise(table);
    fill_math(table);
    fill_chain(table);
    fill_reduce(table);
    fill_largest(table);
    fill_product(table);
    fill_integer_product(table);
    fill_expand(table);
    fill_window(table);
    fill_depthwise(table);
    fill_winograd(table);
  }
  // Other users of Highway in this process share its choice, so let them make it again.
  hwy::GetChosenTarget().DeInit();
  return tables;
}

const SimdLoops* requested_table() {
  const char* requested = std::getenv("PLAIT_SIMD");
  if (requested == nullptr || *requested == 0) return runnable_tables().data();
  std::string names;
  for (const SimdLoops& table : runnable_tables()) {
    if (table.name == requested) return &table;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", table.name);
  }
  fail("PLAIT_SIMD is '{}', but this machine runs only these: {}.", requested, names);
}

std::atomic<const SimdLoops*>& active() {
  static std::atomic<const SimdLoops*> table = requested_table();
  return table;
}

}  // namespace

std::span<const SimdLoops> runnable_tables() {
  static const std::vector<SimdLoops> tables = make_tables();
  return tables;
}

const SimdLoops& active_loops() { return *active().load(std::memory_order_relaxed); }
void set_active_loops(const SimdLoops& table) { active() = &table; }

}  // namespace plait::cpu

std::string_view plait::simd_target() { return cpu::active_loops().name; }
