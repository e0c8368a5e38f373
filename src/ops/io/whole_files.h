// Opening files, and remembering where whole ones were read from.
#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace plait::ops {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// Throws the `filesystem_error` for `errno`.
[[noreturn]] void fail_on_file(const std::string& path);
/// `mode` is "rb" or "wb".
File open_file(const std::string& path, std::string_view mode);

/// The path of a file that `read_file` read lately, and that holds just these bytes. A decoder is
/// given no path, so this is how its error can name one.
std::optional<std::string> file_that_gave(std::string_view contents);

}  // namespace plait::ops
