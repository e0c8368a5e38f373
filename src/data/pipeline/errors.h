// How a pipeline goes on after an error, and how an error finds the file that caused it.
#pragma once

#include "data/pipeline/stage.h"

namespace plait::data {

using Open = std::function<CursorPtr(const Values&)>;

/// A limit of plait's and no fault of an element, so `ignore_errors` does not hide it.
struct UnsteadyResults : ValueError {
  using ValueError::ValueError;
};

/// Whether an exception of the host's, from a callback or a check, is one that bad data may cause.
/// A host may set it before any other use of plait.
extern bool (*is_fault_of_data)(const std::exception& error);

/// How to open `stage` so that it leaves out what it can of the elements that fail.
inline const Open& most_tolerant(const Stage& stage) {
  return stage.open_skipping_errors ? stage.open_skipping_errors : stage.open;
}

/// Sets both ways to open a stage that does not mind if elements of `input` are left out. One that
/// pairs elements by position does mind. `make` takes the `Open` of the input, and the values.
template <class Make>
void open_after(Stage& stage, const Stage& input, const Make& make) {
  stage.open = std::bind_front(make, input.open);
  if (input.open_skipping_errors) {
    stage.open_skipping_errors = std::bind_front(make, input.open_skipping_errors);
  }
}

/// Where some arrays were read. It is their deleter, so that other elements are none the larger.
struct Source {
  /// As in "train.tfrecord, record".
  std::shared_ptr<const std::string> unit;
  /// That of a whole element, or else of each row.
  int64_t number = 0;
  std::vector<int64_t> numbers;

  void operator()(const Arrays* arrays) const { delete arrays; }

  /// Null unless `element` comes from one row of a file.
  static const Source* of(const Element& element) {
    return std::get_deleter<Source>(element.arrays);
  }
  int64_t number_of(const Element& element) const {
    return element.row == Element::kWhole ? number : numbers[element.row];
  }
};

/// The element of `arrays`, which were computed from `original` alone.
inline Element derived(const Element& original, Arrays arrays) {
  const Source* source = Source::of(original);
  if (source == nullptr) return Element::of(std::move(arrays));
  return {{new Arrays(std::move(arrays)), Source{source->unit, source->number_of(original)}}};
}

}  // namespace plait::data
