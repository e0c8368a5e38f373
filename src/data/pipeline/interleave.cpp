// The stage that makes a dataset of each element, and takes from several of those in turn.
#include <algorithm>

#include "data/pipeline/ahead.h"
#include "data/pipeline/errors.h"
#include "data/pipeline/mapper.h"
#include "plait/system.h"

namespace plait::data {
namespace {

class Interleaved final : public Cursor {
 public:
  using Open = std::function<CursorPtr(const Element& element, uint64_t round, int64_t index)>;

  /// The first `ahead` datasets of the cycle are read by threads of their own.
  Interleaved(CursorPtr input, Open open, int64_t cycle_length, int64_t block_length, int64_t ahead)
      : input_(std::move(input)),
        open_(std::move(open)),
        cycle_length_(cycle_length),
        block_length_(block_length),
        ahead_(ahead) {}

  void start(uint64_t round) override {
    slots_.clear();
    input_->start(round);
    round_ = round;
    has_input_ = true;
    opened_ = place_ = given_ = live_ = 0;
  }

  bool next(Element& element) override {
    while (has_input_ && std::ssize(slots_) < ahead_) fill(slots_.emplace_back());
    while (has_input_ || live_ > 0) {
      if (place_ == std::ssize(slots_)) slots_.emplace_back();
      Slot& slot = slots_[place_];
      if (!slot.cursor && !slot.error) fill(slot);
      if (slot.error) std::rethrow_exception(slot.error);
      if (slot.cursor && slot.cursor->next(element)) {
        if (++given_ == block_length_) advance();
        return true;
      }
      if (slot.cursor) {
        slot.cursor = nullptr;
        --live_;
        // Slots are filled in the order in which they end, so doing it early changes no order.
        if (ahead_ > 0) refill_early();
      }
      advance();
    }
    return false;
  }

 private:
  struct Slot {
    CursorPtr cursor;
    /// It is raised when the slot's turn comes.
    std::exception_ptr error;
  };

  void refill_early() {
    while (has_input_ && std::ssize(slots_) < cycle_length_) fill(slots_.emplace_back());
    fill(slots_[place_]);
  }

  void fill(Slot& slot) {
    if (!has_input_) return;
    try {
      Element element;
      has_input_ = input_->next(element);
      if (!has_input_) return;
      slot.cursor = open_(element, round_, opened_++);
      if (&slot - slots_.data() < ahead_)
        slot.cursor = prefetched(std::move(slot.cursor), kAutotune);
      slot.cursor->start(round_);
      slot.cursor->anticipate();
    } catch (const std::exception&) {
      slot.error = std::current_exception();
      has_input_ = false;
    }
    ++live_;
  }

  void advance() {
    given_ = 0;
    if (++place_ >= (has_input_ ? cycle_length_ : std::ssize(slots_))) place_ = 0;
  }

  CursorPtr input_;
  Open open_;
  int64_t cycle_length_, block_length_, ahead_;
  std::vector<Slot> slots_;
  uint64_t round_ = 0;
  bool has_input_ = false;
  int64_t opened_ = 0, place_ = 0, given_ = 0, live_ = 0;
};

}  // namespace

Dataset interleaved(std::string_view op, const Dataset& input, MapSource source,
                    const MadeDatasets& made, Dataset::Cycle cycle) {
  for (const auto& [name, count] : {std::pair("cycle_length", cycle.length),
                                    {"block_length", cycle.block_length},
                                    {"num_parallel_calls", cycle.parallel_calls}}) {
    if (count < 1 && count != kAutotune) fail("{}: {} must be 1 or more, not {}.", op, name, count);
  }
  if (cycle.length == kAutotune) cycle.length = thread_count();
  const int64_t calls = cycle.parallel_calls == kAutotune ? thread_count() : cycle.parallel_calls;
  const int64_t ahead = calls == 1 ? 0 : std::min(calls, cycle.length);
  Stage stage = stage_after(input);
  // Its results are the tensors of a dataset that only a trace makes.
  source.run_eagerly = nullptr;
  const CompiledMap map = compile_map(op, stage, std::move(source));
  const auto [first_number, first] = made(std::nullopt);
  stage.fields = first.stage()->fields;
  stage.is_batched = first.stage()->is_batched;
  inherit_randomness(stage, *first.stage());
  const int64_t outer = stage.length, inner = first.cardinality();
  stage.length = outer == 0 ? 0 : kUnknown;
  if (inner == kInfinite && (outer > 0 || outer == kInfinite)) stage.length = kInfinite;

  // Another trace makes another dataset, which the stages that follow must be able to take.
  const auto stage_numbered = [=, usual = first_number, known = first.stage()](int64_t number) {
    if (number == usual) return known;
    auto other = made(number).second.stage();
    if (signature_of(other->fields) != signature_of(known->fields)) {
      fail("{}: the dtypes or the fixed sizes of its datasets differ between elements.", op);
    }
    return other;
  };
  const auto passes = std::make_shared<std::atomic<uint64_t>>(0);
  const auto open_all = [=, salt = fresh_seed()](bool skips_errors, const Values& values) {
    const auto open = [=, call = map.open(values), key = values.key(mix(salt, (*passes)++), false)](
                          const Element& element, uint64_t round, int64_t index) {
      const Arrays results = call(element, round, index);
      const auto own = stage_numbered(*results[0].data_as<int64_t>());
      return (skips_errors ? most_tolerant(*own) : own->open)(
          Values::within(mix(mix(key, round), index), own->traced, std::span(results).subspan(1)));
    };
    const Open& outer_open = skips_errors ? most_tolerant(*input.stage()) : input.stage()->open;
    return std::make_unique<Interleaved>(outer_open(values), open, cycle.length,
                                         std::max<int64_t>(cycle.block_length, 1), ahead);
  };
  stage.open = std::bind_front(open_all, false);
  if (first.stage()->open_skipping_errors || input.stage()->open_skipping_errors) {
    stage.open_skipping_errors = std::bind_front(open_all, true);
  }
  return finished(std::move(stage));
}

}  // namespace plait::data
