#include "data/pipeline/stacking.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "trace/conversion.h"
#include "trace/tensor_data.h"

namespace plait::data {
namespace {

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

Array stacked(const std::vector<Element>& rows, size_t field) {
  Array batch = empty_batch(rows[0], field, std::ssize(rows), rows[0].sizes(field));
  put_rows(rows, field, batch, 0);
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
  Array batch = empty_batch(rows[0], field, std::ssize(rows), sizes);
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

std::vector<Pad> pads_for(Fields& fields, std::vector<Dataset::Padding> padding) {
  if (padding.empty()) padding.resize(fields.size());
  if (padding.size() != fields.size()) {
    fail("padded_batch: an element has {} tensors, but the padding is for {}.", fields.size(),
         padding.size());
  }
  std::vector<Pad> pads;
  pads.reserve(padding.size());
  for (size_t i = 0; i < padding.size(); ++i) pads.push_back(pad_for(fields[i], padding[i]));
  return pads;
}

Element batch_of(const std::vector<Element>& rows, const std::vector<Pad>& pads) {
  Arrays arrays(rows[0].size());
  for (size_t field = 0; field < arrays.size(); ++field) {
    arrays[field] = pads.empty() ? stacked(rows, field) : padded(rows, field, pads[field]);
    if (arrays[field].dtype() == DType::String) arrays[field] = own_copy(arrays[field]);
  }
  return Element::of(std::move(arrays));
}

Array empty_batch(const Element& first, size_t field, int64_t count, Sizes row) {
  Ints sizes = {count};
  for (const int64_t size : row) sizes.push_back(size);
  return Array::empty((*first.arrays)[field].dtype(), sizes);
}

void put_rows(std::span<const Element> rows, size_t field, const Array& batch, int64_t first) {
  const Sizes sizes = Sizes(batch.sizes()).subspan(1);
  const int64_t bytes = batch.layout().bytes() / batch.sizes()[0];
  std::byte* out = batch.data() + first * bytes;
  for (const Element& row : rows) {
    if (!std::ranges::equal(row.sizes(field), sizes)) {
      fail("batch: tensor {} has the shape {} in one element and {} in another. Use padded_batch.",
           field, to_ints(sizes), to_ints(row.sizes(field)));
    }
    std::memcpy(out, (*row.arrays)[field].data() + std::max<int64_t>(row.row, 0) * bytes, bytes);
    out += bytes;
  }
}

}  // namespace plait::data
