// The formula that ends a product's epilogue. It runs on a block of the result, where that lies.
#pragma once

#include <span>
#include <vector>

#include "backends/cpu/kernels/chain_steps.h"
#include "core/arithmetic.h"
#include "core/kernel.h"
#include "plait/array.h"

namespace plait::cpu {

class BlockChain {
 public:
  /// One that does nothing.
  BlockChain() = default;
  /// The formula's first input is the result, a matrix of `columns`. `others` are contiguous: each
  /// is a scalar, a row, or like the result.
  BlockChain(const Formula& formula, std::span<const Layout> others, int64_t columns);

  /// `operands` are the others, and then the result.
  void run(Operands operands, Range rows, Range columns) const {
    if (!steps_.empty() && rows.size() > 0 && columns.size() > 0)
      run_steps(operands, rows, columns);
  }

 private:
  void run_steps(Operands operands, Range rows, Range columns) const;

  void (*loop_)(const ChainArgs&) = nullptr;
  std::vector<ChainStep> steps_;
  /// The result, the others, the result again, and temporaries.
  std::vector<ChainPlace> places_;
  size_t others_ = 0;
  int64_t columns_ = 0;
  bool has_row_ = false;
};

}  // namespace plait::cpu
