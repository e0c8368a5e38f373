// What the columns' kernels share: checks of their operands, and TensorFlow's hashes.
#pragma once

#include <string>
#include <string_view>

#include "plait/tensor.h"

namespace plait::columns {

/// Strings as they are, and integers as int64. Throws `TypeError` for anything else.
Tensor as_categories(const std::string& column, const Tensor& values);
void check_buckets(const std::string& column, int64_t buckets);
void check_rows(const std::string& column, const Tensor& x);

inline bool is_padding(std::string_view value) { return value.empty(); }
inline bool is_padding(int64_t value) { return value == -1; }

uint64_t fingerprint(std::string_view value);
/// That of its decimal text.
uint64_t fingerprint(int64_t value);

/// The uint64 `hashes` with `parts`, strings or int64, mixed in. Unlike a hashed column, a cross
/// takes an integer as its own fingerprint.
Tensor mixed(const Tensor& hashes, const Tensor& parts);
/// The bucket of each hash where the bool `present` is set, and `kAbsent` elsewhere.
Tensor cross_buckets(const Tensor& hashes, const Tensor& present, int64_t buckets);

inline int64_t bucket_of(uint64_t hash, int64_t buckets) {
  return static_cast<int64_t>(hash % static_cast<uint64_t>(buckets));
}

}  // namespace plait::columns
