// Reads a TFRecord file, plain and compressed.
#include "fuzz/support.h"

namespace plait::testing {
namespace {

using data::Dataset;
using io::Compression;

/// Puts the checksums right, which no mutation would, and gives what a reader should then find.
Pass mend(std::string& file) {
  constexpr size_t kLength = sizeof(uint64_t), kChecksum = sizeof(uint32_t);
  size_t at = 0;
  const auto seal = [&](uint64_t size) {
    if (size > file.size() || at + size + kChecksum > file.size()) return false;
    const uint32_t checksum = io::record_checksum(std::string_view(file).substr(at, size));
    std::memcpy(&file[at + size], &checksum, kChecksum);
    at += size + kChecksum;
    return true;
  };
  Pass pass;
  while (at < file.size() && !pass.has_failed) {
    uint64_t length = 0;
    file.copy(reinterpret_cast<char*>(&length), kLength, at);
    pass.has_failed = !seal(kLength) || !seal(length);
    if (!pass.has_failed) pass.scalars.push_back(file.substr(at - kChecksum - length, length));
  }
  return pass;
}

Dataset records_in(std::string_view file, Compression compression) {
  return Dataset::read_records(text(as_file(file)), compression);
}

void fuzz(Input input) {
  std::string& file = input.bytes;
  if (input.flag()) {
    const auto compression = static_cast<Compression>(input.below(4));
    const Pass strict = pass_over(records_in(file, compression));
    const Pass lenient = pass_over(records_in(file, compression).ignore_errors());
    require(!lenient.has_failed && lenient.scalars.size() >= strict.scalars.size() &&
                std::equal(strict.scalars.begin(), strict.scalars.end(), lenient.scalars.begin()),
            "ignoring errors only adds records");
    return;
  }
  const Pass expected = mend(file);
  require(pass_over(records_in(file, Compression::None)) == expected, "the records are the file's");
  const size_t cut = input.below(file.size() + 1);
  const std::string members = gzipped(file.substr(0, cut)) + gzipped(file.substr(cut));
  require(pass_over(records_in(members, Compression::Detect)) == expected,
          "compression changes no record");
}

}  // namespace
}  // namespace plait::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  plait::testing::fuzz({data, size});
  return 0;
}
