#include "trace/numerics.h"

#include <algorithm>
#include <cmath>

#include "ir/graph.h"
#include "ir/rules/rules.h"
#include "plait/debug.h"
#include "trace/origin.h"
#include "trace/tensor_data.h"

namespace plait {
namespace {

thread_local int open_checks = 0;

enum class Health : uint8_t { Finite, Infinite, NotANumber };

Health health_of(const Tensor& x) {
  Health worst = Health::Finite;
  if (!is_float(x.dtype())) return worst;
  for (const double value : x.to_vector<double>()) {
    if (std::isnan(value)) return Health::NotANumber;
    if (std::isinf(value)) worst = Health::Infinite;
  }
  return worst;
}

}  // namespace

NumericsCheck::NumericsCheck() { ++open_checks; }
NumericsCheck::~NumericsCheck() { --open_checks; }

bool is_checking_numerics() { return open_checks > 0; }

void check_result(ir::Primitive primitive, const ir::Attributes& attributes,
                  std::span<const Tensor> inputs, const Tensor& result) {
  if (ir::is_view(primitive)) return;
  // An op that only passes on what it was given is not the cause, and masks are meant to be
  // infinite.
  const Health health = health_of(result);
  if (health == Health::Finite || std::any_of(inputs.begin(), inputs.end(), [&](const Tensor& x) {
        return health_of(x) >= health;
      })) {
    return;
  }
  const auto origin = current_origin();
  const auto [location, layer] = origin ? *origin : ir::Origin{};
  fail<FloatingPointError>("{}: made {} in a {}{}{}.",
                           ir::describe({primitive, {}, {}, attributes}),
                           health == Health::Infinite ? "an infinity" : "a NaN", type_of(result),
                           layer.empty() ? "" : fmt::format(", in layer '{}'", layer),
                           location.empty() ? "" : fmt::format(", at {}", location));
}

}  // namespace plait
