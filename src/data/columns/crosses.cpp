// Crosses of columns, hashed as TensorFlow hashes them.
#include "data/columns/support.h"
#include "ir/rules/rules.h"
#include "ops/call.h"
#include "plait/columns.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"

namespace plait::columns {
namespace {

using ops::element;
using ops::Elements;

/// One round of MurmurHash64A and its finish. Saved weights depend on every bit of it.
uint64_t mix(uint64_t hash, uint64_t part) {
  constexpr uint64_t kFactor = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t bits) { return bits ^ (bits >> 47); };
  const uint64_t joined = (hash ^ kFactor ^ (fold(part * kFactor) * kFactor)) * kFactor;
  return fold(fold(joined) * kFactor);
}

/// From (batch, m) and (batch, n), `combine` of each pair in a row: (batch, m * n).
template <class Combine>
Tensor each_pair(const Tensor& a, const Tensor& b, const Combine& combine) {
  return reshape(combine(expand_dims(a, 2), expand_dims(b, 1)),
                 {a.shape()[0], a.shape()[1] * b.shape()[1]});
}

}  // namespace

Tensor mixed(const Tensor& hashes, const Tensor& parts) {
  const auto visit = [is_text = parts.dtype() == DType::String](const Elements& at) {
    const uint64_t part = is_text ? fingerprint(ops::text_at(at[1])) : element<uint64_t>(at[1]);
    element<uint64_t>(at[2]) = mix(element<uint64_t>(at[0]), part);
  };
  return ops::call_on_elements("cross", "", {hashes, parts}, DType::UInt64, visit);
}

Tensor cross_buckets(const Tensor& hashes, const Tensor& present, int64_t buckets) {
  const auto visit = [buckets](const Elements& at) {
    element<int64_t>(at[2]) =
        *at[1] != std::byte{0} ? bucket_of(element<uint64_t>(at[0]), buckets) : kAbsent;
  };
  return ops::call_on_elements("cross_bucket", std::to_string(buckets), {hashes, present},
                               DType::Int64, visit);
}

Tensor crossed_ids(const std::string& column, const Tensors& ids, const Tensors& values,
                   int64_t buckets, uint64_t hash_key) {
  check_buckets(column, buckets);
  Tensors keys = ids;
  keys.insert(keys.end(), values.begin(), values.end());
  if (keys.empty()) fail("{}: there is nothing to cross.", column);
  Tensor hashes = Tensor::from(std::vector{hash_key}, {});
  Tensor present = true;
  for (size_t i = 0; i < keys.size(); ++i) {
    const Tensor key = as_categories(column, keys[i]);
    check_rows(column, key);
    if (!decide(key.shape()[0] == keys[0].shape()[0])) {
      fail("{}: {} and {} differ in their rows.", column, keys[0].shape(), key.shape());
    }
    hashes = i == 0 ? mixed(hashes, key) : each_pair(hashes, key, mixed);
    if (ids.empty()) continue;
    const Tensor has = i < ids.size() ? not_equal(key, kAbsent) : broadcast_to(true, key.shape());
    present = i == 0 ? has : each_pair(present, has, bitwise_and);
  }
  return cross_buckets(hashes, present, buckets);
}

}  // namespace plait::columns
