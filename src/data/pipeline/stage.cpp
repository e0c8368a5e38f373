#include "data/pipeline/stage.h"

#include <unistd.h>

#include <algorithm>

#include "plait/debug.h"
#include "runtime/evaluate.h"
#include "runtime/operation.h"
#include "trace/conversion.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"
#include "trace/trace_cache.h"

namespace plait::data {

Array Element::operator[](size_t field) const {
  const Array& array = (*arrays)[field];
  if (row == kWhole) return array;
  const Layout layout = runtime::row_of(array.layout());
  return array.view(layout, row * layout.count());
}

Array own_copy(const Array& array) {
  return array.dtype() == DType::String ? runtime::with_own_strings(runtime::contiguous(array))
                                        : runtime::copy_as(array, array.dtype());
}

Array owned(const Array& array) {
  return array.is_borrowed() ? own_copy(array) : runtime::contiguous(array);
}

Extent Extent::free(int64_t usual, int64_t least) {
  static std::atomic<uint64_t> symbols = 0;
  return {usual, ++symbols, least};
}

TensorSpec Field::spec() const {
  TensorSpec result{{}, dtype};
  for (const Extent& extent : shape) {
    result.shape.push_back(extent.symbol == 0 ? std::optional(extent.usual) : std::nullopt);
  }
  return result;
}

bool Field::accepts(const Ints& sizes) const {
  return std::equal(
      shape.begin(), shape.end(), sizes.begin(), sizes.end(),
      [](const Extent& extent, int64_t size) { return extent.varies() || size == extent.usual; });
}

std::string to_string(const Field& field) { return plait::to_string(field.spec()); }

size_t index_of(const std::vector<Extent>& extents, const Extent& wanted) {
  return std::ranges::find(extents, wanted.symbol, &Extent::symbol) - extents.begin();
}

std::vector<Extent> varying_extents(const Fields& fields) {
  std::vector<Extent> distinct;
  for (const Field& field : fields) {
    for (const Extent& extent : field.shape) {
      if (extent.varies() && index_of(distinct, extent) == distinct.size()) {
        distinct.push_back(extent);
      }
    }
  }
  return distinct;
}

std::string signature_of(const Fields& fields) {
  const std::vector<Extent> distinct = varying_extents(fields);
  std::string text;
  for (const Field& field : fields) {
    text += fmt::format(";{}", field.dtype);
    for (const Extent& extent : field.shape) {
      text += extent.varies() ? fmt::format(" n{}>={}", index_of(distinct, extent), extent.least)
                              : fmt::format(" {}", extent.usual);
    }
  }
  return text;
}

Values::Values(const Tensors& traced, std::span<const Array> arrays, std::vector<uint64_t> saved)
    : saved_(std::move(saved)) {
  for (size_t i = 0; i < traced.size(); ++i) {
    arrays_.emplace_back(&traced[i].data(), own_copy(arrays[i]));
  }
}

Values Values::within(uint64_t outer_key, const Tensors& traced, std::span<const Array> arrays) {
  Values values;
  for (size_t i = 0; i < traced.size(); ++i) {
    values.arrays_.emplace_back(&traced[i].data(), owned(arrays[i]));
  }
  values.outer_key_ = outer_key;
  return values;
}

Array Values::operator()(const Tensor& x) const {
  if (x.is_concrete()) return runtime::fetch(x.array());
  for (const auto& [traced, array] : arrays_) {
    if (traced == &x.data()) return array;
  }
  fail_on_escaped(x);
}

uint64_t Values::key(uint64_t proposed, bool is_seeded) const {
  const size_t index = keys_.size();
  if (outer_key_ && !is_seeded) proposed = mix(*outer_key_, index);
  return keys_.emplace_back(index < saved_.size() ? saved_[index] : proposed);
}

Count::Count(std::string_view name, const Tensor& value, int64_t least)
    : name_(name), least_(least) {
  if (!is_integer(value.dtype()) || value.rank() != 0) {
    fail<TypeError>("{} must be an integer, not {}.", name, to_string(type_of(value)));
  }
  value_ = convert(value, DType::Int64);
  known();
}

std::optional<int64_t> Count::known() const {
  return value_.is_concrete() ? std::optional(in({})) : std::nullopt;
}

int64_t Count::in(const Values& values) const {
  const int64_t count = *values(value_).data_as<int64_t>();
  if (count < least_) fail("{} must be {} or more, not {}.", name_, least_, count);
  return count;
}

void inherit_randomness(Stage& stage, const Stage& part) {
  stage.reshuffles.insert(stage.reshuffles.end(), part.reshuffles.begin(), part.reshuffles.end());
  stage.has_unseeded_shuffle |= part.has_unseeded_shuffle;
  stage.has_random_map |= part.has_random_map;
}

Stage stage_after(const Dataset& input) {
  Stage stage = *input.stage();
  stage.warning.clear();
  stage.open_skipping_errors = nullptr;
  return stage;
}

uint64_t (*fresh_seed)() = [] {
  uint64_t seed = 0;
  if (getentropy(&seed, sizeof(seed)) != 0) fail<Error>("the system gave no random seed.");
  return seed;
};

void on_each_call(std::function<void()> reset) {
  if (context().trace == nullptr) return;
  run_effect([reset = std::move(reset)](std::span<const Array>) { reset(); }, {});
}

std::vector<TensorSpec> Dataset::element_spec() const {
  std::vector<TensorSpec> specs;
  specs.reserve(stage_->fields.size());
  for (const Field& field : stage_->fields) specs.push_back(field.spec());
  return specs;
}

int64_t Dataset::cardinality() const { return stage_->length; }
const std::string& Dataset::warning() const { return stage_->warning; }

}  // namespace plait::data
