// Parses the protocol buffers that records hold: Example, SequenceExample and TensorProto.
#include "fuzz/support.h"
#include "ops/io/sequence_example.h"

namespace plait::testing {
namespace {

std::vector<io::Feature> chosen_features(Input& input) {
  std::vector<io::Feature> features = {
      {"s", DType::String}, {"f", DType::Float32}, {"i", DType::Int64}};
  for (io::Feature& feature : features) {
    feature.is_sequence = !input.flag();
    feature.shape = input.one_of<Ints>({{}, {1}, {2}, {2, 2}});
    if (feature.shape.empty() && !input.flag()) {
      feature.fallback = feature.dtype == DType::String ? text("?") : Tensor(7);
    }
  }
  return features;
}

/// A batch takes other paths than one example does, and must give the same rows.
void check_example(Input& input) {
  const std::vector<io::Feature> features = chosen_features(input);
  const auto parse = [&](const Ints& sizes) {
    const Tensor batch(Array::from_strings(sizes, Texts(product(sizes), input.bytes)));
    return unless_refused([&] { return io::parse_example(batch, features); });
  };
  const auto one = parse({}), two = parse({2});
  require(one.has_value() == two.has_value(), "a batch is refused with its examples");
  for (size_t i = 0; one && i < features.size(); ++i) {
    const Texts row = contents((*one)[i]);
    Texts rows = row;
    rows.insert(rows.end(), row.begin(), row.end());
    require(contents((*two)[i]) == rows, "a batch has the values of its examples");
  }
  // Rows of different lengths are padded.
  const size_t cut = input.below(input.bytes.size() + 1);
  const Tensor halves(
      Array::from_strings({3}, {input.bytes.substr(0, cut), "", input.bytes.substr(cut)}));
  unless_refused([&] { return io::parse_example(halves, features); });
}

void check_sequence(Input& input) {
  for (const io::Feature& feature : chosen_features(input)) {
    unless_refused([&] {
      return io::parse_example(io::steps_of_sequence(text(input.bytes), feature.name, input.flag()),
                               {feature});
    });
  }
}

void check_tensor(const std::string& bytes) {
  for (int code = 0; code < kDTypeCount; ++code) {
    const auto dtype = static_cast<DType>(code);
    const auto x = unless_refused([&] { return io::parse_tensor(text(bytes), dtype); });
    if (!x) continue;
    const Tensor again = io::parse_tensor(io::serialize_tensor(*x), dtype);
    require(again.array().sizes() == x->array().sizes() && contents(again) == contents(*x),
            "a tensor survives serializing");
  }
}

void fuzz(Input input) {
  switch (input.below(4)) {
    case 0: return check_tensor(input.bytes);
    case 1: return check_sequence(input);
    default: return check_example(input);
  }
}

}  // namespace
}  // namespace plait::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  plait::testing::fuzz({data, size});
  return 0;
}
