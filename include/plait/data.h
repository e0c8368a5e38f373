// Input pipelines, with the names and meanings of tf.data. An element is a flat list of tensors.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "plait/errors.h"
#include "plait/function.h"
#include "plait/io.h"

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

  /// How many elements have been taken, and the keys of the pass's random choices.
  struct State {
    int64_t position = 0;
    std::vector<uint64_t> keys;
  };
  State state() const;
  /// Begins again with those keys, and passes over that many elements. `state` may be that of an
  /// iterator over an equal dataset in another process.
  void restore(const State& state) const;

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

  /// `interleave` takes `block_length` elements from each of `length` datasets in turn. With
  /// several `parallel_calls`, so many of them are read ahead by threads of their own.
  struct Cycle {
    int64_t length = 1;
    int64_t block_length = 1;
    int64_t parallel_calls = 1;
  };

  /// Bucket i has the lengths from `boundaries[i - 1]` up to, but without, `boundaries[i]`.
  struct Buckets {
    std::vector<int64_t> boundaries;
    std::vector<int64_t> batch_sizes;
    /// Nothing if the elements of a bucket have one shape.
    std::optional<std::vector<Padding>> padding = std::vector<Padding>();
    /// Pads a size that is not given to the longest length that the bucket may have.
    bool pad_to_boundary = false;
    bool drop_remainder = false;
  };

  explicit Dataset(std::shared_ptr<const Stage> stage) : stage_(std::move(stage)) {}

  static Dataset from_tensors(const Tensors& element);
  static Dataset from_tensor_slices(const Tensors& tensors);
  /// `start` is called for each pass. A `length` that is given is checked.
  static Dataset from_generator(std::function<Generator()> start,
                                const std::vector<TensorSpec>& specs, int64_t length = kUnknown);
  /// As above, and `start` is given the values of `arguments`.
  static Dataset from_generator(std::function<Generator(const Tensors&)> start,
                                const Tensors& arguments, const std::vector<TensorSpec>& specs,
                                int64_t length = kUnknown);
  /// Of int64 scalars.
  static Dataset range(const Tensor& start, const Tensor& stop, const Tensor& step = 1);
  /// Joins the elements' tensors into one list, and ends with the shortest.
  static Dataset zip(const std::vector<Dataset>& datasets);

  // These read the files of `paths` one after another. An error names its file and place.

  /// The records of TFRecord files, as string scalars. Every checksum is checked.
  static Dataset read_records(const Tensor& paths, io::Compression compression = {});
  /// Without their endings, and without a byte order mark.
  static Dataset read_lines(const Tensor& paths, io::Compression compression = {});
  static Dataset read_delimited(const Tensor& paths, const io::CsvFormat& format, bool has_header,
                                io::Compression compression = {});

  /// Each element is from a dataset that is drawn by `weights`, or evenly if there are none. Unless
  /// it `redraws`, each iterator with a seed makes the same draws.
  static Dataset sample_from(const std::vector<Dataset>& datasets, std::vector<double> weights = {},
                             std::optional<uint64_t> seed = {}, bool stop_on_empty = false,
                             bool redraws = false);
  /// Each element is from the dataset that the next int64 scalar of `choices` names.
  static Dataset choose_from(const std::vector<Dataset>& datasets, const Dataset& choices,
                             bool stop_on_empty = true);
  Dataset concatenate(const Dataset& other) const;

  /// `body` is traced now, and compiled. The order is kept however many calls run at once.
  Dataset map(Function::Body body, int64_t parallel_calls = 1) const;
  /// As above, with a random key that follows from the seed, the pass and the element's position.
  Dataset map(uint64_t seed, RandomBody body, int64_t parallel_calls = 1) const;
  Dataset filter(std::function<Tensor(const Tensors&)> predicate) const;
  Dataset take_while(std::function<Tensor(const Tensors&)> predicate) const;
  /// The elements of the datasets that `body` makes. It is traced now.
  Dataset interleave(std::function<Dataset(const Tensors&)> body, Cycle cycle) const;
  Dataset flat_map(std::function<Dataset(const Tensors&)> body) const {
    return interleave(std::move(body), {});
  }
  /// `body` gives the next state, and after it the tensors of an element.
  Dataset scan(const Tensors& state, Reducer body) const;
  /// Leaves out the elements for which a `map` or a reader of files before it fails.
  Dataset ignore_errors() const;
  /// Declares the number of elements, which is checked as they come.
  Dataset with_length(int64_t length) const;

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

  /// Stacks `size` elements that are `stride` apart, and then moves on by `shift`.
  Dataset window(int64_t size, int64_t shift, int64_t stride = 1,
                 bool drop_remainder = false) const;
  /// Batches elements of like length. That is an element's first tensor, an int64 scalar, which the
  /// batches leave out.
  Dataset bucket_by_length(Buckets buckets) const;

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
