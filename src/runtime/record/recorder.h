// Where time went: in which function, loop and kernel, and in which phase of the host's work.
#pragma once

#include <any>
#include <array>
#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <thread>

#include "ir/work.h"

namespace plait::runtime {

/// Seconds on a steady clock.
inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// What one place in a program, or one kind of single op, added up to.
struct Site {
  enum class Kind : uint8_t { Function, Loop, ControlFlow, Kernel };
  static constexpr int kNone = -1;

  int parent = kNone;
  Kind kind = Kind::Kernel;
  std::string name;
  ir::Origin origin;
  double runs = 0;
  /// Summed over workers, and estimated from a sample, except for a function.
  double seconds = 0;
  ir::Work work;
  /// What a function says of itself.
  std::any details;
};

/// One timed run of a site.
struct Span {
  int site = 0;
  double start = 0;
  double seconds = 0;
  /// Counted memory in use at its end, without the parts of an arena that hold nothing.
  int64_t bytes = 0;
  /// 0 for the thread that is recording.
  int thread = 0;
};

/// What the recording thread is doing. Phases nest, and time belongs to the innermost.
enum class Phase : uint8_t { Other, Tracing, Input, Step, Callbacks, Imports };
inline constexpr int kPhaseCount = static_cast<int>(Phase::Imports) + 1;

struct PhaseSpan {
  Phase phase{};
  double start = 0;
  double seconds = 0;
};

/// Times are from the start of the recording.
struct Recording {
  /// A value of `now`.
  double started = 0;
  double seconds = 0;
  /// A parent comes before its children, whose seconds add up to its own.
  std::vector<Site> sites;
  std::vector<Span> spans;
  std::vector<PhaseSpan> phase_spans;
  std::array<double, kPhaseCount> phase_seconds{};
  /// Whether the spans stop early. The totals never do.
  bool is_cut_short = false;
};

/// One at a time gets the work of every thread: the newest that has not stopped.
class Recorder : public std::enable_shared_from_this<Recorder> {
 public:
  static std::shared_ptr<Recorder> start();
  Recording stop();

  static bool is_on() { return on_.load(std::memory_order_relaxed); }
  /// Null if there is none.
  static std::shared_ptr<Recorder> current();

  /// The site of `node` within `parent`. Nodes that only their `identity` tells apart get one each.
  int site_of(int parent, const ir::Node& node, const void* identity);
  /// The site of a function, whose traces are told apart by `serial`.
  int site_of(uint64_t serial, const std::string& name, const std::function<std::any()>& details);
  /// What a function keeps for as long as the recording lasts, made on first use.
  template <class T>
  std::shared_ptr<T> state_of(int site) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<void>& state = states_[site];
    if (!state) state = std::make_shared<T>();
    return std::static_pointer_cast<T>(state);
  }

  void add(int site, double runs, double seconds, ir::Work each);
  /// `span.start` is a value of `now`.
  void add_span(Span span);
  /// Both of those, for one run of a function.
  void add_run(Span span) {
    add(span.site, 1, span.seconds, {});
    add_span(span);
  }

  void enter(Phase phase);
  /// As `enter`, if the host has not said what this time is for. Tells whether it did. A step that
  /// waits for a dataset is waiting for input all the same.
  bool claim(Phase phase);
  void leave();

 private:
  using Key = std::tuple<int, const void*, std::string, std::string, std::string>;

  static inline std::atomic<bool> on_ = false;

  void charge_phase();

  std::mutex mutex_;
  Recording recording_;
  std::map<Key, int> known_nodes_;
  std::map<uint64_t, int> known_functions_;
  std::map<int, std::shared_ptr<void>> states_;
  std::vector<std::thread::id> threads_ = {std::this_thread::get_id()};
  const std::thread::id owner_ = std::this_thread::get_id();
  const double start_ = now();
  bool stopped_ = false;
  /// Only the owner touches these two: each open phase with its start, and when one last changed.
  std::vector<PhaseSpan> phases_ = {{}};
  double phase_mark_ = start_;
};

/// While one lives, time that belongs to no other phase of a recording belongs to `phase`.
class DefaultPhase {
 public:
  explicit DefaultPhase(Phase phase) {
    if (!Recorder::is_on()) return;
    recorder_ = Recorder::current();
    if (recorder_ && !recorder_->claim(phase)) recorder_ = nullptr;
  }
  ~DefaultPhase() {
    if (recorder_) recorder_->leave();
  }
  DefaultPhase(const DefaultPhase&) = delete;
  DefaultPhase& operator=(const DefaultPhase&) = delete;

 private:
  std::shared_ptr<Recorder> recorder_;
};

}  // namespace plait::runtime
