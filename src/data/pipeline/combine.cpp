// The stages that take their elements from several datasets.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "data/pipeline/stage.h"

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

Stage stage_over(std::string_view op, const std::vector<Dataset>& datasets) {
  if (datasets.empty()) fail("{}: needs at least one dataset.", op);
  Stage stage = stage_after(datasets[0]);
  for (const Dataset& dataset : std::span(datasets).subspan(1)) {
    const Stage& part = *dataset.stage();
    stage.fields = common_fields(op, std::move(stage.fields), part.fields);
    stage.traced.insert(stage.traced.end(), part.traced.begin(), part.traced.end());
    stage.is_batched &= part.is_batched;
    inherit_randomness(stage, part);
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

class Zipped final : public Cursor {
 public:
  explicit Zipped(std::vector<CursorPtr> inputs) : inputs_(std::move(inputs)) {}

  void start(uint64_t round) override {
    for (const CursorPtr& input : inputs_) input->start(round);
  }

  bool next(Element& element) override {
    Arrays joined;
    joined.reserve(width_);
    for (const CursorPtr& input : inputs_) {
      if (!input->next(element)) return false;
      for (size_t i = 0; i < element.size(); ++i) joined.push_back(element[i]);
    }
    width_ = joined.size();
    element = Element::of(std::move(joined));
    return true;
  }

 private:
  std::vector<CursorPtr> inputs_;
  size_t width_ = 0;
};

int64_t shorter(int64_t a, int64_t b) {
  if (a == kUnknown || b == kUnknown) return kUnknown;
  return a == kInfinite ? b : b == kInfinite ? a : std::min(a, b);
}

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

Dataset Dataset::zip(const std::vector<Dataset>& datasets) {
  if (datasets.empty()) fail("zip: needs at least one dataset.");
  Stage stage{{}, kInfinite};
  stage.is_batched = true;
  // Unlike the length so far, it is not forgotten beside an unknown one.
  int64_t counted = kInfinite;
  for (const Dataset& dataset : datasets) {
    const Stage& part = *dataset.stage();
    if (part.length >= 0 && counted >= 0 && part.length != counted) {
      stage.warning = fmt::format(
          "zip: the datasets have {} and {} elements, so the rest of the longer is dropped. If "
          "that is meant, cut it with take.",
          counted, part.length);
    }
    if (part.length >= 0) counted = part.length;
    if (std::find_first_of(part.reshuffles.begin(), part.reshuffles.end(), stage.reshuffles.begin(),
                           stage.reshuffles.end()) != part.reshuffles.end()) {
      stage.warning =
          "zip: two of the datasets come from one shuffle, which gives each another order, so "
          "their elements do not belong together. Shuffle after zip.";
    }
    // The same dataset twice gives two different elements, whose sizes need not be equal.
    for (Field field : part.fields) {
      for (Extent& extent : field.shape) {
        if (extent.symbol != 0) extent.symbol = mix(extent.symbol, &dataset - datasets.data()) | 1U;
      }
      stage.fields.push_back(std::move(field));
    }
    stage.length = shorter(stage.length, part.length);
    stage.traced.insert(stage.traced.end(), part.traced.begin(), part.traced.end());
    inherit_randomness(stage, part);
    stage.is_batched &= part.is_batched;
  }
  stage.open = [datasets](const Values& values) {
    std::vector<CursorPtr> inputs;
    inputs.reserve(datasets.size());
    for (const Dataset& dataset : datasets) inputs.push_back(dataset.stage()->open(values));
    return std::make_unique<Zipped>(std::move(inputs));
  };
  return finished(std::move(stage));
}

Dataset Dataset::enumerate(const Tensor& start) const {
  Stage count = stage_after(range(start, INT64_MAX));
  count.length = kInfinite;
  count.is_batched = true;
  return zip({finished(std::move(count)), *this});
}

}  // namespace plait::data
