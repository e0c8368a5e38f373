#include <algorithm>

#include "compile/may_throw.h"
#include "compile/passes.h"
#include "compile/rewriter.h"

namespace plait::compile {

ir::Graph finish_checks_first(const ir::Graph& graph) {
  const std::vector<bool> throws = find_throwing_nodes(graph);
  std::vector<bool> early = throws;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    if (!early[i]) continue;
    for (const ir::Value input : graph.nodes[i].inputs) {
      if (const int source = graph.values[input].node; source >= 0) early[source] = true;
    }
  }
  Rewriter rewriter(graph);
  for (const bool wanted : {true, false}) {
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      if (early[i] == wanted) rewriter.copy(graph.nodes[i], finish_checks_first);
    }
  }
  return std::move(rewriter).finish();
}

}  // namespace plait::compile
