// Gives `einsum` an equation and operands that fit it, and checks the result against plain loops.
#include <map>
#include <numeric>
#include <set>

#include "fuzz/support.h"
#include "plait/ops/linalg.h"

namespace plait::testing {
namespace {

/// The labels of the axes that an ellipsis may stand for. They sort before the letters.
constexpr std::string_view kEllipsis = "012";

int64_t size_of_label(char label) { return 1 + static_cast<uint8_t>(label) % 3; }

std::string expanded(std::string term, int axes) {
  const size_t dots = term.find("...");
  return dots == std::string::npos ? term : term.replace(dots, 3, kEllipsis.substr(3 - axes));
}

struct Operand {
  std::string labels;
  Ints sizes;
  std::vector<double> values;

  explicit Operand(std::string own) : labels(std::move(own)) {
    for (const char label : labels) sizes.push_back(size_of_label(label));
    values.resize(product(sizes));
  }

  double& at(const std::map<char, int64_t>& index) {
    int64_t offset = 0;
    for (int axis = 0; axis < sizes.size(); ++axis) {
      offset = offset * sizes[axis] + index.at(labels[axis]);
    }
    return values[offset];
  }
};

void sum_products(std::vector<Operand>& operands, Operand& result, std::string_view unbound,
                  std::map<char, int64_t>& index) {
  if (unbound.empty()) {
    double term = 1;
    for (Operand& operand : operands) term *= operand.at(index);
    result.at(index) += term;
    return;
  }
  for (int64_t& i = index[unbound[0]] = 0; i < size_of_label(unbound[0]); ++i) {
    sum_products(operands, result, unbound.substr(1), index);
  }
}

void fuzz(Input input) {
  std::string equation = input.bytes;
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow) + ',';
  const bool has_wrong_operands = input.below(8) == 7;
  std::vector<Operand> operands;
  std::multiset<char> uses;
  Tensors tensors;
  for (size_t at = 0, end = 0; (end = left.find(',', at)) != std::string::npos; at = end + 1) {
    const std::string labels = expanded(left.substr(at, end - at), input.below(4));
    if (labels.size() > 6 || operands.size() == 4) return;
    Operand& operand = operands.emplace_back(has_wrong_operands ? left.substr(0, at % 4) : labels);
    std::iota(operand.values.begin(), operand.values.end(), static_cast<double>(operands.size()));
    tensors.push_back(Tensor::from(operand.values, operand.sizes));
    uses.insert(labels.begin(), labels.end());
  }
  std::string all, implied;
  std::unique_copy(uses.begin(), uses.end(), std::back_inserter(all));
  if (all.size() > 8) return;
  const auto result = unless_refused([&] { return einsum(input.bytes, tensors); });
  if (!result || has_wrong_operands) return;

  int broadcast_axes = 0;
  for (const char label : all) {
    const bool is_broadcast = kEllipsis.find(label) != std::string::npos;
    broadcast_axes += is_broadcast ? 1 : 0;
    if (is_broadcast || uses.count(label) == 1) implied += label;
  }
  Operand expected(
      arrow == std::string::npos ? implied : expanded(equation.substr(arrow + 2), broadcast_axes));
  std::map<char, int64_t> index;
  sum_products(operands, expected, all, index);
  require(
      result->array().sizes() == expected.sizes && result->to_vector<double>() == expected.values,
      "einsum gives the sum of the products");
}

}  // namespace
}  // namespace plait::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  plait::testing::fuzz({data, size});
  return 0;
}
