#include "backends/cuda/passes/attention.h"

#include <algorithm>

#include "ir/rules/product.h"

namespace plait::cuda {
namespace {

/// Tiles of wider heads do not fit the smallest card.
constexpr int64_t kMostHeadWidth = 128;

ir::Types infer_attend(ir::InputTypes in, const ir::Attributes& /*with*/) {
  ir::Type out = in[0];
  out.shape[3] = in[2].shape[3];
  return {out};
}

ir::Types infer_attend_back(ir::InputTypes in, const ir::Attributes& /*with*/) {
  return {in[0], in[1], in[2]};
}

double attend_flops(ir::Layouts in, const Layout& /*out*/, const ir::Attributes& /*with*/) {
  const Ints& query = in[0].sizes;
  const double scores =
      static_cast<double>(query[0] * query[1] * query[2]) * static_cast<double>(in[1].sizes[1]);
  return 2 * scores * static_cast<double>(query[3] + in[2].sizes[3]);
}

/// Those of the plain gradients, without what is computed again.
double attend_back_flops(ir::Layouts in, const Layout& out, const ir::Attributes& with) {
  return 2 * attend_flops(in, out, with);
}

/// The body also serves shapes that only broadcast together.
bool has_kernel_for(const ir::Graph& graph, std::span<const ir::Value> inputs) {
  const auto shape = [&](size_t i) -> const Shape& { return graph.type(inputs[i]).shape; };
  const Shape& query = shape(0);
  const Shape& key = shape(1);
  const Shape& value = shape(2);
  const auto is_narrow = [](const Dim& width) {
    return width.constant() > 0 && width.constant() <= kMostHeadWidth;
  };
  if (graph.type(inputs[0]).dtype == DType::Float64 || !shape(3).empty() || !is_narrow(query[3]) ||
      !is_narrow(value[3]) || !proven(query[2] > 0) || !proven(key[0] == query[0]) ||
      !proven(key[3] == query[3]) || !proven(value[0] == key[0]) || !proven(value[1] == key[1])) {
    return false;
  }
  const Shape scores = {query[0], query[2], query[1], key[1]};
  return std::ranges::all_of(inputs.subspan(4), [&](ir::Value input) {
    const Shape& own = graph.type(input).shape;
    return own.size() <= scores.size() && std::equal(own.rbegin(), own.rend(), scores.rbegin(),
                                                     [](const Dim& size, const Dim& whole) {
                                                       return proven(size == 1) ||
                                                              proven(size == whole);
                                                     });
  });
}

}  // namespace

const ir::NativeOp kAttend = {"Attend", infer_attend, attend_flops, nullptr, false};
const ir::NativeOp kAttendBack = {"AttendBack", infer_attend_back, attend_back_flops, nullptr,
                                  false};

std::vector<ir::Value> lower_attention(ir::Graph& graph, const ir::Node& node,
                                       std::span<const ir::Value> inputs) {
  const ir::Attributes& old = node.attributes;
  const bool goes_back = old.name == ir::kAttentionGradients;
  const size_t count = old.attention.operands();
  if (!(goes_back || old.name == ir::kAttention) || !has_kernel_for(graph, inputs.first(count)))
    return {};
  return graph
      .add_node(
          ir::Primitive::Native,
          {inputs.begin(), inputs.begin() + static_cast<int64_t>(count) + (goes_back ? 1 : 0)},
          {.attention = old.attention,
           .native = goes_back ? &kAttendBack : &kAttend,
           .origin = old.origin})
      .outputs;
}

}  // namespace plait::cuda
