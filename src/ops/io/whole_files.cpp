#include "ops/io/whole_files.h"

#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <mutex>
#include <vector>

#include "core/process_mutex.h"
#include "ops/host_op.h"
#include "plait/debug.h"
#include "plait/io.h"

namespace plait::ops {
namespace {

std::string contents_of(const std::string& path) {
  const File file = open_file(path, "rb");
  struct stat status = {};
  if (fstat(fileno(file.get()), &status) != 0) fail_on_file(path);
  std::setvbuf(file.get(), nullptr, _IONBF, 0);
  std::string contents;
  // A pipe has no size, and a file may grow, so only a short read is the end.
  for (int64_t wanted = status.st_size + 1, got = 0;; wanted *= 2) {
    if (std::max<int64_t>(status.st_size, got) > io::kMaxRecordBytes) {
      fail("read_file: {} has more than {} bytes, which is the limit.", path, io::kMaxRecordBytes);
    }
    contents.resize(wanted);
    got += static_cast<int64_t>(std::fread(&contents[got], 1, wanted - got, file.get()));
    if (std::ferror(file.get()) != 0) fail_on_file(path);
    if (got < wanted) {
      contents.resize(got);
      return contents;
    }
  }
}

class RecentFiles {
 public:
  /// Never destroyed, since workers may outlive main.
  static RecentFiles& instance() {
    static auto* const recent = new RecentFiles;
    return *recent;
  }

  void add(const std::string& path, size_t size) {
    const std::lock_guard lock(mutex_.get());
    Entry& entry = entries_[added_++ % entries_.size()];
    entry.path = path;
    entry.size = size;
  }

  /// The newest first.
  std::vector<std::string> with_size(size_t size) {
    const std::lock_guard lock(mutex_.get());
    std::vector<std::string> paths;
    for (size_t age = 1; age <= std::min(added_, entries_.size()); ++age) {
      const Entry& entry = entries_[(added_ - age) % entries_.size()];
      if (entry.size == size) paths.push_back(entry.path);
    }
    return paths;
  }

 private:
  struct Entry {
    std::string path;
    size_t size = 0;
  };

  /// More than usually wait in a shuffle between reading and decoding.
  static constexpr size_t kRemembered = 1U << 14U;

  ProcessMutex<std::mutex> mutex_;
  std::vector<Entry> entries_ = std::vector<Entry>(kRemembered);
  size_t added_ = 0;
};

}  // namespace

void fail_on_file(const std::string& path) {
  throw std::filesystem::filesystem_error("", path, {errno, std::generic_category()});
}

File open_file(const std::string& path, std::string_view mode) {
  if (path.find('\0') != std::string::npos)
    fail("the path {} holds a zero byte.", ops::quoted(path));
  // "e" keeps it from the programs that this one starts.
  File file(std::fopen(path.c_str(), (std::string(mode) + "e").c_str()));
  if (file) return file;
  if (errno == ENOENT && path.find("://") != std::string::npos) {
    fail<NotImplementedError>("{}: plait reads and writes only local files. Copy or mount it.",
                              path);
  }
  fail_on_file(path);
}

std::optional<std::string> file_that_gave(std::string_view contents) {
  for (const std::string& path : RecentFiles::instance().with_size(contents.size())) {
    try {
      if (std::filesystem::is_regular_file(path) && contents_of(path) == contents) return path;
    } catch (const std::filesystem::filesystem_error&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace plait::ops

namespace plait::io {

Tensor read_file(const Tensor& path) {
  ops::check_string_scalar("read_file", path);
  const auto compute = [](std::span<const Array> in) {
    const std::string& name = *ops::strings_of(in[0])[0];
    std::string contents = ops::contents_of(name);
    ops::RecentFiles::instance().add(name, contents.size());
    return std::vector{ops::string_scalar(std::move(contents))};
  };
  return ops::run({"read_file", {{DType::String}}, compute, true}, {path})[0];
}

void write_file(const Tensor& path, const Tensor& contents) {
  ops::check_string_scalar("write_file", path);
  ops::check_string_scalar("write_file", contents);
  const auto write = [](std::span<const Array> in) {
    const std::string &name = *ops::strings_of(in[0])[0], &bytes = *ops::strings_of(in[1])[0];
    const std::filesystem::path folder = std::filesystem::path(name).parent_path();
    if (!folder.empty() && name.find("://") == std::string::npos) create_directories(folder);
    ops::File file = ops::open_file(name, "wb");
    if (std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
        std::fclose(file.release()) != 0) {
      ops::fail_on_file(name);
    }
  };
  run_effect(write, {path, contents});
}

}  // namespace plait::io
