#include "runtime/record/probes.h"

#include <algorithm>
#include <random>

#include "core/counters.h"
#include "runtime/backend.h"

namespace plait::runtime {
namespace {

/// What it costs to time and report a step.
constexpr double kSecondsPerStep = 150e-9;
constexpr double kShareOfTime = 0.01;

thread_local int exact_scopes = 0;

/// An op's report takes about a microsecond, in which a kernel does some 5,000 elements.
int64_t one_in(int64_t elements) {
  constexpr int64_t kAlwaysTimed = int64_t{1} << 19;
  constexpr int64_t kRarest = 128;
  return exact_scopes > 0 ? 1 : std::clamp<int64_t>(kAlwaysTimed / (elements + 1), 1, kRarest);
}

}  // namespace

Tally::Tally(Probe probe, Device device, std::vector<Entry> entries)
    : probe_(probe), device_(device), entries_(std::move(entries)), seconds_(entries_.size()) {}

Tally::~Tally() { report(); }

void Tally::report() {
  const auto runs = static_cast<double>(untold_.exchange(0));
  for (size_t i = 0; runs > 0 && i < entries_.size(); ++i) {
    probe_.recorder->add(entries_[i].site, runs, runs * seconds_[i], entries_[i].work);
  }
}

void Tally::add_timed_run(std::span<const double> marks) {
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < entries_.size(); ++i) {
    seconds_[i] = marks[i + 1] - marks[i];
    if (!probe_.makes_spans) continue;
    probe_.recorder->add_span({entries_[i].site, marks[i], seconds_[i],
                               memory_of(device_).live_bytes - entries_[i].idle_bytes});
  }
  report();
  const double cost = kSecondsPerStep * static_cast<double>(marks.size());
  const double took = std::max(marks.back() - marks.front(), 1e-9);
  stride_ = static_cast<int64_t>(cost / (kShareOfTime * took)) + 1;
}

OpTimer::OpTimer(Probe probe, Device device, ir::Primitive primitive,
                 std::span<const Array* const> inputs, const ir::Type& result,
                 const Bindings& sizes)
    : probe_(probe), device_(device) {
  if (probe.recorder == nullptr || ir::is_view(primitive) || inputs.empty()) return;
  int64_t elements = std::max(product(sizes(result.shape)), inputs[0]->layout().count());
  // A product does some sixteen multiply-adds in the time of another kernel's element.
  if (primitive == ir::Primitive::Matmul) elements *= 1 + inputs[0]->sizes().back() / 16;
  // At random, because a fixed stride could keep step with the caller's loop.
  thread_local std::minstd_rand random;
  const int64_t stride = one_in(elements);
  if (random() % stride != 0) return;
  weight_ = static_cast<double>(stride);
  first_ = backend_of(device).mark();
}

void OpTimer::measure() {
  Backend& backend = backend_of(device_);
  const std::vector<double> times = backend.seconds_at(std::array{first_, backend.mark()});
  start_ = times[0];
  seconds_ = times[1] - times[0];
}

void OpTimer::report(const ir::Node& node, const void* identity,
                     std::span<const Array* const> inputs, const Array& result) const {
  std::vector<Layout> layouts;
  layouts.reserve(inputs.size());
  for (const Array* input : inputs) layouts.push_back(input->layout());
  const int site = probe_.recorder->site_of(probe_.site, node, identity);
  probe_.recorder->add(site, weight_, weight_ * seconds_,
                       work_of(node.primitive, node.attributes, layouts, {&result.layout(), 1}));
  probe_.recorder->add_span({site, start_, seconds_, memory_of(device_).live_bytes});
}

OpTimer::Exact::Exact() { ++exact_scopes; }
OpTimer::Exact::~Exact() { --exact_scopes; }

}  // namespace plait::runtime
