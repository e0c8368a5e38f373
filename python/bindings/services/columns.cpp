// Binds what feature columns compute.
#include "plait/columns.h"

#include "bindings.h"

namespace plait::python {
namespace {

using columns::Pooling;
using columns::Vocabulary;

Tensor bucket_ids(const std::string& column, const Tensor& values, const Tensor& boundaries) {
  return columns::bucket_ids(column, values, boundaries.to_vector<float>());
}

Tensor crossed_ids(const std::string& column, const Tensors& ids, const Tensors& values,
                   int64_t buckets, std::optional<int64_t> hash_key) {
  return columns::crossed_ids(column, ids, values, buckets,
                              hash_key.value_or(columns::kDefaultHashKey));
}

Tensor embed_ids(const Tensor& table, const Tensor& ids, const std::string& combiner,
                 std::optional<double> max_norm) {
  for (const auto& [name, pooling] :
       {std::pair("sum", Pooling::Sum), {"mean", Pooling::Mean}, {"sqrtn", Pooling::SqrtN}}) {
    if (combiner == name) return columns::embed_ids(table, ids, pooling, max_norm);
  }
  fail("embed_ids: there is no combiner '{}'.", combiner);
}

}  // namespace

void bind_columns(nb::module_& module) {
  const auto column = "column"_a;
  const auto values = "values"_a;
  const auto buckets = "buckets"_a;
  def(module, "hash_ids", columns::hash_ids, column, values, buckets, "padded"_a = true);
  def(module, "identity_ids", columns::identity_ids, column, values, buckets,
      "default_id"_a = nb::none());
  def(module, "bucket_ids", bucket_ids, column, values, "boundaries"_a);
  def(module, "crossed_ids", crossed_ids, column, "ids"_a, values, buckets,
      "hash_key"_a = nb::none());
  def(module, "count_ids", columns::count_ids, "ids"_a, buckets, "dtype"_a);
  def(module, "embed_ids", embed_ids, "table"_a, "ids"_a, "combiner"_a, "max_norm"_a = nb::none());

  constexpr std::string_view kOp = "Vocabulary";
  nb::class_<Vocabulary>(module, "Vocabulary", "Distinct strings or integers, numbered in order.")
      .def(
          "__init__",
          [kOp](Vocabulary* self, Raw<std::string> name, Raw<Tensor> words) {
            new (self) Vocabulary(to_text(kOp, name.value), to_tensor(kOp, words.value));
          },
          column, "words"_a)
      .def(
          "ids",
          [kOp](const Vocabulary& self, Raw<Tensor> given, int64_t oov_buckets, int64_t default_id,
                bool padded) {
            return self.ids(to_tensor(kOp, given.value), oov_buckets, default_id, padded);
          },
          values, "oov_buckets"_a, "default_id"_a, "padded"_a = true);
}

}  // namespace plait::python
