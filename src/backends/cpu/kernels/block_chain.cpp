#include "backends/cpu/kernels/block_chain.h"

#include "backends/cpu/simd/loops.h"
#include "core/allocator.h"

namespace plait::cpu {

using Kind = ChainPlace::Kind;

BlockChain::BlockChain(const Formula& formula, std::span<const Layout> others, int64_t columns)
    : loop_(active_loops().chain),
      places_{{Kind::Read, columns}},
      others_(others.size()),
      columns_(columns) {
  for (const Layout& other : others) {
    places_.push_back(
        {other.rank() == 0 ? Kind::Repeated : Kind::Read, other.rank() > 1 ? columns : 0});
    has_row_ = has_row_ || other.rank() == 1;
  }
  places_.push_back({Kind::Written, columns});
  steps_ = assemble_chain(formula, places_);
}

void BlockChain::run_steps(Operands operands, Range rows, Range columns) const {
  constexpr int64_t kLargestBlock = kChainVectors * kAlignment / sizeof(float);
  alignas(kAlignment) float temporaries[Formula::kMostTerms][kLargestBlock];
  float* at[kMostChainPlaces];
  const size_t count = others_ + 2;
  for (size_t i = 0; i < count; ++i) {
    at[i] = reinterpret_cast<float*>(operands[i == 0 ? others_ : i - 1]);
    if (places_[i].kind != Kind::Repeated)
      at[i] += rows.begin * places_[i].row_stride + columns.begin;
  }
  for (size_t i = count; i < places_.size(); ++i) at[i] = temporaries[i - count];
  const bool joins_rows = columns.size() == columns_ && !has_row_;
  loop_({steps_,
         {places_.data(), count},
         {at, places_.size()},
         joins_rows ? 1 : rows.size(),
         joins_rows ? rows.size() * columns_ : columns.size()});
}

}  // namespace plait::cpu
