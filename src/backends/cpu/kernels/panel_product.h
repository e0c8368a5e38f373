// Runs a float32 product whose right operand is made into panels a block at a time.
#pragma once

#include <algorithm>

#include "backends/cpu/kernels/product_blocks.h"
#include "core/interrupt.h"

namespace plait::cpu {

/// A block of the right operand.
struct Panels {
  const float* first = nullptr;
  /// From one panel to the next.
  int64_t stride = 0;
  /// What to fetch while the last of them is used, if they may have to come from memory.
  const float* next = nullptr;
};

struct PanelProduct {
  void (*multiply)(const ProductArgs<float>&) = nullptr;
  int64_t panel_width = 0;
  // The most that a block has.
  int64_t height = 0;
  int64_t width = 0;
  int64_t depth = 0;
  /// Each block starts at a multiple of this along the sum.
  int64_t depth_step = 1;
  BlockChain chain;

  /// Partial sums wait in the result, unless that may be the addend, which is read last.
  int64_t spare_elements(int64_t m, int64_t k, Epilogue epilogue) const {
    return epilogue.addend && k > depth ? m * width : 0;
  }

  /// `own` is the `rows` of the whole product, and `panels_of(depth, columns)` gives each block.
  template <class PanelsOf>
  void run(const ProductArgs<float>& own, Operands chain_operands, Range rows, Range columns,
           float* spare, const PanelsOf& panels_of) const {
    if (rows.size() == 0 || columns.size() == 0) return;
    StopCheck stop;
    for_each_block(columns, width, panel_width, [&](Range across) {
      const Rows<float> partial = own.addend != nullptr
                                      ? Rows<float>{spare, width}
                                      : Rows<float>{own.c + across.begin, own.c_row};
      for_each_block({0, own.k}, depth, depth_step, [&](Range along) {
        const Panels panels = panels_of(along, across);
        for_each_block({0, own.m}, height, kBlockRows, [&](Range down) {
          ProductArgs<float> args =
              block_of(own, down, across, along, {partial[down.begin], partial.stride});
          args.b = panels.first;
          args.b_row = panel_width;
          args.b_panel = panels.stride;
          if (down.begin == 0) args.next_panel = panels.next;
          multiply(args);
          if (along.end == own.k) {
            chain.run(chain_operands, {rows.begin + down.begin, rows.begin + down.end}, across);
          }
        });
        stop.after(own.m * across.size() * along.size() / panel_width + 1);
      });
    });
  }
};

/// The rows and columns of a result that one of `parts` computes.
inline std::pair<Range, Range> share_of_product(int64_t m, int64_t n, int64_t panel_width, int part,
                                                int parts) {
  if (n >= parts * panel_width && shares_columns(m / 2, n)) {
    return {{0, m}, share(n, part, parts, panel_width)};
  }
  return {share(m, part, parts, kBlockRows), {0, n}};
}

}  // namespace plait::cpu
