// Einstein summation, as diagonals, sums, and one matrix product for each operand after the first.
#include <algorithm>
#include <cctype>
#include <map>
#include <string>
#include <utility>

#include "ops/support.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linalg.h"
#include "plait/ops/reduction.h"
#include "plait/ops/shape.h"

namespace plait {
namespace {

/// One character for each axis. Those that an ellipsis stands for come before the letters.
using Labels = std::string;
constexpr std::string_view kEllipsisLabels = "0123456789:;";
static_assert(kEllipsisLabels.size() == kMaxRank);

bool has(std::string_view labels, char label) { return labels.find(label) != Labels::npos; }

template <class Keep>
Labels filtered(const Labels& labels, const Keep& keep) {
  Labels result;
  std::copy_if(labels.begin(), labels.end(), std::back_inserter(result), keep);
  return result;
}

struct Term {
  Tensor x;
  Labels labels;

  Ints axes_of(const Labels& wanted) const {
    Ints axes;
    for (const char label : wanted) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return axes;
  }
  Shape sizes_of(const Labels& wanted) const { return ops::sizes_at(x.shape(), axes_of(wanted)); }
  Tensor arranged(const Labels& order) const { return transpose(x, axes_of(order)); }
};

class Equation {
 public:
  Equation(std::string_view subscripts, const Tensors& operands) : subscripts_(subscripts) {
    std::string text(subscripts);
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    const std::string inputs = text.substr(0, arrow) + ',';
    if (std::count(inputs.begin(), inputs.end(), ',') != std::ssize(operands)) {
      reject(fmt::format("it is not for {} operands", operands.size()));
    }
    size_t start = 0;
    for (const Tensor& x : operands) {
      const size_t comma = inputs.find(',', start);
      add_term(x, inputs.substr(start, comma - start));
      start = comma + 1;
    }
    output = arrow == std::string::npos ? implied_output() : checked_output(text.substr(arrow + 2));
    for (Term& term : terms) term.x = broadcast_to(term.x, sizes_of(term.labels));
  }

  std::vector<Term> terms;
  Labels output;

 private:
  [[noreturn]] void reject(std::string_view reason) const {
    fail("einsum: cannot use '{}': {}.", subscripts_, reason);
  }

  /// With labels for `count` axes in place of the ellipsis, if there is one.
  Labels expanded(const std::string& text, int count) const {
    const size_t dots = std::min(text.find("..."), text.size());
    Labels labels = std::string(text).erase(dots, 3);
    if (!std::all_of(labels.begin(), labels.end(), [](uint8_t c) { return std::isalpha(c); })) {
      reject("a subscript is a letter, or one '...'");
    }
    if (dots == text.size() || count <= 0) return labels;
    return labels.insert(dots, kEllipsisLabels.substr(kMaxRank - count));
  }

  void add_term(const Tensor& x, const std::string& text) {
    const Labels labels = expanded(text, x.rank() + 3 - static_cast<int>(text.size()));
    if (std::ssize(labels) != x.rank()) reject(fmt::format("'{}' is not for {}", text, x.shape()));
    for (int axis = 0; axis < x.rank(); ++axis) {
      const Dim& size = x.shape()[axis];
      Dim& known = sizes_.try_emplace(labels[axis], size).first->second;
      const bool repeated = std::cmp_less(labels.find(labels[axis]), axis);
      if (repeated ? !decide(size == x.shape()[labels.find(labels[axis])]) : !unify(known, size)) {
        reject(fmt::format("axis {} of {} is not {}", axis, x.shape(), known));
      }
    }
    all_labels_ += labels;
    terms.push_back({x, labels});
  }

  /// As in broadcasting, a size of 1 gives way.
  static bool unify(Dim& known, const Dim& size) {
    if (proven(size == 1) ||
        (!proven(known == 1) && (decide(known == size) || decide(size == 1)))) {
      return true;
    }
    return decide(std::exchange(known, size) == 1);
  }

  Shape sizes_of(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  Labels ellipsis() const {
    return filtered(Labels(kEllipsisLabels), [&](char label) { return sizes_.contains(label); });
  }

  Labels implied_output() const {
    Labels labels = filtered(all_labels_, [&](char label) {
      return !has(kEllipsisLabels, label) && all_labels_.find(label) == all_labels_.rfind(label);
    });
    std::sort(labels.begin(), labels.end());
    return ellipsis() + labels;
  }

  Labels checked_output(const std::string& text) const {
    Labels labels = expanded(text, static_cast<int>(ellipsis().size()));
    if (labels.find(ellipsis()) == Labels::npos) reject("the output lacks '...'");
    for (const char label : labels) {
      if (!sizes_.contains(label) || labels.find(label) != labels.rfind(label)) {
        reject(fmt::format("the output's '{}' is repeated, or in no operand", label));
      }
    }
    return labels;
  }

  std::string_view subscripts_;
  Labels all_labels_;
  std::map<char, Dim> sizes_;
};

/// With each label once, and only those that are `needed`.
Term reduced(Term term, const Labels& needed) {
  for (size_t first = 0; first < term.labels.size();) {
    const char label = term.labels[first];
    const size_t second = term.labels.find(label, first + 1);
    if (second == Labels::npos) {
      ++first;
      continue;
    }
    term.x = diagonal(term.x, 0, static_cast<int>(first), static_cast<int>(second));
    term.labels.erase(second, 1).erase(first, 1).push_back(label);
  }
  const Labels unneeded = filtered(term.labels, [&](char label) { return !has(needed, label); });
  if (unneeded.empty()) return term;
  return {ops::in_dtype(sum(term.x, term.axes_of(unneeded)), term.x.dtype()),
          filtered(term.labels, [&](char label) { return has(needed, label); })};
}

Term contracted(const Term& a, const Term& b, const Labels& needed) {
  const Labels shared = filtered(a.labels, [&](char label) { return has(b.labels, label); });
  const Labels batch = filtered(shared, [&](char label) { return has(needed, label); });
  const Labels summed = filtered(shared, [&](char label) { return !has(needed, label); });
  const Labels rows = filtered(a.labels, [&](char label) { return !has(shared, label); });
  const Labels columns = filtered(b.labels, [&](char label) { return !has(shared, label); });
  const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
    return reshape(term.arranged(batch + down + across),
                   ops::joined(term.sizes_of(batch),
                               {product(term.sizes_of(down)), product(term.sizes_of(across))}));
  };
  const Tensor left = matrices(a, rows, summed);
  const Tensor right = matrices(b, summed, columns);
  return {reshape(summed.empty() ? left * right : matmul(left, right),
                  ops::joined(a.sizes_of(batch + rows), b.sizes_of(columns))),
          batch + rows + columns};
}

}  // namespace

Tensor einsum(std::string_view subscripts, const Tensors& operands) {
  if (operands.empty()) fail("einsum: needs at least one operand.");
  Tensors inputs = ops::promoted("einsum", operands);
  const DType dtype = inputs[0].dtype();
  std::transform(inputs.begin(), inputs.end(), inputs.begin(), ops::widened);
  const Equation equation(subscripts, inputs);
  const auto needed_from = [&](size_t first) {
    Labels labels = equation.output;
    for (size_t i = first; i < equation.terms.size(); ++i) labels += equation.terms[i].labels;
    return labels;
  };
  Term result = reduced(equation.terms[0], needed_from(1));
  for (size_t i = 1; i < equation.terms.size(); ++i) {
    const Labels later = needed_from(i + 1);
    result = contracted(result, reduced(equation.terms[i], later + result.labels), later);
  }
  return ops::narrowed(result.arranged(equation.output), dtype);
}

}  // namespace plait
