// Input pipelines, with the names and meanings of tf.data. An element is a flat list of tensors.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "plait/errors.h"
#include "plait/function.h"

namespace plait::data {

/// Leaves a buffer's size or a number of threads to plait. It never changes the elements.
inline constexpr int64_t kAutotune = -1;

// The lengths that are not counts.
inline constexpr int64_t kInfinite = -1;
inline constexpr int64_t kUnknown = -2;

/// Thrown by `Iterator::next` when there is no element left.
struct EndOfData : Error {
  EndOfData() : Error("next: the iterator has no element left.") {}
};

struct Stage;
class Reader;

/// One pass over a dataset. Copies share their position, and threads may share it too. After an
/// error, every later call throws.
class Iterator {
 public:
  explicit Iterator(std::shared_ptr<Reader> reader) : reader_(std::move(reader)) {}

  /// A bool scalar.
  Tensor has_next() const;
  /// In a traced function it takes an element on every call.
  Tensors next() const;

  const std::shared_ptr<Reader>& reader() const { return reader_; }

 private:
  std::shared_ptr<Reader> reader_;
};

/// An immutable description of a sequence. In a traced function, the tensors, counts and seeds that
/// it is made from may be traced.
class Dataset {
 public:
  /// Gives the next element, or nothing at the end. It may be called on any thread.
  using Generator = std::function<std::optional<Tensors>()>;
  using RandomBody = std::function<Tensors(const Tensor& key, const Tensors& element)>;
  using Reducer = std::function<Tensors(const Tensors& state, const Tensors& element)>;

  /// The sizes that one tensor of an element is padded to, and the scalar that it is padded with.
  struct Padding {
    /// A size without a value, like a missing shape, is the largest in the batch.
    std::optional<std::vector<std::optional<int64_t>>> shape;
    std::optional<Tensor> value;
  };

  explicit Dataset(std::shared_ptr<const Stage> stage) : stage_(std::move(stage)) {}

  static Dataset from_tensors(const Tensors& element);
  static Dataset from_tensor_slices(const Tensors& tensors);
  /// `start` is called for each pass. A `length` that is given is checked.
  static Dataset from_generator(std::function<Generator()> start,
                                const std::vector<TensorSpec>& specs, int64_t length = kUnknown);
  /// Of int64 scalars.
  static Dataset range(const Tensor& start, const Tensor& stop, const Tensor& step = 1);
  /// Joins the elements' tensors into one list, and ends with the shortest.
  static Dataset zip(const std::vector<Dataset>& datasets);

  /// `body` is traced now, and compiled. The order is kept however many calls run at once.
  Dataset map(Function::Body body, int64_t parallel_calls = 1) const;
  /// As above, with a random key that follows from the seed, the pass and the element's position.
  Dataset map(uint64_t seed, RandomBody body, int64_t parallel_calls = 1) const;
  Dataset filter(std::function<Tensor(const Tensors&)> predicate) const;

  Dataset shuffle(const Tensor& buffer_size, const std::optional<Tensor>& seed = {},
                  bool reshuffle_each_iteration = true) const;
  // For these three, a count of -1 has no limit.
  Dataset repeat(const Tensor& count = -1) const;
  Dataset take(const Tensor& count) const;
  Dataset skip(const Tensor& count) const;
  Dataset shard(const Tensor& num_shards, const Tensor& index) const;
  /// Puts an int64 count in front of each element's tensors.
  Dataset enumerate(const Tensor& start = 0) const;

  Dataset batch(const Tensor& batch_size, bool drop_remainder = false) const;
  /// `padding` is empty, or has an entry for each tensor.
  Dataset padded_batch(const Tensor& batch_size, std::vector<Padding> padding = {},
                       bool drop_remainder = false) const;
  /// A `length` that is given is the number of rows in all, and is checked.
  Dataset unbatch(int64_t length = kUnknown) const;

  /// Keeps the first whole pass in memory.
  Dataset cache() const;
  /// Makes elements ahead, on a thread of their own.
  Dataset prefetch(int64_t buffer_size = kAutotune) const;

  std::vector<TensorSpec> element_spec() const;
  /// The number of elements, `kInfinite` or `kUnknown`.
  int64_t cardinality() const;
  /// Why the last step is probably not what its author wants, or "".
  const std::string& warning() const;

  Iterator iterate() const;
  /// Replaces `state` by `body(state, element)` for each element. If traced, it is one loop.
  Tensors reduce(Tensors state, const Reducer& body) const;

  const std::shared_ptr<const Stage>& stage() const { return stage_; }

 private:
  std::shared_ptr<const Stage> stage_;
};

}  // namespace plait::data
