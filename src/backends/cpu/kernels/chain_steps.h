// A formula as steps of a machine whose one register is a block of vectors. Most terms take the one
// before them from there, and so touch memory at most once.
#pragma once

#include <span>
#include <vector>

#include "core/formula.h"

namespace plait::cpu {

/// Enough that choosing a step costs less than doing it, and half of AVX2's registers.
inline constexpr int kChainVectors = 8;

/// A row of floats that steps read or write.
struct ChainPlace {
  enum class Kind : uint8_t {
    Read,
    Written,
    /// One element, for the whole row.
    Repeated,
    /// One block, for a term that is needed again later.
    Temporary,
  };

  Kind kind = Kind::Read;
  /// In elements.
  int64_t row_stride = 0;
};

/// An opcode that takes many instructions, on `count` adjacent elements. `out` may be `in`.
using LongFunction = void (*)(const float* in, float* out, int64_t count);

struct ChainStep {
  struct Operand {
    uint8_t place = 0;
    /// All ones if the address moves along the row, else 0.
    int8_t moves = 0;
    bool repeats = false;
  };

  Opcode opcode{};
  /// Whether the register is first loaded from `first`, and last stored to `result`.
  bool loads = false;
  bool stores = false;
  /// Whether the register is the opcode's second operand, and `second` its first.
  bool swapped = false;
  Operand first;
  Operand second;
  Operand third;
  Operand result;
  LongFunction function = nullptr;
};

struct ChainArgs {
  std::span<const ChainStep> steps;
  /// The inputs and results. Temporaries follow them in `at`.
  std::span<const ChainPlace> places;
  /// By place, its first row. The loop moves them on.
  std::span<float*> at;
  int64_t rows = 0;
  int64_t columns = 0;
};

inline constexpr int kMostChainPlaces = Formula::kMostOperands + Formula::kMostTerms;

/// `places` has the formula's inputs and results, and gains the temporaries that the steps need.
std::vector<ChainStep> assemble_chain(const Formula& formula, std::vector<ChainPlace>& places);

}  // namespace plait::cpu
