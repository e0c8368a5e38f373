// From values to ids: by hash, by vocabulary, as they are, and by range.
#include <farmhash.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_map>

#include "data/columns/support.h"
#include "ir/rules/rules.h"
#include "ops/call.h"
#include "plait/columns.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "runtime/evaluate.h"
#include "trace/tensor_data.h"

namespace plait::columns {
namespace {

using ops::element;
using ops::Elements;

/// `id_of` takes a string view or an int64, whichever the `categories` are.
template <class IdOf>
Tensor map_to_ids(std::string name, std::string settings, const Tensor& categories,
                  const IdOf& id_of, Array words = {}) {
  std::function<void(const Elements&)> visit = [id_of](const Elements& at) {
    element<int64_t>(at[1]) = id_of(element<int64_t>(at[0]));
  };
  if (categories.dtype() == DType::String) {
    visit = [id_of](const Elements& at) {
      element<int64_t>(at[1]) = id_of(std::string_view(ops::text_at(at[0])));
    };
  }
  return ops::call_on_elements(std::move(name), std::move(settings), {categories}, DType::Int64,
                               std::move(visit), {}, std::move(words));
}

}  // namespace

Tensor as_categories(const std::string& column, const Tensor& values) {
  if (values.dtype() == DType::String) return values;
  if (!is_integer(values.dtype()) || values.dtype() == DType::UInt64) {
    fail<TypeError>("{}: categories must be strings, or integers that int64 holds, not {}.", column,
                    type_of(values));
  }
  return astype(values, DType::Int64);
}

void check_buckets(const std::string& column, int64_t buckets) {
  if (buckets < 1) fail("{}: needs at least one bucket, not {}.", column, buckets);
}

void check_rows(const std::string& column, const Tensor& x) {
  if (x.rank() != 2) fail("{}: needs the shape (batch, values), not {}.", column, x.shape());
}

uint64_t fingerprint(std::string_view value) {
  return util::Fingerprint64(value.data(), value.size());
}

uint64_t fingerprint(int64_t value) {
  char text[sizeof("-9223372036854775808")];
  return fingerprint(std::string_view(text, std::to_chars(text, std::end(text), value).ptr));
}

Tensor hash_ids(const std::string& column, const Tensor& values, int64_t buckets, bool padded) {
  check_buckets(column, buckets);
  return map_to_ids("hash", fmt::format("{} {}", buckets, padded), as_categories(column, values),
                    [buckets, padded](auto value) {
                      return padded && is_padding(value) ? kAbsent
                                                         : bucket_of(fingerprint(value), buckets);
                    });
}

struct Vocabulary::Table {
  std::string column;
  /// The keys of `texts` point into it.
  Array words;
  std::unordered_map<std::string_view, int64_t> texts;
  std::unordered_map<int64_t, int64_t> numbers;

  const auto& ids_like(std::string_view /*word*/) const { return texts; }
  const auto& ids_like(int64_t /*word*/) const { return numbers; }
};

Vocabulary::Vocabulary(const std::string& column, const Tensor& words) {
  if (words.rank() != 1 || words.array().sizes()[0] == 0) {
    fail("{}: a vocabulary is a list of at least one word, not the shape {}.", column,
         words.shape());
  }
  const bool is_text = words.dtype() == DType::String;
  if (!is_text) as_categories(column, words);
  const auto table = std::make_shared<Table>(
      Table{column, runtime::copy_as(words.array(), is_text ? DType::String : DType::Int64)});
  const auto add = [&](auto& ids, auto word, int64_t id) {
    if (const auto [entry, is_new] = ids.emplace(word, id); !is_new) {
      fail("{}: words {} and {} of the vocabulary are the same.", column, entry->second + 1,
           id + 1);
    }
  };
  for (int64_t id = 0; id < table->words.sizes()[0]; ++id) {
    if (is_text) {
      add(table->texts, std::string_view(*table->words.data_as<const std::string*>()[id]), id);
    } else {
      add(table->numbers, table->words.data_as<int64_t>()[id], id);
    }
  }
  table_ = table;
}

int64_t Vocabulary::size() const { return table_->words.sizes()[0]; }

const Array& Vocabulary::words() const { return table_->words; }

int64_t Vocabulary::find(std::string_view word) const {
  const auto found = table_->texts.find(word);
  return found == table_->texts.end() ? -1 : found->second;
}

Tensor Vocabulary::ids(const Tensor& values, int64_t oov_buckets, int64_t default_id,
                       bool padded) const {
  const std::string& column = table_->column;
  const Tensor categories = as_categories(column, values);
  if (categories.dtype() != table_->words.dtype()) {
    fail<TypeError>("{}: cannot look up {} in a vocabulary of {}.", column, type_of(values),
                    table_->words.dtype());
  }
  if (oov_buckets < 0) fail("{}: cannot have {} out-of-vocabulary buckets.", column, oov_buckets);
  checked_add(size(), oov_buckets);
  std::string settings = fmt::format("{} {} {}", oov_buckets, default_id, padded);
  return map_to_ids(
      "look_up", std::move(settings), categories,
      [table = table_, known = size(), oov_buckets, default_id, padded](auto value) {
        if (padded && is_padding(value)) return kAbsent;
        const auto& ids = table->ids_like(value);
        if (const auto found = ids.find(value); found != ids.end()) return found->second;
        return oov_buckets == 0 ? default_id : known + bucket_of(fingerprint(value), oov_buckets);
      },
      words());
}

Tensor identity_ids(const std::string& column, const Tensor& values, int64_t buckets,
                    std::optional<int64_t> default_id) {
  check_buckets(column, buckets);
  if (!is_integer(values.dtype()))
    fail<TypeError>("{}: ids must be integers, not {}.", column, type_of(values));
  const auto visit = [column, buckets, default_id](const Elements& at) {
    int64_t id = element<int64_t>(at[0]);
    if (is_padding(id)) {
      id = kAbsent;
    } else if (id < 0 || id >= buckets) {
      if (!default_id) {
        fail<IndexError>("{}: the id {} is not from 0 to {}, and there is no default_value.",
                         column, id, buckets - 1);
      }
      id = *default_id;
    }
    element<int64_t>(at[1]) = id;
  };
  std::string settings =
      fmt::format("{} {}", buckets, default_id ? std::to_string(*default_id) : "none");
  return ops::call_on_elements("identity", std::move(settings), {as_categories(column, values)},
                               DType::Int64, visit);
}

Tensor bucket_ids(const std::string& column, const Tensor& values, std::vector<float> boundaries) {
  check_rows(column, values);
  if (values.dtype() == DType::String)
    fail<TypeError>("{}: cannot treat strings as numbers.", column);
  std::string settings;
  for (size_t i = 0; i < boundaries.size(); ++i) {
    if (std::isnan(boundaries[i]) || (i > 0 && boundaries[i] < boundaries[i - 1])) {
      fail("{}: the boundaries must rise.", column);
    }
    settings += fmt::format("{} ", boundaries[i]);
  }
  const int64_t buckets = std::ssize(boundaries) + 1;
  const auto visit = [limits = std::move(boundaries)](const Elements& at) {
    element<int64_t>(at[1]) =
        std::upper_bound(limits.begin(), limits.end(), element<float>(at[0])) - limits.begin();
  };
  const Tensor ids = ops::call_on_elements("bucketize", std::move(settings),
                                           {astype(values, DType::Float32)}, DType::Int64, visit);
  const Dim& width = values.shape()[1];
  return proven(width == 1) ? ids : ids + arange(width) * buckets;
}

}  // namespace plait::columns
