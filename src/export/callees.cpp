// A callee is found by tracing the op that makes it. So the op's own checks apply to a file's
// settings and types, and no kernel meets operands that its op would not have given it.
#include "export/callees.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "data/columns/support.h"
#include "export/names.h"
#include "ir/rules/rules.h"
#include "ops/random/samplers.h"
#include "ops/reals.h"
#include "ops/text/strings.h"
#include "plait/ops/arithmetic.h"
#include "plait/ops/decompositions.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/nn_ctc.h"
#include "plait/ops/signal.h"
#include "plait/ops/sorting.h"
#include "plait/ops/special.h"
#include "plait/text.h"
#include "trace/trace.h"

namespace plait::stored {
namespace {

/// A callee's settings, read from left to right, and its data.
class Settings {
 public:
  Settings(std::string_view text, Array data) : rest_(text), data_(std::move(data)) {}

  bool is_done() const { return rest_.empty(); }

  std::string_view word() {
    const std::string_view first = rest_.substr(0, rest_.find(' '));
    if (first.empty()) fail("a setting is missing.");
    rest_.remove_prefix(std::min(first.size() + 1, rest_.size()));
    return first;
  }

  /// Takes the next word if it is `wanted`.
  bool skip(std::string_view wanted) {
    if (rest_.substr(0, rest_.find(' ')) != wanted) return false;
    word();
    return true;
  }

  bool choose(std::string_view yes, std::string_view no) {
    const std::string_view text = word();
    if (text != yes && text != no) throw UnknownWord("setting", text);
    return text == yes;
  }
  bool flag() { return choose("true", "false"); }

  template <class T = int64_t>
  T number() {
    const std::string_view text = word();
    T value{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end()) fail("'{}' is no number.", printable(text));
    return value;
  }

  std::optional<columns::Vocabulary> vocabulary() const {
    if (!data_.has_value()) return std::nullopt;
    return columns::Vocabulary("vocabulary", Tensor(data_));
  }

 private:
  std::string_view rest_;
  Array data_;
};

/// Applies an op to the Call's inputs. What it gives does not matter.
using Op = std::function<void(const Tensors&)>;

struct Recipe {
  size_t inputs;
  std::function<Op(Settings&)> read;
};

template <class Apply>
Recipe plain(size_t inputs, Apply apply) {
  return {inputs, [apply](Settings& /*settings*/) -> Op { return apply; }};
}

template <class Result>
Recipe unary(Result (*op)(const Tensor&)) {
  return plain(1, [op](const Tensors& in) { op(in[0]); });
}

Recipe binary(Tensor (*op)(const Tensor&, const Tensor&)) {
  return plain(2, [op](const Tensors& in) { op(in[0], in[1]); });
}

template <class Result>
Recipe with_flag(Result (*op)(const Tensor&, bool), bool flag) {
  return plain(1, [=](const Tensors& in) { op(in[0], flag); });
}

/// For the functions that only gradients use.
Recipe of_pairs(const char* name, double (*function)(double, double)) {
  return plain(2, [=](const Tensors& in) { ops::map_doubles(name, function, in[0], in[1], {}); });
}

// Private ops trust their callers' dtypes. With these, another dtype changes the Call's input.
Tensor as_bits(const Tensor& x) { return astype(x, DType::UInt64); }
Tensor as_bools(const Tensor& x) { return astype(x, DType::Bool); }
Tensor as_text(const Tensor& x) { return astype(x, DType::String); }

Op read_view(Settings& settings) {
  return [dtype = dtype_named(settings.word())](const Tensors& in) {
    if (dtype == DType::Bool || size_of(dtype) != size_of(in[0].dtype())) {
      fail("cannot view {} as {}.", in[0].dtype(), dtype);
    }
    view(in[0], dtype);
  };
}

Op read_searchsorted(Settings& settings) {
  const bool right = settings.choose("right", "left");
  return [=](const Tensors& in) { searchsorted(in[0], in[1], right); };
}

Op read_ctc_beam(Settings& settings) {
  const auto width = settings.number();
  const auto paths = settings.number();
  const auto blank = settings.number();
  return [=](const Tensors& in) { ctc_beam_decode(in[0], in[1], width, paths, blank); };
}

Op read_hash(Settings& settings) {
  const auto buckets = settings.number();
  const bool padded = settings.flag();
  return [=](const Tensors& in) { columns::hash_ids("hash", in[0], buckets, padded); };
}

Op read_salted_hash(Settings& settings) {
  const auto buckets = settings.number();
  const std::array key = {settings.number<uint64_t>(), settings.number<uint64_t>()};
  return [=](const Tensors& in) { text::salted_hash_ids("hash", in[0], buckets, key); };
}

Op read_look_up(Settings& settings) {
  const auto unknown = settings.number();
  const auto otherwise = settings.number();
  const bool padded = settings.flag();
  const auto words = settings.vocabulary();
  if (!words) fail("a lookup has no vocabulary.");
  return [=, table = *words](const Tensors& in) { table.ids(in[0], unknown, otherwise, padded); };
}

Op read_identity(Settings& settings) {
  const auto buckets = settings.number();
  std::optional<int64_t> otherwise;
  if (!settings.skip("none")) otherwise = settings.number();
  return [=](const Tensors& in) { columns::identity_ids("identity", in[0], buckets, otherwise); };
}

Op read_bucketize(Settings& settings) {
  std::vector<float> boundaries;
  while (!settings.is_done()) boundaries.push_back(settings.number<float>());
  return [=](const Tensors& in) { columns::bucket_ids("bucketize", in[0], boundaries); };
}

Op read_cross_bucket(Settings& settings) {
  const auto buckets = settings.number();
  columns::check_buckets("cross", buckets);
  return
      [=](const Tensors& in) { columns::cross_buckets(as_bits(in[0]), as_bools(in[1]), buckets); };
}

template <auto encode>
Op read_encoder(Settings& settings) {
  using enum text::Tokenizer::Split;
  const auto width = settings.number();
  text::Encoder encoder;
  encoder.vocabulary = settings.vocabulary();
  encoder.tokenizer.lowers = settings.flag();
  encoder.tokenizer.strips_punctuation = settings.flag();
  encoder.tokenizer.split = settings.skip("none")                         ? None
                            : settings.choose("whitespace", "characters") ? Whitespace
                                                                          : Characters;
  encoder.tokenizer.ngrams.clear();
  while (!settings.is_done()) encoder.tokenizer.ngrams.push_back(settings.number());
  return [=](const Tensors& in) { (encoder.*encode)(in[0], width); };
}

const std::map<std::string_view, Recipe>& recipes() {
  using ops::as_double;
  using In = const Tensors&;
  static const std::map<std::string_view, Recipe> kRecipes = {
      {"cbrt", unary(cbrt)},
      {"erfc", unary(erfc)},
      {"lgamma", unary(lgamma)},
      {"i0", unary(i0)},
      {"i1", plain(1, [](In in) { ops::map_doubles("i1", numerics::bessel_i1, in[0], {}); })},
      {"gammainc", binary(gammainc)},
      {"gammainc_slope", of_pairs("gammainc_slope", numerics::gammainc_slope)},
      {"polygamma", of_pairs("polygamma", numerics::polygamma)},
      {"hypot", binary(hypot)},
      {"ldexp", plain(2, [](In in) { ldexp(in[0], astype(in[1], DType::Int64)); })},
      {"gcd", binary(gcd)},
      {"view", {1, read_view}},
      {"searchsorted", {2, read_searchsorted}},
      {"ctc_beam", {2, read_ctc_beam}},

      {"gamma", plain(2, [](In in) { ops::draw_gamma(as_bits(in[0]), as_double(in[1])); })},
      {"gamma_draw_slope", of_pairs("gamma_draw_slope", numerics::gamma_draw_slope)},
      {"binomial", plain(3,
                         [](In in) {
                           ops::draw_binomial(as_bits(in[0]), as_double(in[1]), as_double(in[2]));
                         })},

      {"solve", binary(linalg::solve)},
      {"solve_triangular", plain(2, [](In in) { linalg::solve_triangular(in[0], in[1], true); })},
      {"det", unary(linalg::det)},
      {"cholesky", with_flag(linalg::cholesky, false)},
      {"lu_factor", unary(linalg::lu_factor)},
      {"qr", with_flag(linalg::qr, false)},
      {"complete_qr", with_flag(linalg::qr, true)},
      {"eigh", unary(linalg::eigh)},
      {"eig", unary(linalg::eig)},
      {"svd", with_flag(linalg::svd, false)},
      {"complete_svd", with_flag(linalg::svd, true)},
      {"svdvals", unary(linalg::svdvals)},
      {"fft", plain(2,
                    [](In in) {
                      fft::fft({in[0], in[1]});
                    })},

      {"equal", plain(2, [](In in) { ops::equal_strings(as_text(in[0]), as_text(in[1])); })},
      {"where",
       plain(3,
             [](In in) { ops::select_strings(as_bools(in[0]), as_text(in[1]), as_text(in[2])); })},
      {"hash", {1, read_hash}},
      {"salted_hash", {1, read_salted_hash}},
      {"look_up", {1, read_look_up}},
      {"identity", {1, read_identity}},
      {"bucketize", {1, read_bucketize}},
      {"cross", plain(2,
                      [](In in) {
                        columns::mixed(as_bits(in[0]), columns::as_categories("cross", in[1]));
                      })},
      {"cross_bucket", {2, read_cross_bucket}},
      {"token_ids", {1, read_encoder<&text::Encoder::sequences>}},
      {"token_counts", {1, read_encoder<&text::Encoder::counts>}},
  };
  return kRecipes;
}

std::shared_ptr<const ir::Callee> find_callee(std::string_view name, const Op& op,
                                              const std::vector<ir::Type>& types) {
  Trace trace;
  const ContextScope scope(&trace);
  const ir::Graph& graph = trace.graph();
  Tensors inputs;
  for (const ir::Type& type : types)
    inputs.push_back(trace.tensor_of(trace.graph().add_input(type)));
  op(inputs);
  const auto same = [&](ir::Value x, const ir::Type& y) {
    return ir::decide_equal(graph.type(x), y);
  };
  for (const ir::Node& node : graph.nodes) {
    const auto& callee = node.attributes.callee;
    if (callee && callee->name == name && std::ranges::equal(node.inputs, types, same))
      return callee;
  }
  fail("{} does not take operands of these types.", name);
}

}  // namespace

bool can_remake(std::string_view name) { return recipes().contains(name); }

CalleeMaker callee_maker(std::string_view name, std::string_view settings, const Array& data) {
  const auto entry = recipes().find(name);
  if (entry == recipes().end()) throw UnknownWord("kernel", name);
  Settings reader(settings, data);
  Op op = entry->second.read(reader);
  if (!reader.is_done()) throw UnknownWord("setting", reader.word());
  return [entry, op = std::move(op)](const std::vector<ir::Type>& types) {
    if (types.size() != entry->second.inputs) {
      fail("{} takes {} operands, not {}.", entry->first, entry->second.inputs, types.size());
    }
    return find_callee(entry->first, op, types);
  };
}

}  // namespace plait::stored
