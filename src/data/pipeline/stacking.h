// Copies elements into the rows of a batch, with padding or without.
#pragma once

#include "data/pipeline/stage.h"

namespace plait::data {

using Sizes = std::span<const int64_t>;

inline Ints to_ints(Sizes sizes) { return {sizes.begin(), sizes.end()}; }

/// How one field is padded: to `sizes`, where they are not negative, with the scalar `value`.
struct Pad {
  Ints sizes;
  Array value;
};

/// Changes `fields` to what they are once padded.
std::vector<Pad> pads_for(Fields& fields, std::vector<Dataset::Padding> padding);

/// `pads` is empty if the rows must have one shape.
Element batch_of(const std::vector<Element>& rows, const std::vector<Pad>& pads);

/// Room for `count` rows of the sizes `row`, in the dtype of one tensor of `first`.
Array empty_batch(const Element& first, size_t field, int64_t count, Sizes row);
/// Copies one tensor of each of `rows` into `batch`, from its row `first` on.
void put_rows(std::span<const Element> rows, size_t field, const Array& batch, int64_t first);

}  // namespace plait::data
