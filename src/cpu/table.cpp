#include "cpu/table.h"

#include <hwy/targets.h>

#include <atomic>
#include <vector>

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
    fill_reduce(table);
    fill_product(table);
    fill_window(table);
  }
  // Other users of Highway in this process share its choice, so let them make it again.
  hwy::GetChosenTarget().DeInit();
  return tables;
}

std::atomic<const Table*>& active() {
  static std::atomic<const Table*> table = runnable_tables().data();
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
