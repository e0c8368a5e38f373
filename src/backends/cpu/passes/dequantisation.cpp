#include "backends/cpu/passes/dequantisation.h"

#include <algorithm>
#include <bit>

#include "compile/rewriter.h"

namespace plait::cpu {
namespace {

using namespace compile;
using ir::Primitive;
using ir::Value;

struct CodeRange {
  int64_t lowest;
  int64_t highest;
};

/// Bounds on integers, from how they were taken out of their bytes. It looks at `budget` nodes.
CodeRange range_of(const ir::Graph& graph, Value value, int& budget) {
  constexpr int64_t kLarge = int64_t{1} << 14;
  const DType dtype = graph.type(value).dtype;
  const CodeRange any = dtype == DType::Int8    ? CodeRange{-128, 127}
                        : dtype == DType::UInt8 ? CodeRange{0, 255}
                                                : CodeRange{-kLarge, kLarge};
  const ir::Node* node = graph.producer(value);
  if (node == nullptr || !is_integer(dtype) || --budget < 0) return any;
  // A wider dtype's `any` only stands for "unknown", so nothing may be derived from it.
  const auto checked = [&](CodeRange range) {
    const int64_t floor = is_byte(dtype) ? any.lowest : 0;
    return range.lowest >= floor && range.highest <= (is_byte(dtype) ? any.highest : 255) ? range
                                                                                          : any;
  };
  const auto of = [&](size_t i) { return range_of(graph, node->inputs[i], budget); };
  if (const auto number = number_of(graph, value)) {
    const auto whole = static_cast<int64_t>(std::clamp<double>(*number, -kLarge, kLarge));
    return checked({whole, whole});
  }
  if (ir::is_view(node->primitive) || node->primitive == Primitive::Convert) return checked(of(0));
  if (node->primitive == Primitive::Concatenate) {
    CodeRange all = of(0);
    for (size_t i = 1; i < node->inputs.size(); ++i) {
      const CodeRange part = of(i);
      all = {std::min(all.lowest, part.lowest), std::max(all.highest, part.highest)};
    }
    return checked(all);
  }
  if (!node->is(Opcode::And) && !node->is(Opcode::Xor) && !node->is(Opcode::Subtract)) return any;
  const CodeRange b = of(1);
  if (b.lowest < 0) return any;
  if (node->is(Opcode::And)) return {0, b.highest};
  const CodeRange a = of(0);
  if (node->is(Opcode::Subtract)) return checked({a.lowest - b.highest, a.highest - b.lowest});
  if (a.lowest < 0) return any;
  const auto bits = static_cast<uint64_t>(std::max(a.highest, b.highest));
  return checked({0, static_cast<int64_t>(std::bit_ceil(bits + 1)) - 1});
}

class Recogniser {
 public:
  explicit Recogniser(const ir::Graph& graph) : graph_(graph) {}

  std::optional<Dequantisation> run(Value matrix) && {
    const ir::Type& type = graph_.type(matrix);
    if (type.rank() != 2 || type.dtype != DType::Float32) return {};
    found_.rows = type.shape[0].constant().value_or(0);
    found_.columns = type.shape[1].constant().value_or(0);
    if (found_.rows == 0 || found_.columns == 0) return {};
    Value value = skip_views(matrix);
    shape_ = graph_.type(value).shape;
    found_.coding.rounds = skip_rounding(value);
    const ir::Node* node = graph_.producer(value);
    if (node == nullptr) return {};
    found_.divides = node->is(Opcode::Divide);
    found_.coding.groups = 1;
    if (!found_.divides && !node->is(Opcode::Multiply)) {
      return take_centred(value) ? std::optional(std::move(found_)) : std::nullopt;
    }
    for (int side = 0; side < (found_.divides ? 1 : 2); ++side) {
      Recogniser attempt = *this;
      if (attempt.take_centred(node->inputs[side]) &&
          attempt.take_table(node->inputs[1 - side], attempt.found_.scales)) {
        return std::move(attempt.found_);
      }
    }
    return {};
  }

 private:
  /// Goes back through reshapes, and transposes that exchange the rows and the columns.
  Value skip_views(Value value) {
    for (const ir::Node* node = graph_.producer(value); node != nullptr;
         node = graph_.producer(value)) {
      if (node->primitive == Primitive::Transpose) {
        const Ints& axes = node->attributes.axes;
        const Shape& shape = graph_.type(node->inputs[0]).shape;
        for (int i = 0; i < axes.size(); ++i) {
          if (axes[i] != (axes[0] + i) % axes.size()) return value;
        }
        if (product(Shape(shape.begin() + axes[0], shape.end())).constant() != found_.rows)
          return value;
        std::swap(found_.rows, found_.columns);
        found_.coding.is_transposed = !found_.coding.is_transposed;
      } else if (node->primitive != Primitive::Reshape) {
        break;
      }
      value = node->inputs[0];
    }
    return value;
  }

  bool skip_rounding(Value& value) const {
    const ir::Node* node = graph_.producer(value);
    if (node == nullptr || !node->is(Opcode::RoundBFloat16)) return false;
    value = node->inputs[0];
    return true;
  }

  /// The codes as floats, perhaps less their zeros. The difference of two bytes of one dtype needs
  /// no rounding.
  bool take_centred(Value value) {
    const bool is_rounded = skip_rounding(value);
    const ir::Node* node = graph_.producer(value);
    if (node == nullptr || !node->is(Opcode::Subtract)) return take_codes(value);
    if (!take_codes(node->inputs[0]) || !take_table(node->inputs[1], found_.zeros)) return false;
    const DType zeros = graph_.type(found_.zeros.value).dtype;
    return is_rounded ? zeros == graph_.type(found_.codes).dtype : is_byte(zeros);
  }

  bool take_codes(Value value) {
    const ir::Node* node = made_by(graph_, value, Primitive::Convert);
    if (node == nullptr || !is_byte(graph_.type(node->inputs[0]).dtype) ||
        !identical(graph_.type(value).shape, shape_)) {
      return false;
    }
    found_.codes = node->inputs[0];
    int budget = 128;
    const CodeRange range = range_of(graph_, found_.codes, budget);
    found_.coding.bits = range.highest - range.lowest < 16 ? 4 : 8;
    found_.coding.lowest = static_cast<int>(range.lowest);
    return true;
  }

  bool take_table(Value value, GroupTable& table) {
    const ir::Node* node = graph_.producer(value);
    for (; node != nullptr; node = graph_.producer(value = node->inputs[0])) {
      // A conversion to integers would change what the table's own dtype shows of its numbers.
      const bool widens =
          node->primitive == Primitive::Convert && node->attributes.dtype == DType::Float32;
      if (!widens && !node->is(Opcode::RoundBFloat16)) break;
      table.steps.push_back(node);
    }
    const Shape& shape = graph_.type(value).shape;
    if (product(shape).constant() == 1 || is_row_of(shape, shape_, found_.columns)) {
      table.value = value;
      return true;
    }
    const Shape whole = {found_.rows, found_.columns};
    if (node == nullptr || node->primitive != Primitive::Gather || node->attributes.axes[0] != 0 ||
        !identical(shape, whole) || !identical(shape_, whole) ||
        graph_.type(node->inputs[1]).rank() != 1) {
      return false;
    }
    const int64_t groups = graph_.type(node->inputs[0]).shape[0].constant().value_or(0);
    // With fewer rows in a group, the tables would be a float copy by another name.
    constexpr int64_t kLeastRows = 8;
    const bool agrees = found_.groups == ir::kNoValue ||
                        (found_.groups == node->inputs[1] && found_.coding.groups == groups);
    if (groups == 0 || groups > found_.rows / kLeastRows + 1 || !agrees) return false;
    table.value = node->inputs[0];
    found_.groups = node->inputs[1];
    found_.coding.groups = groups;
    return true;
  }

  const ir::Graph& graph_;
  /// That of the matrix while it is computed.
  Shape shape_;
  Dequantisation found_;
};

}  // namespace

std::optional<Dequantisation> find_dequantisation(const ir::Graph& graph, ir::Value matrix) {
  return Recogniser(graph).run(matrix);
}

}  // namespace plait::cpu
