// A frozen value is kept where it meets the data, or is a back end's own form of a weight. What a
// function computes from its variables alone and returns is no preparation but its work, and a
// benchmark of that must time it on every call.
#include <algorithm>
#include <map>
#include <numeric>

#include "compile/frozen.h"
#include "compile/passes.h"
#include "compile/rewriter.h"

namespace plait::compile {
namespace {

using ir::Primitive;
using ir::Value;

class DerivedOutliner {
 public:
  explicit DerivedOutliner(const ir::Graph& old)
      : old_(old),
        frozen_(old),
        needs_(old.values.size(), Need::None),
        is_read_by_recipe_(old.values.size()),
        in_program_(old.nodes.size()),
        in_recipe_(old.nodes.size()),
        recipe_of_(old.nodes.size()) {
    std::iota(recipe_of_.begin(), recipe_of_.end(), 0);
    for (const Value output : old.outputs) needs_[output] = Need::Fresh;
    for (int i = static_cast<int>(old.nodes.size()) - 1; i >= 0; --i) assign(i);
  }

  bool has_any() const { return !kept_.empty(); }

  ir::Graph run() && {
    std::map<int, Recipe> recipes;
    for (int i = 0; i < std::ssize(old_.nodes); ++i) {
      if (in_recipe_[i] && is_kernel(i)) recipes[find(i)].kernels.push_back(i);
    }
    for (auto value = kept_.rbegin(); value != kept_.rend(); ++value) {
      recipes[find(old_.values[*value].node)].results.push_back(*value);
    }
    Rewriter rewriter(old_);
    for (auto& [first, recipe] : recipes) add(std::move(recipe), rewriter);
    for (size_t i = 0; i < old_.nodes.size(); ++i) {
      if (in_program_[i]) rewriter.copy(old_.nodes[i]);
    }
    return std::move(rewriter).finish();
  }

 private:
  /// What the nodes of the program want of a value. The later overrides the earlier.
  enum class Need : uint8_t { None, Kept, Fresh };

  /// Kernels that feed each other. They are stale together, and none is in two recipes.
  struct Recipe {
    std::vector<int> kernels;
    std::vector<Value> results;
    ir::Graph graph;
    std::vector<Value> variables;
    std::map<Value, Value> mapped;
  };

  bool is_kernel(int index) const {
    const Primitive primitive = old_.nodes[index].primitive;
    return primitive != Primitive::Constant && !ir::is_view(primitive);
  }

  /// The kernel that `value` is a result of, or a view of one; otherwise -1.
  int kernel_behind(Value value) const {
    const int index = old_.values[base_of(old_, value)].node;
    return index >= 0 && is_kernel(index) ? index : -1;
  }

  int find(int index) {
    while (recipe_of_[index] != index) index = recipe_of_[index] = recipe_of_[recipe_of_[index]];
    return index;
  }

  bool is_kept(const ir::Node& node, Need need) const {
    const auto is_worth = [&](Value value) {
      return needs_[value] == Need::None || frozen_.is_worth_keeping(value);
    };
    if (node.primitive == Primitive::Native && node.attributes.native->product_sizes == nullptr) {
      return node.attributes.coding.bits > 0 || frozen_.is_worth_keeping(node.inputs[0]);
    }
    return need == Need::Kept && std::ranges::all_of(node.outputs, is_worth);
  }

  /// All of its readers have been assigned.
  void assign(int index) {
    const ir::Node& node = old_.nodes[index];
    Need need = Need::None;
    for (const Value output : node.outputs) {
      need = std::max(need, needs_[output]);
      if (is_read_by_recipe_[output]) in_recipe_[index] = true;
    }
    const bool is_frozen = !node.outputs.empty() && frozen_(node.outputs[0]);
    if (need != Need::None && is_frozen && is_kernel(index) && is_kept(node, need)) {
      in_recipe_[index] = true;
      std::ranges::copy_if(node.outputs, std::back_inserter(kept_),
                           [&](Value value) { return needs_[value] != Need::None; });
    } else if (need != Need::None) {
      in_program_[index] = true;
      if (!is_frozen) need = frozen_.depends_on_data(node.outputs[0]) ? Need::Kept : Need::Fresh;
      for (const Value input : node.inputs) needs_[input] = std::max(needs_[input], need);
    }
    if (!in_recipe_[index]) return;
    for (const Value input : node.inputs) {
      is_read_by_recipe_[input] = true;
      const int source = is_kernel(index) ? kernel_behind(input) : -1;
      if (source >= 0) recipe_of_[find(source)] = find(index);
    }
  }

  void copy_into(Recipe& recipe, const ir::Node& node) const {
    std::vector<Value> inputs;
    for (const Value input : node.inputs) inputs.push_back(value_in(recipe, input));
    const ir::Node& added = recipe.graph.add_node(node.primitive, std::move(inputs),
                                                  node.attributes, old_.types(node.outputs));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      recipe.mapped[node.outputs[i]] = added.outputs[i];
    }
  }

  /// Each recipe has its own copies of the views and constants that it reads.
  Value value_in(Recipe& recipe, Value value) const {
    if (recipe.mapped.contains(value)) return recipe.mapped[value];
    if (const ir::Node* node = old_.producer(value)) {
      copy_into(recipe, *node);
      return recipe.mapped[value];
    }
    recipe.variables.push_back(value);
    return recipe.mapped[value] = recipe.graph.add_input(old_.type(value));
  }

  void add(Recipe recipe, Rewriter& rewriter) const {
    for (const int index : recipe.kernels) copy_into(recipe, old_.nodes[index]);
    for (const Value result : recipe.results) recipe.graph.outputs.push_back(recipe.mapped[result]);
    const ir::Node& derived = rewriter.graph().add_node(
        Primitive::Composite, rewriter[recipe.variables],
        {.graphs = {std::make_shared<const ir::Graph>(std::move(recipe.graph))},
         .name = runtime::kDerived,
         .origin = old_.nodes[recipe.kernels.back()].attributes.origin});
    for (size_t i = 0; i < recipe.results.size(); ++i) {
      rewriter.map(recipe.results[i], derived.outputs[i]);
    }
  }

  const ir::Graph& old_;
  const Frozen frozen_;
  /// By value.
  std::vector<Need> needs_;
  std::vector<bool> is_read_by_recipe_;
  /// By node. A node may be in both.
  std::vector<bool> in_program_;
  std::vector<bool> in_recipe_;
  /// A union-find of the kernels in recipes.
  std::vector<int> recipe_of_;
  /// The last first.
  std::vector<Value> kept_;
};

}  // namespace

ir::Graph outline_derived(ir::Graph graph) {
  DerivedOutliner outliner(graph);
  return outliner.has_any() ? std::move(outliner).run() : std::move(graph);
}

}  // namespace plait::compile
