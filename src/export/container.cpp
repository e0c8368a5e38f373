#include "export/container.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <filesystem>
#include <random>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/fail.h"
#include "core/host.h"
#include "core/machine.h"

namespace plait::stored {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "Headers and arrays are copied as is.");
static_assert(sizeof(Header) == 32);

/// FlatBuffers's offsets are signed 32-bit numbers.
constexpr uint32_t kMostProgramBytes = INT32_MAX - 1;

template <class Result>
Result or_throw(Result result, const char* op, const std::string& path) {
  if (result < 0) throw fs::filesystem_error(op, path, {errno, std::generic_category()});
  return result;
}

class Checksum {
 public:
  Checksum() { XXH3_64bits_reset(&state_); }
  void add(Bytes bytes) { XXH3_64bits_update(&state_, bytes.data(), bytes.size()); }
  uint64_t value() const { return XXH3_64bits_digest(&state_); }

 private:
  XXH3_state_t state_{};
};

void write_all(const Descriptor& file, Bytes bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    bytes = bytes.subspan(or_throw(count, "export", path));
  }
}

/// A rename would replace a link itself, even one whose file is yet to be written.
fs::path behind_links(const std::string& path) {
  fs::path target = fs::weakly_canonical(fs::absolute(path));
  for (int followed = 0; fs::is_symlink(target); ++followed) {
    constexpr int kMostLinks = 40;
    if (followed == kMostLinks) fail("export: {} is a loop of links.", path);
    target = fs::weakly_canonical(target.parent_path() / fs::read_symlink(target));
  }
  return target;
}

constexpr std::string_view kPartPrefix = ".plait-";
constexpr std::string_view kPartSuffix = ".part";

std::string part_name(uint32_t number) {
  return fmt::format("{}{:08x}{}", kPartPrefix, number, kPartSuffix);
}

/// A writer holds a lock on its temporary file, which ends with its process. So one that can be
/// locked was left by an export that was killed. Nothing here may fail the export in progress.
void remove_abandoned_parts(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(kPartPrefix) || !name.ends_with(kPartSuffix) ||
        name.size() != part_name(0).size()) {
      continue;
    }
    const Descriptor file(
        ::open(entry->path().c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    if (file.get() >= 0 && ::flock(file.get(), LOCK_SH | LOCK_NB) == 0) {
      ::unlink(entry->path().c_str());
    }
  }
}

/// Makes and locks a new file in `folder`, and gives its descriptor.
int create_part(const fs::path& folder, fs::path& part, const std::string& path) {
  while (true) {
    part = folder / part_name(std::random_device()());
    const int file = or_throw(::open(part.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666),
                              "export", path);
    // Where the file system has no locks this fails, and then nobody removes the file.
    while (::flock(file, LOCK_EX) != 0 && errno == EINTR) {
    }
    // Another export may have taken it for abandoned before it was locked.
    if (::access(part.c_str(), F_OK) == 0 || errno != ENOENT) return file;
    ::close(file);
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

uint64_t checksum_of(std::span<const Bytes> parts) {
  Checksum checksum;
  for (const Bytes part : parts) checksum.add(part);
  return checksum.value();
}

void write_file(const std::string& path, Bytes program, std::span<const Bytes> data) {
  std::vector<Bytes> parts = {program};
  parts.insert(parts.end(), data.begin(), data.end());
  Header header{.program_bytes = static_cast<uint32_t>(program.size()),
                .checksum = checksum_of(parts)};
  for (const Bytes part : data) header.data_bytes += part.size();

  const fs::path target = behind_links(path);
  const fs::file_status old = fs::status(target);
  if (fs::exists(old) && !fs::is_regular_file(old)) fail("export: {} is not a file.", path);
  const fs::path folder = target.parent_path();
  remove_abandoned_parts(folder);
  fs::path temporary;
  const Descriptor file(create_part(folder, temporary, path));
  try {
    if (fs::exists(old)) fs::permissions(temporary, old.permissions());
    write_all(file, std::as_bytes(std::span(&header, 1)), path);
    for (const Bytes part : parts) write_all(file, part, path);
    or_throw(::fsync(file.get()), "export", path);
    or_throw(::rename(temporary.c_str(), target.c_str()), "export", path);
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
  // Not every file system can sync a folder. A crash then leaves the old file, which is whole.
  ::fsync(Descriptor(::open(folder.c_str(), O_RDONLY | O_CLOEXEC)).get());
}

// Without O_NONBLOCK, opening a pipe would wait for its writer.
FileReader::FileReader(std::string path)
    : path_(std::move(path)),
      file_(or_throw(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "load", path_)) {
  struct stat facts {};
  or_throw(::fstat(file_.get(), &facts), "load", path_);
  if (!S_ISREG(facts.st_mode)) fail("load: {} is not a file.", path_);
  length_ = facts.st_size;
  const Header header = read_header();

  constexpr int64_t kBlockBytes = 1 << 18;
  std::vector<std::byte> block(std::min(kBlockBytes, length_));
  Checksum checksum;
  for (int64_t at = sizeof(Header); at < length_; at += kBlockBytes, poll_interrupt()) {
    const int64_t bytes = std::min(kBlockBytes, length_ - at);
    read(block.data(), bytes, at);
    checksum.add(std::span(block).first(bytes));
  }
  if (checksum.value() != header.checksum) {
    fail("load: {} is corrupt: its checksum is wrong. Copy or export it again.", path_);
  }
  program_.resize(header.program_bytes);
  read(program_.data(), header.program_bytes, sizeof(Header));
  position_ = int64_t{sizeof(Header)} + header.program_bytes;
}

Header FileReader::read_header() const {
  Header header;
  read(&header, std::min<int64_t>(sizeof(header), length_), 0);
  if (header.magic != Header::kMagic) {
    fail("load: {} is not a file that plait exported{}.", path_,
         std::string_view(header.magic.data(), 2) == "PK"
             ? ". For a .keras file, use keras.saving.load_model"
             : ", or it was copied as text");
  }
  if (length_ < int64_t{sizeof(header)}) {
    fail("load: {} is truncated: it has only {} bytes. Copy or export it again.", path_, length_);
  }
  if (header.version > kVersion) {
    fail("load: {} has format version {}, and this plait reads up to {}. Upgrade plait.", path_,
         header.version, kVersion);
  }
  if (header.version == 0 || header.program_bytes > kMostProgramBytes ||
      header.data_bytes > uint64_t{1} << 62) {
    fail("load: {} is corrupt: its header is impossible. Copy or export it again.", path_);
  }
  const auto stated =
      static_cast<int64_t>(sizeof(header) + header.program_bytes + header.data_bytes);
  if (stated != length_) {
    fail("load: {} is {}: it has {} bytes, and its header says {}. Copy or export it again.", path_,
         stated > length_ ? "truncated" : "too long", length_, stated);
  }
  if (length_ > memory_limit()) {
    fail<MemoryError>("load: {} has {} bytes, and this machine allows {}.", path_, length_,
                      memory_limit());
  }
  return header;
}

Array FileReader::take(DType dtype, const Ints& sizes) {
  const int64_t bytes = Layout::contiguous(dtype, sizes).bytes();
  if (bytes > length_ - position_) fail("an array of {}{} runs past the end.", dtype, sizes);
  Array array = Array::empty(dtype, sizes);
  read(array.data(), bytes, position_);
  position_ += bytes;
  return array;
}

void FileReader::read(void* to, int64_t bytes, int64_t from) const {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t count =
        ::pread(file_.get(), static_cast<std::byte*>(to) + done, bytes - done, from + done);
    if (count < 0 && errno == EINTR) continue;
    if (count == 0) fail("load: {} was shortened while it was read.", path_);
    done += or_throw(count, "load", path_);
  }
}

}  // namespace plait::stored
