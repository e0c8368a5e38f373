#include "backends/cpu/kernels/chain_steps.h"

#include <numeric>

#include "backends/cpu/simd/loops.h"

namespace plait::cpu {
namespace {

using Kind = ChainPlace::Kind;

class Assembler {
 public:
  Assembler(const Formula& formula, std::vector<ChainPlace>& places)
      : formula_(formula),
        places_(places),
        place_of_(formula.inputs + formula.terms.size(), kNowhere),
        last_load_(place_of_.size(), -1) {
    std::iota(place_of_.begin(), place_of_.begin() + formula.inputs, 0);
    for (int i = 0; i < std::ssize(formula.results); ++i) {
      place_of_[formula.inputs + formula.results[i].term] = formula.inputs + i;
    }
    for (int term = 0; term < std::ssize(formula.terms); ++term) {
      for (int i = 0; i < info(formula.terms[term].opcode).arity; ++i) {
        if (i != in_register(term)) last_load_[formula.terms[term].operands[i]] = term;
      }
    }
  }

  ChainStep step_for(int term) {
    auto [opcode, operands, dtype] = formula_.terms[term];
    ChainStep step{opcode, in_register(term) < 0};
    step.function = active_loops().long_functions[index_of(opcode)];
    step.swapped = in_register(term) == 1;
    if (step.swapped) std::swap(operands[0], operands[1]);
    if (step.loads) step.first = load(operands[0], term);
    if (operands[1] >= 0) step.second = load(operands[1], term);
    if (operands[2] >= 0) step.third = load(operands[2], term);

    const int value = formula_.inputs + term;
    if (place_of_[value] == kNowhere && last_load_[value] >= 0) place_of_[value] = temporary();
    step.stores = place_of_[value] != kNowhere;
    if (step.stores) step.result = operand_at(place_of_[value]);
    return step;
  }

 private:
  static constexpr int kNowhere = -1;

  /// Which operand of a term is the term before it, or -1.
  int in_register(int term) const {
    const auto& [opcode, operands, dtype] = formula_.terms[term];
    const int previous = formula_.inputs + term - 1;
    if (term == 0) return -1;
    if (operands[0] == previous) return 0;
    return info(opcode).arity == 2 && operands[1] == previous ? 1 : -1;
  }

  ChainStep::Operand operand_at(int place) const {
    const Kind kind = places_[place].kind;
    const bool moves = kind == Kind::Read || kind == Kind::Written;
    return {static_cast<uint8_t>(place), static_cast<int8_t>(moves ? -1 : 0),
            kind == Kind::Repeated};
  }

  ChainStep::Operand load(int value, int term) {
    const int place = place_of_[value];
    if (places_[place].kind == Kind::Temporary && last_load_[value] == term) {
      last_load_[value] = -1;
      free_.push_back(place);
    }
    return operand_at(place);
  }

  int temporary() {
    if (free_.empty()) {
      places_.push_back({Kind::Temporary});
      return static_cast<int>(places_.size()) - 1;
    }
    const int place = free_.back();
    free_.pop_back();
    return place;
  }

  const Formula& formula_;
  std::vector<ChainPlace>& places_;
  /// By value.
  std::vector<int> place_of_;
  std::vector<int> last_load_;
  std::vector<int> free_;
};

}  // namespace

std::vector<ChainStep> assemble_chain(const Formula& formula, std::vector<ChainPlace>& places) {
  Assembler assembler(formula, places);
  std::vector<ChainStep> steps;
  steps.reserve(formula.terms.size());
  for (int term = 0; term < std::ssize(formula.terms); ++term) {
    steps.push_back(assembler.step_for(term));
  }
  return steps;
}

}  // namespace plait::cpu
