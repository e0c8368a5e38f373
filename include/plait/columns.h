// What feature columns compute: ids from raw values, and dense rows from ids. For the same values
// the ids are TensorFlow's.
//
// Values are strings or integers. A row with fewer values than its neighbours is padded with "" or
// -1, whose id is `kAbsent`. Ids are int64, in the shape of the values. `column` is for messages.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/tensor.h"

namespace plait::columns {

/// Like any negative id it adds nothing to a dense row. Unlike the others it is not crossed.
inline constexpr int64_t kAbsent = INT64_MIN;

/// The FarmHash fingerprint of each value, modulo `buckets`. An integer is hashed as its decimal
/// text. Unless `padded`, "" and -1 are hashed like any other value.
Tensor hash_ids(const std::string& column, const Tensor& values, int64_t buckets,
                bool padded = true);

/// Distinct strings or integers, numbered in order. Immutable and cheap to copy.
class Vocabulary {
 public:
  /// `words` is a concrete vector.
  Vocabulary(const std::string& column, const Tensor& words);

  int64_t size() const;
  /// Strings or int64, in order.
  const Array& words() const;
  /// The id of a string, or -1.
  int64_t find(std::string_view word) const;

  /// An unknown value is hashed into one of `oov_buckets` ids after the known ones, or if there are
  /// none gets `default_id`. Unless `padded`, "" and -1 are looked up like any other value.
  Tensor ids(const Tensor& values, int64_t oov_buckets = 0, int64_t default_id = -1,
             bool padded = true) const;

 private:
  struct Table;
  std::shared_ptr<const Table> table_;
};

/// Integers are their own ids. One outside [0, buckets) gets `default_id`, or throws `IndexError`.
Tensor identity_ids(const std::string& column, const Tensor& values, int64_t buckets,
                    std::optional<int64_t> default_id = {});

/// For numbers of shape (batch, k): how many of the rising `boundaries` each has reached, as
/// float32. NaN passes them all. Each of the k positions has a range of ids of its own.
Tensor bucket_ids(const std::string& column, const Tensor& values, std::vector<float> boundaries);

inline constexpr uint64_t kDefaultHashKey = 0xDECAFCAFFE;

/// A hash, modulo `buckets`, of each way to pick one entry of a row from each of `ids` and then of
/// `values`. All have the shape (batch, any). As in TensorFlow, `values` have no padding.
Tensor crossed_ids(const std::string& column, const Tensors& ids, const Tensors& values,
                   int64_t buckets, uint64_t hash_key = kDefaultHashKey);

/// From ids of shape (batch, k), how often each row has each id: (batch, buckets).
Tensor count_ids(const Tensor& ids, int64_t buckets, DType dtype = DType::Float32);

/// What the sum of a row's n vectors is divided by: 1, n or the root of n.
enum class Pooling : uint8_t { Sum, Mean, SqrtN };

/// From ids of shape (batch, k), the pooled rows of `table`, each first shortened to `max_norm`.
/// A row with no id gives zeros.
Tensor embed_ids(const Tensor& table, const Tensor& ids, Pooling pooling,
                 std::optional<double> max_norm = {});

}  // namespace plait::columns
