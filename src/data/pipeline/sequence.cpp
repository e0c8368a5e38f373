// The stages that choose, repeat and reorder elements without looking into them.
#include <mutex>

#include "data/pipeline/ahead.h"
#include "data/pipeline/errors.h"

namespace plait::data {
namespace {

/// After the first `skipped` elements, every `step`th, up to `most` of them. -1 has no limit.
class Strided final : public Cursor {
 public:
  Strided(CursorPtr input, int64_t skipped, int64_t step, int64_t most)
      : input_(std::move(input)),
        skipped_(skipped < 0 ? INT64_MAX : skipped),
        step_(step),
        most_(most) {}

  void start(uint64_t round) override {
    input_->start(round);
    given_ = 0;
  }

  bool next(Element& element) override {
    if (given_ == most_ || skipped_ == INT64_MAX) return false;
    for (int64_t left = given_++ == 0 ? skipped_ : step_ - 1; left > 0; --left) {
      if (!input_->next(element)) return false;
    }
    return input_->next(element);
  }

 private:
  CursorPtr input_;
  int64_t skipped_, step_, most_;
  int64_t given_ = 0;
};

class Repeated final : public Cursor {
 public:
  Repeated(CursorPtr input, int64_t count) : input_(std::move(input)), count_(count) {}

  void start(uint64_t round) override {
    round_ = round;
    begun_ = 0;
  }

  bool next(Element& element) override {
    return advance([&] { return input_->next(element); });
  }
  bool skip() override {
    return advance([&] { return input_->skip(); });
  }

 private:
  template <class Take>
  bool advance(const Take& take) {
    if (begun_ > 0 && take()) return true;
    while (begun_ != count_) {
      checkpoint();
      input_->start(mix(round_, begun_++));
      if (take()) return true;
      // Repeating nothing for ever would hang.
      if (count_ < 0) break;
    }
    return false;
  }

  CursorPtr input_;
  int64_t count_;
  uint64_t round_ = 0;
  int64_t begun_ = 0;
};

class Shuffled final : public Cursor {
 public:
  Shuffled(CursorPtr input, int64_t capacity, uint64_t seed, bool reshuffles)
      : input_(std::move(input)), capacity_(capacity), seed_(seed), reshuffles_(reshuffles) {}

  void start(uint64_t round) override {
    input_->start(round);
    buffer_.clear();
    has_input_ = true;
    key_ = mix(seed_, reshuffles_ ? round : 0);
    draws_ = 0;
  }

  bool next(Element& element) override {
    while (has_input_ && std::ssize(buffer_) < capacity_) {
      has_input_ = input_->next(element);
      if (has_input_) buffer_.push_back(std::move(element));
    }
    if (buffer_.empty()) return false;
    // With 64 random bits, the bias of a remainder is far too small to see.
    std::swap(buffer_[mix(key_, draws_++) % buffer_.size()], buffer_.back());
    element = std::move(buffer_.back());
    buffer_.pop_back();
    return true;
  }

 private:
  CursorPtr input_;
  int64_t capacity_;
  uint64_t seed_;
  bool reshuffles_;
  std::vector<Element> buffer_;
  bool has_input_ = false;
  uint64_t key_ = 0;
  uint64_t draws_ = 0;
};

class Counted final : public Cursor {
 public:
  Counted(CursorPtr input, int64_t length) : input_(std::move(input)), length_(length) {}

  void start(uint64_t round) override {
    input_->start(round);
    seen_ = 0;
  }
  bool next(Element& element) override { return checked(input_->next(element)); }
  bool skip() override { return checked(input_->skip()); }

 private:
  bool checked(bool has_more) {
    if (has_more == (seen_ == length_)) {
      fail("the dataset has {} elements, but was said to have {}.",
           has_more ? "more" : std::to_string(seen_),
           length_ < 0 ? "no end" : std::to_string(length_));
    }
    ++seen_;
    return has_more;
  }

  CursorPtr input_;
  int64_t length_;
  int64_t seen_ = 0;
};

/// The elements of the first pass that reached its end.
class Store {
 public:
  using Elements = std::shared_ptr<const std::vector<Element>>;

  Elements get() const {
    const std::lock_guard lock(mutex_);
    return elements_;
  }
  void offer(Elements elements) {
    const std::lock_guard lock(mutex_);
    if (!elements_) elements_ = std::move(elements);
  }

 private:
  mutable std::mutex mutex_;
  Elements elements_;
};

class Cached final : public Cursor {
 public:
  Cached(CursorPtr input, std::shared_ptr<Store> store, int64_t length)
      : input_(std::move(input)), store_(std::move(store)), length_(length) {}

  void start(uint64_t round) override {
    stored_ = store_->get();
    gathered_.clear();
    index_ = 0;
    if (!stored_) input_->start(round);
  }

  bool next(Element& element) override {
    if (stored_) {
      if (index_ == stored_->size()) return false;
      element = (*stored_)[index_++];
      return true;
    }
    const bool has_more = input_->next(element);
    if (has_more) gathered_.push_back(element);
    // A reader that knows the length may never ask for the end.
    if (!has_more || std::ssize(gathered_) == length_) {
      index_ = gathered_.size();
      stored_ = std::make_shared<const std::vector<Element>>(std::exchange(gathered_, {}));
      store_->offer(stored_);
    }
    return has_more;
  }

 private:
  CursorPtr input_;
  std::shared_ptr<Store> store_;
  int64_t length_;
  Store::Elements stored_;
  std::vector<Element> gathered_;
  size_t index_ = 0;
};

}  // namespace

Dataset Dataset::shuffle(const Tensor& buffer_size, const std::optional<Tensor>& seed,
                         bool reshuffle_each_iteration) const {
  struct Passes {
    std::atomic<uint64_t> salt = 0;
    std::atomic<uint64_t> opened = 0;
  };
  const Count capacity("shuffle: buffer_size", buffer_size, 1);
  const Count given("shuffle: seed", seed.value_or(0));
  const auto passes = std::make_shared<Passes>();
  if (!seed) passes->salt = fresh_seed();
  on_each_call([passes, is_seeded = seed.has_value()] {
    passes->opened = 0;
    if (!is_seeded) passes->salt = mix(passes->salt, 0);
  });

  Stage stage = stage_after(*this);
  if (capacity.known() == 1 && stage.length != 1) {
    stage.warning = "shuffle: a buffer of one element leaves the order as it is. Use a larger one.";
  } else if (stage.is_batched && stage.reshuffles.empty()) {
    stage.warning =
        "shuffle: after batch it moves whole batches, so the same rows always meet. Shuffle "
        "before batch.";
  }
  if (reshuffle_each_iteration) stage.reshuffles.push_back(passes.get());
  stage.has_unseeded_shuffle |= !seed;
  stage.depend_on(capacity.tensor());
  stage.depend_on(given.tensor());
  open_after(stage, *stage_, [=](const Open& input, const Values& values) {
    const uint64_t pass = reshuffle_each_iteration ? passes->opened++ : 0;
    const uint64_t key = values.key(mix(mix(passes->salt, given.in(values)), pass),
                                    seed || !reshuffle_each_iteration);
    return std::make_unique<Shuffled>(input(values), capacity.in(values), key,
                                      reshuffle_each_iteration);
  });
  return finished(std::move(stage));
}

Dataset Dataset::repeat(const Tensor& count) const {
  const Count times("repeat: count", count, -1);
  Stage stage = stage_after(*this);
  const std::optional<int64_t> known = times.known();
  if (known == 0 || stage.length == 0) {
    stage.length = 0;
  } else if (!known) {
    stage.length = kUnknown;
  } else if (*known < 0) {
    stage.length = kInfinite;
  } else if (stage.length > 0) {
    stage.length = checked_multiply(stage.length, *known);
  }
  stage.depend_on(times.tensor());
  open_after(stage, *stage_, [=](const Open& input, const Values& values) {
    return std::make_unique<Repeated>(input(values), times.in(values));
  });
  return finished(std::move(stage));
}

Dataset Dataset::take(const Tensor& count) const {
  const Count most("take: count", count, -1);
  Stage stage = stage_after(*this);
  const std::optional<int64_t> known = most.known();
  if (!known) {
    stage.length = kUnknown;
  } else if (*known == 0 || (*known > 0 && (stage.length == kInfinite || stage.length > *known))) {
    stage.length = *known;
  }
  stage.depend_on(most.tensor());
  open_after(stage, *stage_, [=](const Open& input, const Values& values) {
    return std::make_unique<Strided>(input(values), 0, 1, most.in(values));
  });
  return finished(std::move(stage));
}

Dataset Dataset::skip(const Tensor& count) const {
  const Count skipped("skip: count", count, -1);
  Stage stage = stage_after(*this);
  const std::optional<int64_t> known = skipped.known();
  if (!stage.reshuffles.empty() && stage.length != kInfinite && known != 0) {
    stage.warning =
        "skip: the shuffle before it gives another order on each pass, so a split by take and "
        "skip mixes the training and the test data. Split first, or shuffle with "
        "reshuffle_each_iteration=False.";
  }
  if (!known) {
    stage.length = kUnknown;
  } else if (*known < 0) {
    stage.length = 0;
  } else if (stage.length >= 0) {
    stage.length = std::max<int64_t>(stage.length - *known, 0);
  }
  stage.depend_on(skipped.tensor());
  stage.open = [=, input = stage_](const Values& values) {
    return std::make_unique<Strided>(input->open(values), skipped.in(values), 1, -1);
  };
  return finished(std::move(stage));
}

Dataset Dataset::shard(const Tensor& num_shards, const Tensor& index) const {
  const Count shards("shard: num_shards", num_shards, 1), own("shard: index", index, 0);
  const auto checked_index = [=](const Values& values) {
    if (own.in(values) >= shards.in(values)) {
      fail("shard: index {} is not below num_shards, {}.", own.in(values), shards.in(values));
    }
    return own.in(values);
  };
  Stage stage = stage_after(*this);
  if (stage.has_unseeded_shuffle && shards.known() != 1) {
    stage.warning =
        "shard: the shuffle before it has no seed, so the shards overlap and miss elements. Shard "
        "first, or give shuffle a seed.";
  }
  if (!shards.known() || !own.known()) {
    stage.length = kUnknown;
  } else if (const int64_t first = checked_index({}); stage.length >= 0) {
    stage.length = stage.length > first ? (stage.length - first - 1) / shards.in({}) + 1 : 0;
  }
  stage.depend_on(shards.tensor());
  stage.depend_on(own.tensor());
  stage.open = [=, input = stage_](const Values& values) {
    return std::make_unique<Strided>(input->open(values), checked_index(values), shards.in(values),
                                     -1);
  };
  return finished(std::move(stage));
}

Dataset Dataset::with_length(int64_t length) const {
  if (length < kInfinite) fail("a dataset cannot have {} elements.", length);
  Stage stage = stage_after(*this);
  stage.length = length;
  stage.open = [=, input = stage_](const Values& values) {
    return std::make_unique<Counted>(input->open(values), length);
  };
  return finished(std::move(stage));
}

Dataset Dataset::ignore_errors() const {
  if (!stage_->open_skipping_errors) {
    fail<NotImplementedError>(
        "ignore_errors: put it right after the map, or the reader of files, that may fail.");
  }
  Stage stage = stage_after(*this);
  stage.length = kUnknown;
  stage.open = stage_->open_skipping_errors;
  return finished(std::move(stage));
}

Dataset Dataset::cache() const {
  // Each call has a store of its own, since `interleave` reads the datasets of several at once.
  struct Current {
    std::mutex mutex;
    std::shared_ptr<Store> store = std::make_shared<Store>();
  };
  const auto current = std::make_shared<Current>();
  on_each_call([current] {
    const std::lock_guard lock(current->mutex);
    current->store = std::make_shared<Store>();
  });
  Stage stage = stage_after(*this);
  if (stage.length == kInfinite) {
    stage.warning =
        "cache: the dataset is endless, so the cache grows and is never used. Cache before repeat.";
  } else if (!stage.reshuffles.empty()) {
    stage.warning = "cache: every pass will have the first one's order. Shuffle after cache.";
  } else if (stage.has_random_map) {
    stage.warning =
        "cache: every pass will have the first one's random numbers. Put the random map after "
        "cache.";
  }
  stage.reshuffles.clear();
  stage.has_random_map = false;
  stage.open = [=, input = stage_](const Values& values) {
    CursorPtr cursor = input->open(values);
    const std::lock_guard lock(current->mutex);
    return std::make_unique<Cached>(std::move(cursor), current->store, input->length);
  };
  return finished(std::move(stage));
}

Dataset Dataset::prefetch(int64_t buffer_size) const {
  if (buffer_size < kAutotune) {
    fail("prefetch: buffer_size must be AUTOTUNE, or 0 or more, not {}.", buffer_size);
  }
  Stage stage = stage_after(*this);
  open_after(stage, *stage_, [=](const Open& input, const Values& values) {
    return buffer_size == 0 ? input(values) : prefetched(input(values), buffer_size);
  });
  return finished(std::move(stage));
}

}  // namespace plait::data
