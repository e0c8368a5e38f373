#include "cpu/table.h"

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
  if (target == HWY_SCALAR || target == HWY_EMU128) return "portable";
  return hwy::TargetName(target);
}

std::vector<Table> make_tables() {
  std::vector<Table> tables;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::GetChosenTarget().Update(target);
    Table& table = tables.emplace_back();
    table.name = name_of_target(target);
    fill_elementwise(table);
    fill_math(table);
    fill_chain(table);
    fill_reduce(table);
    fill_largest(table);
    fill_product(table);
    fill_window(table);
  }
  // Other users of Highway in this process share its choice, so let them make it again.
  hwy::GetChosenTarget().DeInit();
  return tables;
}

const Table* requested_table() {
  const char* requested = std::getenv("PLAIT_SIMD");
  if (requested == nullptr || *requested == 0) return runnable_tables().data();
  std::string names;
  for (const Table& table : runnable_tables()) {
    if (table.name == requested) return &table;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", table.name);
  }
  fail("PLAIT_SIMD is '{}', but this machine runs only these: {}.", requested, names);
}

std::atomic<const Table*>& active() {
  static std::atomic<const Table*> table = requested_table();
  return table;
}

}  // namespace

std::span<const Table> runnable_tables() {
  static const std::vector<Table> tables = make_tables();
  return tables;
}

const Table& active_table() { return *active().load(std::memory_order_relaxed); }
void set_active_table(const Table& table) { active() = &table; }

}  // namespace plait::cpu

std::string_view plait::simd_target() { return cpu::active_table().name; }
