// What a dataset is made of: immutable stages, and the cursors that make one pass through them.
#pragma once

#include <atomic>
#include <unordered_map>
#include <utility>

#include "core/fail.h"
#include "plait/data.h"

namespace plait::data {

using Arrays = std::vector<Array>;

/// Contiguous arrays that plait owns, or one row of each. So slicing, shuffling and batching move
/// two words for an element, however many columns it has.
struct Element {
  static constexpr int64_t kWhole = -1;
  std::shared_ptr<const Arrays> arrays;
  int64_t row = kWhole;

  static Element of(Arrays whole) { return {std::make_shared<const Arrays>(std::move(whole))}; }

  size_t size() const { return arrays->size(); }
  Array operator[](size_t field) const;
  std::span<const int64_t> sizes(size_t field) const {
    const Ints& all = (*arrays)[field].sizes();
    return {all.begin() + (row == kWhole ? 0 : 1), all.end()};
  }
};

/// A contiguous copy that keeps nothing else alive.
Array own_copy(const Array& array);
/// `array` as an element may hold it: contiguous, and on the host.
Array owned(const Array& array);

/// The length of an axis. Free ones with the same symbol are equal within each element.
struct Extent {
  /// The length if it is fixed. Otherwise the likeliest one, which traces are made with.
  int64_t usual = 0;
  /// 0 if the length is fixed.
  uint64_t symbol = 0;
  int64_t least = 0;
  /// Free in `element_spec`, as it is in tf.data, but proven to be `usual`.
  bool is_steady = false;

  /// A prime that few fixed sizes equal.
  static constexpr int64_t kStandIn = 83;
  static Extent free(int64_t usual = kStandIn, int64_t least = 0);
  bool varies() const { return symbol != 0 && !is_steady; }
};

/// The type of one tensor of an element.
struct Field {
  DType dtype = DType::Float32;
  std::vector<Extent> shape;

  TensorSpec spec() const;
  bool accepts(const Ints& sizes) const;
};
using Fields = std::vector<Field>;

/// "float32(None, 3)".
std::string to_string(const Field& field);

/// The distinct sizes that differ between elements.
std::vector<Extent> varying_extents(const Fields& fields);
/// Where `wanted` is among those.
size_t index_of(const std::vector<Extent>& extents, const Extent& wanted);
/// Elements with the same signature can take each other's place in a trace.
std::string signature_of(const Fields& fields);

/// What a pipeline is opened with: this call's values of the traced tensors that it was made from,
/// and the keys of its random choices.
class Values {
 public:
  Values() = default;
  /// `saved` are the keys of a pass that is to be repeated.
  Values(const Tensors& traced, std::span<const Array> arrays, std::vector<uint64_t> saved = {});
  /// For a dataset that `interleave` has made, whose unseeded keys follow from `outer_key`.
  static Values within(uint64_t outer_key, const Tensors& traced, std::span<const Array> arrays);

  Array operator()(const Tensor& x) const;
  /// The key to use for a stage's random choices, which is usually the one that it proposes.
  uint64_t key(uint64_t proposed, bool is_seeded) const;
  /// Those given so far.
  const std::vector<uint64_t>& keys() const { return keys_; }

 private:
  std::vector<std::pair<const void*, Array>> arrays_;
  std::vector<uint64_t> saved_;
  std::optional<uint64_t> outer_key_;
  mutable std::vector<uint64_t> keys_;
};

/// An integer argument. If it is traced, it is checked when the pipeline is opened.
class Count {
 public:
  /// `name` is as in "batch: batch_size", and must be a literal.
  Count(std::string_view name, const Tensor& value, int64_t least = INT64_MIN);

  std::optional<int64_t> known() const;
  int64_t in(const Values& values) const;
  const Tensor& tensor() const { return value_; }

 private:
  std::string_view name_;
  Tensor value_;
  int64_t least_;
};

class Cursor {
 public:
  Cursor() = default;
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  virtual ~Cursor() = default;

  /// Goes to the beginning. `round` tells apart the passes of the `repeat`s that follow, so that no
  /// random choice depends on how far a worker had read ahead.
  virtual void start(uint64_t round) = 0;
  /// False at the end. After that or an exception, only `start` may be called.
  virtual bool next(Element& element) = 0;
  /// As `next`, for an element that need not be made.
  virtual bool skip() {
    Element unused;
    return next(unused);
  }
  /// Says that `next` will be called, so that a thread of its own may begin.
  virtual void anticipate() {}
};
using CursorPtr = std::unique_ptr<Cursor>;

struct Stage {
  Fields fields;
  int64_t length = kUnknown;
  /// The traced tensors that this stage and those before it need.
  Tensors traced;
  /// It reads no data. It runs on the thread that asked for the iterator, or that runs
  /// `interleave`.
  std::function<CursorPtr(const Values&)> open;
  /// Only a stage that can go on after an error of its own has this.
  std::function<CursorPtr(const Values&)> open_skipping_errors;

  // What the warnings go by.
  std::string warning;
  /// The shuffles that give this stage another order on each pass.
  std::vector<const void*> reshuffles;
  bool has_unseeded_shuffle = false;
  bool has_random_map = false;
  bool is_batched = false;

  void depend_on(const Tensor& x) {
    if (!x.is_concrete()) traced.push_back(x);
  }
};

/// The types of `tensors`. In a trace, a size that is not constant is free.
Fields fields_of(const Tensors& tensors);
Fields fields_of(const std::vector<TensorSpec>& specs);

/// Tells the warnings of `stage` about the shuffles and random maps of `part`.
void inherit_randomness(Stage& stage, const Stage& part);

/// A stage like that of `input`, for the caller to change.
Stage stage_after(const Dataset& input);
inline Dataset finished(Stage stage) {
  return Dataset(std::make_shared<const Stage>(std::move(stage)));
}

/// SplitMix64's finaliser of `a` and `b` together.
constexpr uint64_t mix(uint64_t a, uint64_t b) {
  uint64_t z = a + (b + 1) * 0x9e3779b97f4a7c15U;
  z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31U);
}

/// Where unseeded stages get their seeds. A host may set it before any other use of plait.
extern uint64_t (*fresh_seed)();

/// Runs `reset` on each call of the function being traced, if there is one. An eager call would
/// make its stages anew, but a traced one has the same each time.
void on_each_call(std::function<void()> reset);

}  // namespace plait::data
