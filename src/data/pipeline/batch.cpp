// Stacking elements into batches, and cutting them into rows.
#include <algorithm>
#include <cstring>

#include "data/pipeline/ahead.h"
#include "trace/conversion.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait::data {
namespace {

using Sizes = std::span<const int64_t>;

Ints to_ints(Sizes sizes) { return {sizes.begin(), sizes.end()}; }

/// How one field is padded: to `sizes`, where they are not negative, with the scalar `value`.
struct Pad {
  Ints sizes;
  Array value;
};

/// Copies a contiguous block of `from` sizes into the corner of one of `to` sizes.
void copy_into_corner(const std::byte* in, Sizes from, std::byte* out, Sizes to, int64_t width) {
  const auto bytes = [&](Sizes sizes) { return product(to_ints(sizes)) * width; };
  if (from.size() <= 1 || std::ranges::equal(from.subspan(1), to.subspan(1))) {
    std::memcpy(out, in, bytes(from));
    return;
  }
  const int64_t in_step = bytes(from.subspan(1)), out_step = bytes(to.subspan(1));
  for (int64_t i = 0; i < from[0]; ++i) {
    copy_into_corner(in + i * in_step, from.subspan(1), out + i * out_step, to.subspan(1), width);
  }
}

Array empty_batch(const std::vector<Element>& rows, size_t field, Sizes row) {
  Ints sizes = {std::ssize(rows)};
  for (const int64_t size : row) sizes.push_back(size);
  return Array::empty((*rows[0].arrays)[field].dtype(), sizes);
}

Array stacked(const std::vector<Element>& rows, size_t field) {
  const Sizes sizes = rows[0].sizes(field);
  Array batch = empty_batch(rows, field, sizes);
  const int64_t bytes = batch.layout().bytes() / std::ssize(rows);
  std::byte* out = batch.data();
  for (const Element& row : rows) {
    if (!std::ranges::equal(row.sizes(field), sizes)) {
      fail("batch: tensor {} has the shape {} in one element and {} in another. Use padded_batch.",
           field, to_ints(sizes), to_ints(row.sizes(field)));
    }
    std::memcpy(out, (*row.arrays)[field].data() + std::max<int64_t>(row.row, 0) * bytes, bytes);
    out += bytes;
  }
  return batch;
}

Array padded(const std::vector<Element>& rows, size_t field, const Pad& pad) {
  Ints sizes = pad.sizes;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    for (const Element& row : rows) sizes[axis] = std::max(sizes[axis], row.sizes(field)[axis]);
    if (pad.sizes[axis] >= 0 && sizes[axis] > pad.sizes[axis]) {
      fail("padded_batch: axis {} of tensor {} has {} entries, but is to be padded to {}.", axis,
           field, sizes[axis], pad.sizes[axis]);
    }
  }
  Array batch = empty_batch(rows, field, sizes);
  const int64_t width = size_of(batch.dtype()), bytes = batch.layout().bytes();
  // Each copy doubles what is filled.
  std::memcpy(batch.data(), pad.value.data(), std::min(width, bytes));
  for (int64_t done = width; done < bytes; done *= 2) {
    std::memcpy(batch.data() + done, batch.data(), std::min(done, bytes - done));
  }
  std::byte* out = batch.data();
  for (const Element& row : rows) {
    copy_into_corner(row[field].data(), row.sizes(field), out, sizes, width);
    out += bytes / std::ssize(rows);
  }
  return batch;
}

class Batched final : public Cursor {
 public:
  /// `pads` is empty if rows must have one shape.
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
      if (has_input_) rows_.push_back(std::move(element));
    }
    if (rows_.empty() || (drops_remainder_ && !has_input_)) return false;
    Arrays arrays(rows_[0].size());
    for (size_t field = 0; field < arrays.size(); ++field) {
      arrays[field] = pads_.empty() ? stacked(rows_, field) : padded(rows_, field, pads_[field]);
      if (arrays[field].dtype() == DType::String) arrays[field] = own_copy(arrays[field]);
    }
    rows_.clear();
    element = Element::of(std::move(arrays));
    return true;
  }

 private:
  CursorPtr input_;
  int64_t size_;
  bool drops_remainder_;
  std::vector<Pad> pads_;
  std::vector<Element> rows_;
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
  for (Field& field : stage.fields) {
    if (std::ssize(field.shape) == kMaxRank) fail("batch: a tensor has at most {} axes.", kMaxRank);
    field.shape.insert(field.shape.begin(), leading);
  }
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
  stage.open = [=](const Values& values) {
    return std::make_unique<Batched>(input->open(values), size.in(values), drop_remainder, pads);
  };
  return finished(std::move(stage));
}

Array padding_value(const Field& field, const std::optional<Tensor>& given) {
  const bool is_text = field.dtype == DType::String;
  const Tensor value = given.value_or(is_text ? Tensor(Array::from_strings({}, {""})) : false);
  if (value.rank() != 0 || !converts_implicitly(value.dtype(), field.dtype)) {
    fail<TypeError>("padded_batch: cannot pad {} with {}.", to_string(field),
                    to_string(type_of(value)));
  }
  return owned(convert_exactly("padded_batch", value, field.dtype).array());
}

/// Changes `field` to what it is once padded.
Pad pad_for(Field& field, const Dataset::Padding& padding) {
  if (padding.shape && padding.shape->size() != field.shape.size()) {
    fail("padded_batch: a padded shape has {} axes, but its tensor is {}.", padding.shape->size(),
         to_string(field));
  }
  Pad pad{{}, padding_value(field, padding.value)};
  for (Extent& extent : field.shape) {
    const int64_t size = padding.shape ? (*padding.shape)[pad.sizes.size()].value_or(-1) : -1;
    pad.sizes.push_back(size);
    if (size >= 0) extent = {size};
  }
  return pad;
}

}  // namespace

Dataset Dataset::batch(const Tensor& batch_size, bool drop_remainder) const {
  return batched(stage_after(*this), stage_, Count("batch: batch_size", batch_size, 1),
                 drop_remainder, {});
}

Dataset Dataset::padded_batch(const Tensor& batch_size, std::vector<Padding> padding,
                              bool drop_remainder) const {
  Stage stage = stage_after(*this);
  if (padding.empty()) padding.resize(stage.fields.size());
  if (padding.size() != stage.fields.size()) {
    fail("padded_batch: an element has {} tensors, but the padding is for {}.", stage.fields.size(),
         padding.size());
  }
  std::vector<Pad> pads;
  pads.reserve(padding.size());
  for (size_t i = 0; i < padding.size(); ++i) pads.push_back(pad_for(stage.fields[i], padding[i]));
  return batched(std::move(stage), stage_, Count("padded_batch: batch_size", batch_size, 1),
                 drop_remainder, pads);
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
