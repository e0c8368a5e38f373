// The stages that group elements into batches, and the one that cuts those into rows.
#include <algorithm>
#include <deque>

#include "core/fail.h"
#include "data/pipeline/ahead.h"
#include "data/pipeline/errors.h"
#include "data/pipeline/stacking.h"

namespace plait::data {
namespace {

class Batched final : public Cursor {
 public:
  Batched(CursorPtr input, int64_t size, bool drops_remainder, std::vector<Pad> pads)
      : input_(std::move(input)),
        size_(size),
        drops_remainder_(drops_remainder),
        pads_(std::move(pads)) {}

  void start(uint64_t round) override {
    input_->start(round);
    rows_.clear();
    has_input_ = true;
  }

  bool next(Element& element) override {
    while (has_input_ && std::ssize(rows_) < size_) {
      has_input_ = input_->next(element);
      if (has_input_ && rows_.empty() && is_large(element)) return fill_from(element);
      if (has_input_) rows_.push_back(std::move(element));
    }
    if (rows_.empty() || (drops_remainder_ && !has_input_)) return false;
    element = batch_of(rows_, pads_);
    rows_.clear();
    return true;
  }

  bool skip() override {
    int64_t count = 0;
    while (has_input_ && count < size_) {
      has_input_ = input_->skip();
      if (has_input_) ++count;
    }
    return count > 0 && (has_input_ || !drops_remainder_);
  }

 private:
  /// A batch size that only means "all" must not be allocated.
  bool is_large(const Element& row) const {
    constexpr int64_t kLeastRowBytes = 64 << 10, kMostBatchBytes = 512 << 20;
    if (row.row != Element::kWhole || !pads_.empty()) return false;
    int64_t bytes = 0;
    for (const Array& array : *row.arrays) bytes += array.layout().bytes();
    return bytes >= kLeastRowBytes && size_ <= kMostBatchBytes / bytes;
  }

  /// Copies each row as it comes, so that the next is made in the same memory, which is in cache.
  bool fill_from(Element& element) {
    Arrays batch, strings;
    for (size_t field = 0; field < element.size(); ++field) {
      batch.push_back(empty_batch(element, field, size_, element.sizes(field)));
    }
    int64_t count = 0;
    do {
      for (size_t field = 0; field < batch.size(); ++field) {
        put_rows({&element, 1}, field, batch[field], count);
        if (batch[field].dtype() == DType::String) strings.push_back(element[field]);
      }
      element = {};
    } while (++count < size_ && (has_input_ = input_->next(element)));
    if (count < size_ && drops_remainder_) return false;
    for (Array& array : batch) {
      Layout filled = array.layout();
      filled.sizes[0] = count;
      if (count < size_ || array.dtype() == DType::String) array = own_copy(array.view(filled));
    }
    element = Element::of(std::move(batch));
    return true;
  }

  CursorPtr input_;
  int64_t size_;
  bool drops_remainder_;
  std::vector<Pad> pads_;
  std::vector<Element> rows_;
  bool has_input_ = false;
};

class Windowed final : public Cursor {
 public:
  Windowed(CursorPtr input, int64_t size, int64_t shift, int64_t stride, bool drops_remainder)
      : input_(std::move(input)),
        span_(checked_add(checked_multiply(size - 1, stride), 1)),
        shift_(shift),
        stride_(stride),
        drops_remainder_(drops_remainder) {}

  void start(uint64_t round) override {
    input_->start(round);
    buffer_.clear();
    has_input_ = true;
    unwanted_ = 0;
  }

  bool next(Element& element) override {
    while (has_input_ && std::ssize(buffer_) < span_) {
      has_input_ = input_->next(element);
      if (has_input_ && unwanted_ == 0) buffer_.push_back(std::move(element));
      if (unwanted_ > 0) --unwanted_;
    }
    const int64_t count = std::ssize(buffer_);
    if (count == 0 || (drops_remainder_ && count < span_)) return false;
    std::vector<Element> rows;
    for (int64_t i = 0; i < count; i += std::min(stride_, count)) rows.push_back(buffer_[i]);
    element = batch_of(rows, {});
    buffer_.erase(buffer_.begin(), buffer_.begin() + std::min(shift_, count));
    unwanted_ = std::max<int64_t>(shift_ - count, 0);
    return true;
  }

 private:
  CursorPtr input_;
  int64_t span_, shift_, stride_;
  bool drops_remainder_;
  std::deque<Element> buffer_;
  bool has_input_ = false;
  int64_t unwanted_ = 0;
};

class Bucketed final : public Cursor {
 public:
  Bucketed(CursorPtr input, Dataset::Buckets buckets, std::vector<Pad> pads)
      : input_(std::move(input)), buckets_(std::move(buckets)), pads_(std::move(pads)) {}

  void start(uint64_t round) override {
    input_->start(round);
    waiting_.assign(buckets_.batch_sizes.size(), {});
    has_input_ = true;
  }

  bool next(Element& element) override {
    while (has_input_) {
      has_input_ = input_->next(element);
      if (!has_input_) break;
      const size_t bucket = bucket_for(*element[0].data_as<int64_t>());
      waiting_[bucket].push_back(
          {Element::of({element.arrays->begin() + 1, element.arrays->end()}).arrays, element.row});
      if (std::ssize(waiting_[bucket]) == buckets_.batch_sizes[bucket]) {
        element = take(bucket);
        return true;
      }
    }
    for (size_t bucket = 0; bucket < waiting_.size() && !buckets_.drop_remainder; ++bucket) {
      if (waiting_[bucket].empty()) continue;
      element = take(bucket);
      return true;
    }
    return false;
  }

 private:
  size_t bucket_for(int64_t length) const {
    const std::vector<int64_t>& bounds = buckets_.boundaries;
    const auto above = std::ranges::upper_bound(bounds, length);
    if (buckets_.pad_to_boundary && above == bounds.end()) {
      fail("bucket_by_sequence_length: the length {} has no boundary above it to pad to.", length);
    }
    return above - bounds.begin();
  }

  Element take(size_t bucket) {
    std::vector<Pad> pads = pads_;
    for (Pad& pad : pads) {
      for (int64_t& size : pad.sizes) {
        if (buckets_.pad_to_boundary && size < 0) size = buckets_.boundaries[bucket] - 1;
      }
    }
    return batch_of(std::exchange(waiting_[bucket], {}), pads);
  }

  CursorPtr input_;
  Dataset::Buckets buckets_;
  std::vector<Pad> pads_;
  std::vector<std::vector<Element>> waiting_;
  bool has_input_ = false;
};

class Unbatched final : public Cursor {
 public:
  Unbatched(CursorPtr input, int64_t length) : input_(std::move(input)), length_(length) {}

  void start(uint64_t round) override {
    input_->start(round);
    row_ = rows_ = seen_ = 0;
  }

  bool next(Element& element) override {
    while (row_ == rows_) {
      if (!take_block()) return false;
    }
    constexpr int64_t kRowsPerCheck = 1024;
    if (row_ % kRowsPerCheck == kRowsPerCheck - 1) checkpoint();
    element = {block_, row_++};
    return true;
  }

 private:
  bool take_block() {
    Element given;
    const bool has_more = input_->next(given);
    row_ = 0;
    rows_ = has_more ? given.sizes(0)[0] : 0;
    seen_ += rows_;
    if (length_ >= 0 && (has_more ? seen_ > length_ : seen_ < length_)) {
      fail("unbatch: there are {} than the {} rows that were counted.", has_more ? "more" : "fewer",
           length_);
    }
    if (!has_more) return false;
    Arrays arrays;
    for (size_t i = 0; i < given.size(); ++i) {
      if (given.sizes(i)[0] != rows_) {
        fail("unbatch: the shapes {} and {} differ in their number of rows.",
             to_ints(given.sizes(0)), to_ints(given.sizes(i)));
      }
      arrays.push_back(given[i]);
    }
    block_ = Element::of(std::move(arrays)).arrays;
    return true;
  }

  CursorPtr input_;
  int64_t length_;
  std::shared_ptr<const Arrays> block_;
  int64_t row_ = 0, rows_ = 0, seen_ = 0;
};

void add_axis(Fields& fields, const Extent& leading) {
  for (Field& field : fields) {
    if (std::ssize(field.shape) == kMaxRank) fail("batch: a tensor has at most {} axes.", kMaxRank);
    field.shape.insert(field.shape.begin(), leading);
  }
}

Dataset batched(Stage stage, const std::shared_ptr<const Stage>& input, const Count& size,
                bool drop_remainder, const std::vector<Pad>& pads) {
  const std::optional<int64_t> known = size.known();
  const int64_t rows = stage.length;
  Extent leading = Extent::free(known.value_or(Extent::kStandIn), 1);
  if (known && drop_remainder) {
    leading = {*known};
  } else if (known && rows > 0 && rows < *known) {
    leading.usual = rows;
    leading.is_steady = true;
  } else {
    leading.is_steady = known && (rows == kInfinite || (rows > 0 && rows % *known == 0));
  }
  add_axis(stage.fields, leading);
  if (rows > 0) {
    stage.length = !known ? kUnknown : drop_remainder ? rows / *known : (rows - 1) / *known + 1;
    if (stage.length == 0) {
      stage.warning =
          fmt::format("batch: there are only {} elements, so drop_remainder leaves no batch of {}.",
                      rows, *known);
    }
  }
  stage.is_batched = true;
  stage.depend_on(size.tensor());
  open_after(stage, *input, [=](const Open& open, const Values& values) {
    return std::make_unique<Batched>(open(values), size.in(values), drop_remainder, pads);
  });
  return finished(std::move(stage));
}

}  // namespace

Dataset Dataset::batch(const Tensor& batch_size, bool drop_remainder) const {
  return batched(stage_after(*this), stage_, Count("batch: batch_size", batch_size, 1),
                 drop_remainder, {});
}

Dataset Dataset::padded_batch(const Tensor& batch_size, std::vector<Padding> padding,
                              bool drop_remainder) const {
  Stage stage = stage_after(*this);
  const std::vector<Pad> pads = pads_for(stage.fields, std::move(padding));
  return batched(std::move(stage), stage_, Count("padded_batch: batch_size", batch_size, 1),
                 drop_remainder, pads);
}

Dataset Dataset::window(int64_t size, int64_t shift, int64_t stride, bool drop_remainder) const {
  if (std::min({size, shift, stride}) < 1) {
    fail("window: size, shift and stride must be 1 or more, not {}, {} and {}.", size, shift,
         stride);
  }
  Stage stage = stage_after(*this);
  add_axis(stage.fields, drop_remainder ? Extent{size} : Extent::free(size, 1));
  if (stage.length > 0) {
    const int64_t starts = stage.length - (drop_remainder ? checked_multiply(size - 1, stride) : 0);
    stage.length = starts > 0 ? (starts - 1) / shift + 1 : 0;
  }
  stage.open = [=, input = stage_](const Values& values) {
    return std::make_unique<Windowed>(input->open(values), size, shift, stride, drop_remainder);
  };
  return finished(std::move(stage));
}

Dataset Dataset::bucket_by_length(Buckets buckets) const {
  constexpr std::string_view kOp = "bucket_by_sequence_length";
  Stage stage = stage_after(*this);
  const Field length = stage.fields[0];
  if (stage.fields.size() < 2 || length.dtype != DType::Int64 || !length.shape.empty()) {
    fail<TypeError>("{}: a length must be an integer scalar, not {}.", kOp, to_string(length));
  }
  const std::vector<int64_t>&bounds = buckets.boundaries, &sizes = buckets.batch_sizes;
  if (sizes.size() != bounds.size() + 1) {
    fail("{}: {} boundaries need {} batch sizes, not {}.", kOp, bounds.size(), bounds.size() + 1,
         sizes.size());
  }
  if (!std::ranges::is_sorted(bounds) || std::ranges::min(sizes) < 1) {
    fail("{}: the boundaries must rise, and the batch sizes be 1 or more.", kOp);
  }
  stage.fields.erase(stage.fields.begin());
  const auto pads = buckets.padding ? pads_for(stage.fields, *buckets.padding) : std::vector<Pad>();
  const bool is_fixed =
      buckets.drop_remainder && std::ranges::min(sizes) == std::ranges::max(sizes);
  add_axis(stage.fields, is_fixed ? Extent{sizes[0]} : Extent::free(sizes[0], 1));
  if (stage.length > 0) stage.length = kUnknown;
  stage.is_batched = true;
  stage.open = [=, input = stage_](const Values& values) {
    return std::make_unique<Bucketed>(input->open(values), buckets, pads);
  };
  return finished(std::move(stage));
}

Dataset Dataset::unbatch(int64_t length) const {
  Stage stage = stage_after(*this);
  std::optional<int64_t> rows;
  for (Field& field : stage.fields) {
    if (field.shape.empty()) fail("unbatch: a scalar has no rows.");
    if (!field.shape[0].varies()) rows = field.shape[0].usual;
    field.shape.erase(field.shape.begin());
  }
  if (length != kUnknown || !rows) {
    stage.length = length;
  } else if (stage.length >= 0 || rows == 0) {
    stage.length = checked_multiply(stage.length, *rows);
  }
  // Batches without end still have rows without end, unless they may be empty.
  if (stage_->length == kInfinite && stage_->fields[0].shape[0].least > 0) stage.length = kInfinite;
  stage.is_batched = false;
  stage.open = [=, input = stage_](const Values& values) {
    return std::make_unique<Unbatched>(input->open(values), length);
  };
  return finished(std::move(stage));
}

}  // namespace plait::data
