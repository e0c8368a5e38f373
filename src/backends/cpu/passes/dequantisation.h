// Recognises a matrix of floats that is computed from small integers: unpack, subtract, scale.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace plait::cpu {

constexpr bool is_byte(DType dtype) { return dtype == DType::Int8 || dtype == DType::UInt8; }

/// The zeros or the scales of a quantised matrix.
struct GroupTable {
  /// One row, or one for each group. There is none if they are all 0, or all 1.
  ir::Value value = ir::kNoValue;
  /// The conversions and roundings that follow the choice of a row, the last first.
  std::vector<const ir::Node*> steps;
};

struct Dequantisation {
  /// Of one byte each, and in any shape that has `rows` by `columns` of them in order.
  ir::Value codes = ir::kNoValue;
  int64_t rows = 0;
  int64_t columns = 0;
  GroupTable zeros;
  GroupTable scales;
  /// Whether the codes are divided by the scales.
  bool divides = false;
  /// The group of each row, unless there is only one.
  ir::Value groups = ir::kNoValue;
  ir::Coding coding;
};

std::optional<Dequantisation> find_dequantisation(const ir::Graph& graph, ir::Value matrix);

}  // namespace plait::cpu
