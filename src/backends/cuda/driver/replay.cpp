#include "backends/cuda/driver/replay.h"

#include <algorithm>
#include <utility>

#include "plait/errors.h"

namespace plait::cuda {
namespace {

/// A graph's own launch costs about as much as two kernels'.
constexpr size_t kLeastInGraph = 4;
/// The GPU has nothing to do while the host notes these.
constexpr size_t kMostInGraph = 4096;
constexpr size_t kMostSegments = 8;

api::KernelNode node_of(const Command& command, std::array<void*, 2>& parameters) {
  return {.function = command.function,
          .grid = {static_cast<unsigned>(command.grid.blocks), 1, 1},
          .block = {static_cast<unsigned>(command.grid.threads), 1, 1},
          .shared_bytes = static_cast<unsigned>(command.grid.shared_bytes),
          .parameters = parameters.data()};
}

}  // namespace

Replay::~Replay() {
  for (Segment& segment : segments_) destroy(segment);
}

void Replay::run(const std::function<void()>& program) {
  if (queue_.is_diverted()) return program();
  // Sizes that are seen once gain nothing, and nor does a second thread by waiting.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !std::exchange(has_run_, true)) return program();
  next_segment_ = 0;
  failure_ = nullptr;
  const Queue::Diversion diversion(queue_, *this);
  try {
    program();
  } catch (...) {
    flush();
    throw;
  }
  flush();
}

void Replay::add(const KernelLaunch& launch) {
  if (noted_ == commands_.size()) commands_.emplace_back();
  Command& command = commands_[noted_++];
  command.function = launch.function;
  command.grid = launch.grid;
  command.stop = launch.stop;
  command.arguments.assign(launch.arguments.begin(), launch.arguments.end());
  command.bounds.assign(launch.bounds.begin(), launch.bounds.end());
  if (noted_ == kMostInGraph) flush();
}

void Replay::flush() {
  const auto commands = std::span(commands_).first(std::exchange(noted_, 0));
  if (failure_) std::rethrow_exception(failure_);
  try {
    launch(commands);
  } catch (const Error&) {
    failure_ = std::current_exception();
    throw;
  }
}

void Replay::launch(std::span<const Command> commands) {
  if (commands.size() >= kLeastInGraph && next_segment_ < kMostSegments) {
    if (next_segment_ == segments_.size()) segments_.emplace_back();
    Segment& segment = segments_[next_segment_++];
    if (update(segment, commands))
      return queue_.launch_graph(segment.executable, std::ssize(commands));
  }
  for (const Command& command : commands) {
    queue_.launch_now(
        {command.function, command.grid, command.arguments, command.stop, command.bounds});
  }
}

bool Replay::update(Segment& segment, std::span<const Command> commands) {
  if (!std::ranges::equal(segment.commands, commands, {}, &Command::function, &Command::function)) {
    // A branch that takes turns would otherwise make a graph on every run.
    if (!std::ranges::equal(segment.last_seen, commands, {}, {}, &Command::function)) {
      segment.last_seen.resize(commands.size());
      std::ranges::transform(commands, segment.last_seen.begin(), &Command::function);
      return false;
    }
    build(segment, commands);
  }
  segment.last_seen.clear();
  const Queue::Current driver(queue_);
  for (size_t i = 0; i < commands.size(); ++i) {
    Command& held = segment.commands[i];
    if (held.grid == commands[i].grid && held.stop == commands[i].stop &&
        held.arguments == commands[i].arguments)
      continue;
    auto parameters = commands[i].parameters();
    const api::KernelNode node = node_of(commands[i], parameters);
    driver.bound_next_launch(commands[i].bounds);
    api::check(driver->set_kernel_node(segment.executable, segment.nodes[i], &node),
               "updating a graph");
    held = commands[i];
  }
  return true;
}

void Replay::build(Segment& segment, std::span<const Command> commands) {
  destroy(segment);
  const Queue::Current driver(queue_);
  const auto building = [](api::Result result) { api::check(result, "making a graph"); };
  building(driver->create_graph(&segment.graph, 0));
  for (const Command& command : commands) {
    auto parameters = command.parameters();
    const api::KernelNode node = node_of(command, parameters);
    const api::GraphNode* previous = segment.nodes.empty() ? nullptr : &segment.nodes.back();
    api::GraphNode added = nullptr;
    driver.bound_next_launch(command.bounds);
    building(driver->add_kernel_node(&added, segment.graph, previous, previous != nullptr ? 1 : 0,
                                     &node));
    segment.nodes.push_back(added);
  }
  building(driver->instantiate_graph(&segment.executable, segment.graph, 0));
  segment.commands.assign(commands.begin(), commands.end());
}

void Replay::destroy(Segment& segment) noexcept {
  if (segment.graph != nullptr) queue_.destroy_graph(segment.graph, segment.executable);
  segment = {};
}

}  // namespace plait::cuda
