#include "runtime/record/recorder.h"

#include <algorithm>

#include "core/fail.h"

namespace plait::runtime {
namespace {

/// Of each kind. More would make a timeline that viewers are slow to open.
constexpr size_t kMostSpans = 100'000;

struct Open {
  std::mutex mutex;
  std::vector<std::shared_ptr<Recorder>> recorders;
};

/// Never destroyed, since a thread may still be running ops when the process exits.
Open& open() {
  static auto* instance = new Open;
  return *instance;
}

Site describe(int parent, const ir::Node& node) {
  const ir::Attributes& with = node.attributes;
  Site site{parent, Site::Kind::Kernel, ir::describe(node),
            with.origin ? *with.origin : ir::Origin{}};
  if (with.tiling) {
    if (!with.is_generated_loop()) site.kind = Site::Kind::Loop;
    site.name = fmt::format("fused loop over {}", with.tiling->extent);
  } else if (with.banding) {
    site.kind = Site::Kind::Loop;
    site.name = "fused loop over an image's lines";
  } else if (!with.graphs.empty()) {
    site.kind = Site::Kind::ControlFlow;
  }
  return site;
}

/// Kernels are timed now and then, on several workers, so they tell only how to share out the time
/// of what holds them.
void share_out_seconds(std::vector<Site>& sites) {
  std::vector<double> within(sites.size());
  for (const Site& site : sites) {
    if (site.parent != Site::kNone) within[site.parent] += site.seconds;
  }
  for (Site& site : sites) {
    if (site.parent == Site::kNone || within[site.parent] == 0) continue;
    site.seconds *= sites[site.parent].seconds / within[site.parent];
  }
}

void total_work(std::vector<Site>& sites) {
  for (auto site = sites.rbegin(); site != sites.rend(); ++site) {
    if (site->parent == Site::kNone) continue;
    Site& parent = sites[site->parent];
    parent.work.flops += site->work.flops;
    // What a fused loop keeps to itself stays in cache, so it moves only its own operands.
    parent.work.bytes += parent.kind == Site::Kind::Loop ? site->work.gathered : site->work.bytes;
  }
}

}  // namespace

std::shared_ptr<Recorder> Recorder::start() {
  const std::lock_guard lock(open().mutex);
  on_ = true;
  return open().recorders.emplace_back(std::make_shared<Recorder>());
}

std::shared_ptr<Recorder> Recorder::current() {
  if (!is_on()) return nullptr;
  const std::lock_guard lock(open().mutex);
  return open().recorders.empty() ? nullptr : open().recorders.back();
}

Recording Recorder::stop() {
  charge_phase();
  {
    const std::lock_guard lock(open().mutex);
    std::erase(open().recorders, shared_from_this());
    on_ = !open().recorders.empty();
  }
  std::unique_lock lock(mutex_);
  auto states = std::exchange(states_, {});
  // They add what they have left to report as they go.
  lock.unlock();
  states.clear();
  lock.lock();
  stopped_ = true;
  Recording result = recording_;
  result.started = start_;
  result.seconds = phase_mark_ - start_;
  share_out_seconds(result.sites);
  total_work(result.sites);
  return result;
}

int Recorder::site_of(int parent, const ir::Node& node, const void* identity) {
  Site site = describe(parent, node);
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = known_nodes_.try_emplace(
      {parent, identity, site.name, site.origin.layer, site.origin.location},
      recording_.sites.size());
  if (is_new) recording_.sites.push_back(std::move(site));
  return entry->second;
}

int Recorder::site_of(uint64_t serial, const std::string& name,
                      const std::function<std::any()>& details) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = known_functions_.try_emplace(serial, recording_.sites.size());
  if (is_new)
    recording_.sites.push_back({.kind = Site::Kind::Function, .name = name, .details = details()});
  return entry->second;
}

void Recorder::add(int site, double runs, double seconds, ir::Work each) {
  const std::lock_guard lock(mutex_);
  Site& total = recording_.sites[site];
  total.runs += runs;
  total.seconds += seconds;
  total.work.flops += runs * each.flops;
  total.work.bytes += runs * each.bytes;
  total.work.gathered += runs * each.gathered;
}

void Recorder::add_span(Span span) {
  const std::lock_guard lock(mutex_);
  recording_.is_cut_short |= recording_.spans.size() == kMostSpans;
  if (stopped_ || recording_.spans.size() == kMostSpans) return;
  const auto thread = std::find(threads_.begin(), threads_.end(), std::this_thread::get_id());
  span.thread = static_cast<int>(thread - threads_.begin());
  if (thread == threads_.end()) threads_.push_back(std::this_thread::get_id());
  span.start -= start_;
  recording_.spans.push_back(span);
}

void Recorder::charge_phase() {
  const double since = std::exchange(phase_mark_, now());
  recording_.phase_seconds[static_cast<int>(phases_.back().phase)] += phase_mark_ - since;
}

void Recorder::enter(Phase phase) {
  if (std::this_thread::get_id() != owner_) return;
  charge_phase();
  phases_.push_back({phase, phase_mark_ - start_});
}

bool Recorder::claim(Phase phase) {
  if (std::this_thread::get_id() != owner_) return false;
  const Phase open = phases_.back().phase;
  const bool is_free = open == Phase::Other || open == Phase::Imports ||
                       (open == Phase::Step && phase == Phase::Input);
  if (is_free) enter(phase);
  return is_free;
}

void Recorder::leave() {
  // A phase may have been entered before the recording began.
  if (std::this_thread::get_id() != owner_ || phases_.size() == 1) return;
  charge_phase();
  PhaseSpan ended = phases_.back();
  phases_.pop_back();
  ended.seconds = phase_mark_ - start_ - ended.start;
  // Most imports are within another, or find their module loaded.
  constexpr double kShortestImport = 1e-3;
  if (ended.phase == Phase::Imports &&
      (phases_.back().phase == Phase::Imports || ended.seconds < kShortestImport)) {
    return;
  }
  if (recording_.phase_spans.size() < kMostSpans) recording_.phase_spans.push_back(ended);
}

}  // namespace plait::runtime
