// The entry points for graphs, which here are single chains of kernels.

#include "driver/launch.h"

using namespace simulator;

CUresult cuGraphCreate(CUgraph* handle, unsigned flags) {
  return with_device([&](Driver& driver, Device& device) {
    if (flags != 0) refuse(CUDA_ERROR_INVALID_VALUE, "the flags of cuGraphCreate must be 0");
    *handle = reinterpret_cast<CUgraph>(&driver.graphs.add({device.index}));
  });
}

CUresult cuGraphAddKernelNode(CUgraphNode* handle, CUgraph graph_handle, const CUgraphNode* needs,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* given) {
  Bounds bounds = take_bounds();
  return with_device([&](Driver& driver, Device& device) {
    Graph& graph = driver.graphs[graph_handle];
    if (graph.nodes.empty() ? count != 0 : count != 1 || needs[0] != graph.nodes.back()) {
      refuse(CUDA_ERROR_NOT_SUPPORTED,
             "each node of the simulator's graphs follows the last alone");
    }
    graph.launches.push_back(bind_launch(driver, device, *given, std::move(bounds)));
    *handle = reinterpret_cast<CUgraphNode>(&driver.graph_nodes.add({graph.nodes.size()}));
    graph.nodes.push_back(*handle);
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  return with_device([&](Driver& driver, Device&) {
    if (flags != 0) refuse(CUDA_ERROR_NOT_SUPPORTED, "the simulator's graphs have no flags");
    *handle = reinterpret_cast<CUgraphExec>(&driver.executables.add(driver.graphs[graph]));
    ++driver.counters.graphs;
  });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* given) {
  Bounds bounds = take_bounds();
  return with_device([&](Driver& driver, Device& device) {
    Graph& executable = driver.executables[handle];
    const size_t index = driver.graph_nodes[node].index;
    if (index >= executable.nodes.size() || executable.nodes[index] != node) {
      refuse(CUDA_ERROR_INVALID_VALUE, "the node is not of the graph that was instantiated");
    }
    executable.launches[index] = bind_launch(driver, device, *given, std::move(bounds));
    ++driver.counters.graph_updates;
  });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  return with_device([&](Driver& driver, Device& device) {
    const Graph& executable = driver.executables[handle];
    Stream& stream = driver.own_stream(stream_handle);
    if (executable.device != device.index) {
      refuse(CUDA_ERROR_INVALID_VALUE, "the graph was made on device {}", executable.device);
    }
    for (const BoundLaunch& launch : executable.launches) enqueue_launch(driver, stream, launch);
    ++driver.counters.graph_launches;
    driver.counters.launches_in_graphs += std::ssize(executable.launches);
  });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  return with_driver([&](Driver& driver) { driver.executables.remove(handle); });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return with_driver([&](Driver& driver) {
    for (CUgraphNode node : driver.graphs[handle].nodes) driver.graph_nodes.remove(node);
    driver.graphs.remove(handle);
  });
}
