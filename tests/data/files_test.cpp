#include <unistd.h>

#include <filesystem>

#include "support.h"

namespace plait::data {
namespace {

Tensor text_of(const std::string& text) { return Tensor(Array::from_strings({}, {text})); }

TEST(DatasetOfFiles, RecordsAreInterleavedDecodedAndSummed) {
  const std::string stem = ::testing::TempDir() + "plait_records_" + std::to_string(getpid()) + "_";
  for (int file = 0; file < 3; ++file) {
    io::RecordWriter writer(stem + std::to_string(file), io::Compression::Gzip);
    for (int height = 1; height <= 40; ++height) {
      const Tensor png = image::encode_png(full({height, 2, 3}, file + 1, DType::UInt8));
      writer.write(**png.array().data_as<const std::string*>());
    }
  }
  const auto open = [&](const Tensors& file) {
    return Dataset::read_records(strings::join({text_of(stem), strings::from_number(file[0])}));
  };
  const auto level = [](const Tensors& record) {
    return Tensors{mean(image::resize(image::decode(record[0], {3}), 4, 5))};
  };
  const auto add = [](const Tensors& total, const Tensors& x) {
    return Tensors{total[0] + x[0], total[0] + x[0]};
  };
  const Dataset totals = Dataset::range(0, 3)
                             .interleave(open, {2, 3, 2})
                             .map(level, 3)
                             .scan({zeros({}, DType::Float32)}, add);
  const std::vector<float> all = totals.batch(999).iterate().next()[0].to_vector<float>();
  ASSERT_EQ(all.size(), 120);
  EXPECT_NEAR(all[3], 1 + 1 + 1 + 2, 1e-4);
  EXPECT_NEAR(all.back(), 40 * (1 + 2 + 3), 1e-3);
  for (int file = 0; file < 3; ++file) std::filesystem::remove(stem + std::to_string(file));
}

TEST(DatasetOfFiles, NoMutationOfAnInputReadsOutOfBounds) {
  const Tensor pixels = astype(reshape(arange(9 * 8 * 3), {9, 8, 3}), DType::UInt8);
  const std::vector<std::pair<Tensor, std::function<void(const Tensor&)>>> formats = {
      {image::encode_png(pixels), [](const Tensor& x) { image::decode(x); }},
      {image::encode_jpeg(pixels), [](const Tensor& x) { image::decode(x, {.shrink = 8}); }},
      {io::serialize_tensor(pixels), [](const Tensor& x) { io::parse_tensor(x, DType::UInt8); }},
      {text_of("\n\x0e\n\x0c\n\x01x\x12\x07\x1a\x05\n\x03\x01\xac\x02"),
       [](const Tensor& x) {
         io::parse_example(x, {{"x", DType::Int64, {2}}});
       }},
      {text_of(R"(1,"a""b")"), [](const Tensor& x) {
         io::decode_csv(x, {{{DType::Int32}, {DType::String}}});
       }}};
  for (const auto& [whole, read] : formats) {
    read(whole);
    const std::string& bytes = **whole.array().data_as<const std::string*>();
    int refused = 0;
    for (size_t at = 0; at < bytes.size(); ++at) {
      std::string flipped = bytes;
      flipped[at] ^= 2;
      for (const std::string& mutated : {flipped, bytes.substr(0, at)}) {
        try {
          read(text_of(mutated));
        } catch (const ValueError&) {
          ++refused;
        }
      }
    }
    EXPECT_GE(refused, std::ssize(bytes) / 2);
  }
}

}  // namespace
}  // namespace plait::data
