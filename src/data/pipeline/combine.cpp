// The stages that take their elements from several datasets.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/pipeline/ahead.h"
#include "data/pipeline/errors.h"
#include "data/pipeline/mapper.h"
#include "plait/system.h"

namespace plait::data {
namespace {

/// What holds for the elements of both.
Fields common_fields(std::string_view op, Fields fields, const Fields& others) {
  if (fields.size() != others.size()) {
    fail<TypeError>("{}: the datasets' elements have {} and {} tensors.", op, fields.size(),
                    others.size());
  }
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].dtype != others[i].dtype || fields[i].shape.size() != others[i].shape.size()) {
      fail<TypeError>("{}: tensor {} is {} in one dataset and {} in another.", op, i,
                      to_string(fields[i]), to_string(others[i]));
    }
    for (size_t axis = 0; axis < fields[i].shape.size(); ++axis) {
      Extent& own = fields[i].shape[axis];
      const Extent& other = others[i].shape[axis];
      if (!own.varies() && !other.varies() && own.usual == other.usual) {
        if (own.symbol == 0) own = other;
        continue;
      }
      // Two sizes are equal if they are so in both datasets.
      const auto name = [](const Extent& x) { return x.varies() ? mix(x.symbol, 0) : x.usual; };
      const auto least = [](const Extent& x) { return x.varies() ? x.least : x.usual; };
      own = {own.usual, mix(name(own), name(other)) | 1U, std::min(least(own), least(other))};
    }
  }
  return fields;
}

void inherit(Stage& stage, const Stage& part) {
  stage.reshuffles.insert(stage.reshuffles.end(), part.reshuffles.begin(), part.reshuffles.end());
  stage.has_unseeded_shuffle |= part.has_unseeded_shuffle;
  stage.has_random_map |= part.has_random_map;
}

Stage stage_over(std::string_view op, const std::vector<Dataset>& datasets) {
  if (datasets.empty()) fail("{}: needs at least one dataset.", op);
  Stage stage = stage_after(datasets[0]);
  for (const Dataset& dataset : std::span(datasets).subspan(1)) {
    const Stage& part = *dataset.stage();
    stage.fields = common_fields(op, std::move(stage.fields), part.fields);
    stage.traced.insert(stage.traced.end(), part.traced.begin(), part.traced.end());
    stage.is_batched &= part.is_batched;
    inherit(stage, part);
  }
  stage.length = kUnknown;
  return stage;
}

/// Takes each element from the input that `choose` names.
class Chosen : public Cursor {
 public:
  Chosen(const std::vector<Dataset>& datasets, const Values& values, bool stops_on_empty)
      : stops_on_empty_(stops_on_empty) {
    for (const Dataset& dataset : datasets) inputs_.push_back(dataset.stage()->open(values));
  }

  void start(uint64_t round) override {
    for (const CursorPtr& input : inputs_) input->start(round);
    has_ended.assign(inputs_.size(), false);
    left_ = inputs_.size();
  }

  bool next(Element& element) override {
    while (left_ > 0) {
      const std::optional<size_t> index = choose();
      if (!index) break;
      if (has_ended[*index]) continue;
      if (inputs_[*index]->next(element)) return true;
      if (stops_on_empty_) break;
      has_ended[*index] = true;
      --left_;
    }
    return false;
  }

 protected:
  /// Nothing ends the pass.
  virtual std::optional<size_t> choose() = 0;

  std::vector<bool> has_ended;

 private:
  std::vector<CursorPtr> inputs_;
  bool stops_on_empty_;
  size_t left_ = 0;
};

class Concatenated final : public Chosen {
 public:
  using Chosen::Chosen;

 private:
  std::optional<size_t> choose() override { return has_ended[0] ? 1 : 0; }
};

class Sampled final : public Chosen {
 public:
  Sampled(const std::vector<Dataset>& datasets, const Values& values, bool stops_on_empty,
          std::vector<double> weights, uint64_t seed)
      : Chosen(datasets, values, stops_on_empty), weights_(std::move(weights)), seed_(seed) {}

  void start(uint64_t round) override {
    Chosen::start(round);
    key_ = mix(seed_, round);
    draws_ = 0;
  }

 private:
  std::optional<size_t> choose() override {
    double total = 0;
    for (size_t i = 0; i < weights_.size(); ++i) total += has_ended[i] ? 0 : weights_[i];
    double point = total * std::ldexp(static_cast<double>(mix(key_, draws_++) >> 11U), -53);
    std::optional<size_t> index;
    for (size_t i = 0; i < weights_.size() && point >= 0; ++i) {
      if (has_ended[i] || weights_[i] == 0) continue;
      index = i;
      point -= weights_[i];
    }
    return index;
  }

  std::vector<double> weights_;
  uint64_t seed_, key_ = 0, draws_ = 0;
};

class Selected final : public Chosen {
 public:
  Selected(const std::vector<Dataset>& datasets, const Values& values, bool stops_on_empty,
           CursorPtr choices)
      : Chosen(datasets, values, stops_on_empty), choices_(std::move(choices)) {}

  void start(uint64_t round) override {
    Chosen::start(round);
    choices_->start(round);
  }

 private:
  std::optional<size_t> choose() override {
    Element choice;
    if (!choices_->next(choice)) return std::nullopt;
    const int64_t index = *choice[0].data_as<int64_t>();
    if (index < 0 || index >= std::ssize(has_ended)) {
      fail("choose_from_datasets: there is no dataset {} among {}.", index, has_ended.size());
    }
    return index;
  }

  CursorPtr choices_;
};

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

Dataset Dataset::concatenate(const Dataset& other) const {
  const std::vector<Dataset> both = {*this, other};
  Stage stage = stage_over("concatenate", both);
  const int64_t first = cardinality(), second = other.cardinality();
  if (first == kInfinite || second == kInfinite) stage.length = kInfinite;
  if (first >= 0 && second >= 0) stage.length = checked_add(first, second);
  stage.open = [both](const Values& values) {
    return std::make_unique<Concatenated>(both, values, false);
  };
  return finished(std::move(stage));
}

Dataset Dataset::sample_from(const std::vector<Dataset>& datasets, std::vector<double> weights,
                             std::optional<uint64_t> seed, bool stop_on_empty, bool redraws) {
  Stage stage = stage_over("sample_from_datasets", datasets);
  if (weights.empty()) weights.assign(datasets.size(), 1);
  if (weights.size() != datasets.size()) {
    fail("sample_from_datasets: there are {} datasets and {} weights.", datasets.size(),
         weights.size());
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (std::ranges::min(weights) < 0 || !std::isfinite(total) || total == 0) {
    fail("sample_from_datasets: the weights must be finite, not negative, and not all 0.");
  }
  const auto passes = std::make_shared<std::atomic<uint64_t>>(0);
  stage.open = [=, salt = seed ? *seed : fresh_seed()](const Values& values) {
    const uint64_t key =
        values.key(mix(salt, redraws || !seed ? (*passes)++ : 0), seed.has_value());
    return std::make_unique<Sampled>(datasets, values, stop_on_empty, weights, key);
  };
  return finished(std::move(stage));
}

Dataset Dataset::choose_from(const std::vector<Dataset>& datasets, const Dataset& choices,
                             bool stop_on_empty) {
  Stage stage = stage_over("choose_from_datasets", datasets);
  const Stage& chooser = *choices.stage();
  const Field& field = chooser.fields[0];
  if (chooser.fields.size() != 1 || field.dtype != DType::Int64 || !field.shape.empty()) {
    fail<TypeError>("choose_from_datasets: each choice must be one int64 scalar.");
  }
  stage.traced.insert(stage.traced.end(), chooser.traced.begin(), chooser.traced.end());
  stage.open = [=](const Values& values) {
    return std::make_unique<Selected>(datasets, values, stop_on_empty,
                                      choices.stage()->open(values));
  };
  return finished(std::move(stage));
}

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
  const OpenFunction function = compiled(op, stage, std::move(source));
  const auto [first_number, first] = made(std::nullopt);
  stage.fields = first.stage()->fields;
  stage.is_batched = first.stage()->is_batched;
  inherit(stage, *first.stage());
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
    const auto open = [=, call = function(values), key = values.key(mix(salt, (*passes)++), false)](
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
