#include "runtime/record/op_log.h"

#include <cmath>

#include "runtime/evaluate.h"

namespace plait::runtime {

void OpLog::add(const ir::Node& node, const Array& result) {
  const auto& origin = node.attributes.origin;
  if (!origin || origin->location.empty() || result.dtype() == DType::String) return;
  Entry& entry = entries_.emplace_back(Entry{describe(node), origin->location, result.sizes()});
  const Array values = copy_as(result, DType::Float64);
  for (int64_t i = 0, count = values.layout().count(); i < count; ++i) {
    const double value = values.data_as<double>()[i];
    if (!std::isfinite(value)) continue;
    entry.total += value * (1 + static_cast<double>(i % 7) / 7);
    entry.magnitude += std::abs(value);
  }
}

}  // namespace plait::runtime
