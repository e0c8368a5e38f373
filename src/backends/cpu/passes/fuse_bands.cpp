// Finds runs of nodes on images in which each alone reads the one before, and makes each run a
// Bands node. A node's stage is that node, in a graph of its own, on symbolic numbers of lines.
#include <algorithm>
#include <map>

#include "backends/cpu/packed.h"
#include "backends/cpu/passes/passes.h"
#include "compile/rewriter.h"
#include "core/sizes/polynomial.h"

namespace plait::cpu {
namespace {

using namespace compile;
using ir::Primitive;
using ir::Value;

/// Where two workers' lines meet, both compute the halo, and each window widens that.
constexpr int kMostWindowsInBands = 2;

/// A node that gives an image, or the matrix of an image's pixels.
struct ImageNode {
  const ir::Node* node = nullptr;
  /// Which of its inputs is the image.
  size_t position = 0;
  /// As (batch, lines, ..., channels).
  Shape in;
  Shape out;

  bool has_window() const { return node->attributes.window != nullptr; }
};

using ImageRun = std::vector<ImageNode>;

bool is_convolution(const ir::Node& node) {
  return node.is(kConvolve) || node.is(kWinogradConvolve);
}

bool is_elementwise(const ir::Node& node) {
  return node.primitive == Primitive::Chain || node.primitive == Primitive::Elementwise;
}

class RunFinder {
 public:
  explicit RunFinder(const ir::Graph& graph)
      : graph_(graph), uses_(graph.count_uses()), images_(graph.values.size()) {}

  std::vector<ImageRun> run() && {
    for (const ir::Node& node : graph_.nodes) {
      if (node.outputs.size() != 1 || graph_.type(node.outputs[0]).dtype != DType::Float32)
        continue;
      if (node.primitive == Primitive::Reshape) {
        pass_through(node);
      } else if (const auto stage = stage_of(node)) {
        add(*stage);
      }
    }
    std::erase_if(runs_, [](const ImageRun& run) {
      return run.size() < 2 || std::ranges::none_of(run, &ImageNode::has_window);
    });
    return std::move(runs_);
  }

 private:
  /// Empty if it is no image, or none is known.
  const Shape& image_of(Value value) const {
    return graph_.type(value).rank() >= 3 ? graph_.type(value).shape : images_[value];
  }

  void pass_through(const ir::Node& reshape) {
    const Value in = reshape.inputs[0];
    const Value out = reshape.outputs[0];
    const Shape& shape = reshape.attributes.shape;
    if (shape.size() == 2 && !image_of(in).empty() && identical(shape[1], image_of(in).back()) &&
        proven(shape[1] >= 1)) {
      images_[out] = image_of(in);
    }
    if (open_.contains(in) && uses_[out] == 1 && identical(image_of(in), image_of(out))) {
      open_[out] = open_[in];
    }
  }

  std::optional<ImageNode> stage_of(const ir::Node& node) const {
    const Shape& shape = graph_.type(node.outputs[0]).shape;
    if (is_elementwise(node)) {
      const auto is_image = [&](Value input) {
        return graph_.type(input).dtype == DType::Float32 &&
               identical(graph_.type(input).shape, shape);
      };
      const auto continues = [&](Value input) { return open_.contains(input) && is_image(input); };
      auto image = std::ranges::find_if(node.inputs, continues);
      if (image == node.inputs.end()) image = std::ranges::find_if(node.inputs, is_image);
      if (image == node.inputs.end() || shape.size() < 3) return {};
      const auto position = static_cast<size_t>(image - node.inputs.begin());
      return ImageNode{&node, position, shape, shape};
    }
    const bool keeps_rank =
        node.primitive == Primitive::WindowDot || node.primitive == Primitive::WindowMax;
    if (!keeps_rank && !is_convolution(node) && !node.is(kPackedMatmul)) return {};
    const Shape& in = image_of(node.inputs[0]);
    if (in.empty()) return {};
    Shape out = keeps_rank ? shape : in;
    if (is_convolution(node)) {
      const Shape& starts = node.attributes.starts;
      std::copy(starts.begin() + std::ssize(starts) / 2, starts.end(), out.begin() + 1);
    }
    out.back() = shape.back();
    return ImageNode{&node, 0, in, out};
  }

  /// A run ends where its values are smallest, which is before a product that widens them.
  static bool can_extend(const ImageRun& run, const ImageNode& stage) {
    const auto windows = std::ranges::count_if(run, &ImageNode::has_window);
    if (stage.has_window()) return windows < kMostWindowsInBands;
    return windows == 0 || proven(stage.out.back() <= stage.in.back());
  }

  void add(const ImageNode& stage) {
    const auto before = open_.find(stage.node->inputs[stage.position]);
    const bool extends = before != open_.end() && can_extend(runs_[before->second], stage);
    const size_t index = extends ? before->second : runs_.size();
    if (!extends) runs_.emplace_back();
    runs_[index].push_back(stage);
    const Value result = stage.node->outputs[0];
    images_[result] = stage.out;
    if (uses_[result] == 1) open_[result] = index;
  }

  const ir::Graph& graph_;
  std::vector<int> uses_;
  /// By value, for matrices.
  std::vector<Shape> images_;
  std::vector<ImageRun> runs_;
  /// The values that end a run, and that only one node reads.
  std::map<Value, size_t> open_;
};

class BandsBuilder {
 public:
  BandsBuilder(const ir::Graph& old, const ImageRun& run, Rewriter& rewriter)
      : old_(old), run_(run), rewriter_(rewriter), graph_(rewriter.graph()) {}

  void add(int64_t forced_lines) && {
    banding_.forced_lines = forced_lines;
    const ImageNode& first = run_.front();
    inputs_ = {reshaped(graph_, rewriter_[first.node->inputs[first.position]], first.in)};
    for (const ImageNode& stage : run_) add_operands(stage);
    ir::Attributes with{.shape = run_.back().out, .native = &kBands};
    size_t next = 1;
    for (const ImageNode& stage : run_) {
      with.graphs.push_back(std::make_shared<const ir::Graph>(graph_of(stage, next)));
      next += stage.node->inputs.size() - 1;
      ir::Banding::Stage& lines = banding_.stages.emplace_back(ir::Banding::Stage{stage.out[1]});
      if (const auto& window = stage.node->attributes.window) {
        lines.before = stage.node->attributes.starts[0];
        lines.stride = window->strides[0];
        lines.reach = (window->sizes[0] - 1) * window->dilations[0] + 1;
      }
    }
    with.banding = std::make_shared<const ir::Banding>(std::move(banding_));
    const Value result = run_.back().node->outputs[0];
    const Value image = graph_.add(Primitive::Native, std::move(inputs_), std::move(with));
    rewriter_.map(result, reshaped(graph_, image, old_.type(result).shape));
  }

 private:
  /// Whether an input of a product's epilogue has an element for each of its result.
  bool is_like_result(const ImageNode& stage, size_t index) const {
    const ir::Node& node = *stage.node;
    return !is_elementwise(node) && index >= 2 &&
           identical(old_.type(node.inputs[index]).shape, old_.type(node.outputs[0]).shape);
  }

  void add_operands(const ImageNode& stage) {
    for (size_t i = 0; i < stage.node->inputs.size(); ++i) {
      if (i == stage.position) continue;
      const Value operand = rewriter_[stage.node->inputs[i]];
      inputs_.push_back(is_like_result(stage, i) ? reshaped(graph_, operand, stage.out) : operand);
    }
  }

  /// `shape`, which broadcasts to an image of `rank`, for one band of that.
  Shape cut(Shape shape, size_t rank, const Dim& lines) const {
    for (size_t axis = 0; axis < 2; ++axis) {
      if (axis + shape.size() < rank) continue;
      Dim& size = shape[axis + shape.size() - rank];
      if (!proven(size == 1)) size = axis == 0 ? banding_.images : lines;
    }
    return shape;
  }

  Shape band_of(Shape image, const Dim& lines) const {
    image[0] = banding_.images;
    image[1] = lines;
    return image;
  }

  /// Its operands are the node's inputs from `first` on.
  ir::Graph graph_of(const ImageNode& stage, size_t first) const {
    const ir::Node& node = *stage.node;
    const Dim& lines = banding_.output_lines;
    const Shape in = band_of(stage.in, stage.has_window() ? banding_.input_lines : lines);
    const Shape out = band_of(stage.out, lines);
    const auto as_node_has = [&](Value value, const Shape& image) -> Shape {
      if (old_.type(value).rank() >= 3) return image;
      return {product(Shape(image.begin(), image.end() - 1)), image.back()};
    };
    const Shape result = as_node_has(node.outputs[0], out);

    ir::Graph body;
    body.add_input({DType::Float32, in});
    for (const Value input : std::span(inputs_).subspan(1)) body.add_input(graph_.type(input));
    std::vector<Value> inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (i == stage.position) {
        inputs.push_back(reshaped(body, body.inputs[0], as_node_has(node.inputs[i], in)));
        continue;
      }
      Value operand = body.inputs[first++];
      Shape& shape = body.values[operand].type.shape;
      if (is_elementwise(node)) shape = cut(shape, out.size(), lines);
      if (is_like_result(stage, i)) {
        shape = out;
        operand = reshaped(body, operand, result);
      }
      inputs.push_back(operand);
    }
    ir::Attributes with = node.attributes;
    if (!with.shape.empty()) with.shape = result;
    if (stage.has_window()) with.starts[0] = banding_.before;
    if (is_convolution(node)) with.starts[with.starts.size() / 2] = lines;
    const Value computed = body.add(node.primitive, std::move(inputs), std::move(with));
    body.outputs = {reshaped(body, computed, out)};
    return body;
  }

  const ir::Graph& old_;
  const ImageRun& run_;
  Rewriter& rewriter_;
  ir::Graph& graph_;
  ir::Banding banding_ = {make_symbol("images"), make_symbol("lines_in"), make_symbol("lines"),
                          make_symbol("before", {})};
  std::vector<Value> inputs_;
};

}  // namespace

ir::Graph fuse_bands(ir::Graph graph, int64_t forced_lines) {
  const auto pass = [&](const ir::Graph& held) { return fuse_bands(held, forced_lines); };
  for (ir::Node& node : graph.nodes) {
    node.attributes = with_nested(std::move(node.attributes), pass);
  }
  const std::vector<ImageRun> runs = RunFinder(graph).run();
  if (runs.empty()) return graph;
  std::map<const ir::Node*, const ImageRun*> by_last;
  for (const ImageRun& run : runs) by_last[run.back().node] = &run;
  Rewriter rewriter(graph);
  for (const ir::Node& node : graph.nodes) {
    if (by_last.contains(&node)) {
      BandsBuilder(graph, *by_last[&node], rewriter).add(forced_lines);
    } else {
      rewriter.copy(node);
    }
  }
  return without_dead_nodes(std::move(rewriter).finish());
}

}  // namespace plait::cpu
