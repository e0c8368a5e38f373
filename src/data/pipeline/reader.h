// The state behind an iterator, and the nodes through which a traced function reads it.
#pragma once

#include <deque>
#include <mutex>

#include "data/pipeline/stage.h"

namespace plait::data {

/// A program knows a reader by its id, which may be an argument. So one trace serves all iterators
/// whose elements have the same types.
class Reader {
 public:
  /// It has no elements until it is opened.
  static std::shared_ptr<Reader> make(Fields fields);
  /// For a trace, the reader whose id is the value of `id`.
  static std::shared_ptr<Reader> standing_for(Fields fields, const Tensor& id);
  static std::shared_ptr<Reader> find(int64_t id);

  Reader(Fields fields, Tensor id) : fields_(std::move(fields)), id_(std::move(id)) {}
  ~Reader();
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  const Fields& fields() const { return fields_; }
  /// An int64 scalar.
  const Tensor& id() const { return id_; }
  /// The distinct sizes that differ between elements.
  std::vector<Extent> varying() const { return varying_extents(fields_); }
  /// Their values in `element`.
  std::vector<int64_t> varying_in(const Element& element) const;
  /// Readers with the same signature can take each other's place in a trace.
  std::string signature() const { return signature_of(fields_); }

  void open(std::shared_ptr<const Stage> stage, const Values& values);
  Iterator::State state();
  /// After an error the reader is as it was.
  void restore(const Iterator::State& state);
  /// Nothing at the end.
  std::optional<Element> take();
  /// The element that follows `skipped` more. An error is left for `take`, and counts as an element
  /// without arrays.
  std::optional<Element> peek(size_t skipped);

 private:
  void begin(CursorPtr cursor);
  void fill(size_t count);

  const Fields fields_;
  const Tensor id_;
  int64_t registered_ = 0;
  std::mutex mutex_;
  std::shared_ptr<const Stage> stage_;
  Iterator::State state_;
  /// Null once it has ended, which frees its buffers and threads.
  CursorPtr cursor_;
  std::deque<Element> peeked_;
  std::exception_ptr error_;
  bool has_failed_ = false;
};

/// In a trace, the next element, whose varying sizes must be `sizes`.
Tensors bind_next(const Reader& reader, const Shape& sizes);

/// In a trace, the sizes that vary in the next element, which are known only while it runs.
Shape bind_next_sizes(const Reader& reader);

}  // namespace plait::data
