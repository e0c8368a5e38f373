// An exported file taken apart, so that a test can change it and still get past the checksum.
#pragma once

#include <cstring>
#include <optional>
#include <string>

#include "export/container.h"
#include "export/names.h"
#include "format_generated.h"

namespace plait::testing {

struct FileParts {
  schema::ProgramT program;
  std::string data;

  static std::optional<FileParts> of(std::string_view file) {
    stored::Header header;
    if (file.size() < sizeof(header)) return std::nullopt;
    std::memcpy(&header, file.data(), sizeof(header));
    file.remove_prefix(sizeof(header));
    if (header.program_bytes > file.size()) return std::nullopt;
    const std::vector<uint8_t> bytes(file.begin(), file.begin() + header.program_bytes);
    flatbuffers::Verifier verifier(bytes.data(), bytes.size());
    if (!schema::VerifyProgramBuffer(verifier)) return std::nullopt;
    FileParts parts{.data = std::string(file.substr(header.program_bytes))};
    schema::GetProgram(bytes.data())->UnPackTo(&parts.program);
    return parts;
  }

  std::string joined() const {
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(schema::Program::Pack(builder, &program));
    const std::string body =
        std::string(reinterpret_cast<char*>(builder.GetBufferPointer()), builder.GetSize()) + data;
    const stored::Header header{
        .program_bytes = builder.GetSize(),
        .data_bytes = data.size(),
        .checksum = stored::checksum_of(std::array{std::as_bytes(std::span(body))})};
    return std::string(reinterpret_cast<const char*>(&header), sizeof(header)) + body;
  }
};

}  // namespace plait::testing
