#include "backends/cuda/tasks/tile_indices.h"

#include <fmt/format.h>

#include <limits>

namespace plait::cuda {
namespace {

/// The first size is not used, so a tile may have fewer rows.
Indices indices_at(std::string_view flat, const Ints& sizes) {
  Indices indices(sizes.size());
  int64_t stride = 1;
  for (int axis = sizes.size() - 1; axis >= 0; stride *= sizes[axis--]) {
    indices[axis] = fmt::format("({}) / {}U", flat, stride);
    if (axis > 0) indices[axis] += fmt::format(" % {}U", sizes[axis]);
  }
  return indices;
}

}  // namespace

Indices named_indices(int rank, std::string_view letter) {
  Indices names;
  for (int axis = 0; axis < rank; ++axis) names.push_back(fmt::format("{}{}", letter, axis));
  return names;
}

std::string parameters(const Indices& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "unsigned " : ", unsigned ") + name;
  return text;
}

std::string flat_index(const Indices& indices, const Ints& sizes) {
  const bool is_large = product(sizes) > std::numeric_limits<int32_t>::max();
  std::string flat = indices.empty() ? "0" : indices[0];
  for (int axis = 1; axis < std::ssize(indices); ++axis) {
    flat =
        fmt::format("({}) * {}{} + {}", flat, sizes[axis], is_large ? "ULL" : "U", indices[axis]);
  }
  return flat;
}

std::string define_indices(const Indices& names, std::string_view flat, const Ints& sizes) {
  const Indices values = indices_at(flat, sizes);
  std::string text;
  for (size_t i = 0; i < names.size(); ++i)
    text += fmt::format("unsigned {} = {};\n", names[i], values[i]);
  return text;
}

Indices broadcast_indices(const Indices& indices, const Ints& sizes) {
  Indices own(indices.end() - sizes.size(), indices.end());
  for (int axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) own[axis] = "0";
  }
  return own;
}

Indices viewed_indices(const ir::Node& view, const Indices& indices, const Ints& input,
                       const Ints& output) {
  const ir::Attributes& with = view.attributes;
  if (view.primitive == ir::Primitive::Reshape)
    return indices_at(flat_index(indices, output), input);
  if (view.primitive == ir::Primitive::Broadcast) return broadcast_indices(indices, input);
  Indices own = indices;
  for (int axis = 0; axis < input.size(); ++axis) {
    if (view.primitive == ir::Primitive::Transpose) {
      own[with.axes[axis]] = indices[axis];
    } else if (view.primitive == ir::Primitive::Slice) {
      own[axis] = fmt::format("{} + {} * {}", with.starts[axis].constant().value_or(0),
                              indices[axis], output[axis] > 1 ? with.steps[axis] : 1);
    }
  }
  return own;
}

}  // namespace plait::cuda
