#include "trace/journal.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "core/counters.h"
#include "core/fail.h"
#include "core/memory_watch.h"
#include "runtime/evaluate.h"
#include "runtime/record/recorder.h"

namespace plait {
namespace {

constexpr int64_t kMostInMemory = int64_t{1} << 20;

/// A file with no name, in the folder that TMPDIR chooses; null if none can be made.
std::FILE* open_temporary_file() {
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / "plait-XXXXXX";
  const int descriptor = error ? -1 : mkstemp(path.data());
  if (descriptor < 0) return nullptr;
  unlink(path.c_str());
  return fdopen(descriptor, "w+b");
}

}  // namespace

Journal::Journal() : outer_(std::exchange(innermost_, this)), first_young_(counters().variables) {}

Journal::~Journal() {
  for (Journal** link = &innermost_; *link != nullptr; link = &(*link)->outer_) {
    if (*link != this) continue;
    *link = outer_;
    break;
  }
  if (file_ != nullptr) std::fclose(file_);
}

void Journal::note(const std::shared_ptr<VariableState>& variable, bool assigns) {
  if (MemoryWatch* watch = MemoryWatch::current()) {
    watch->note_other(variable->load().data(), variable->layout().bytes());
  }
  for (Journal* journal = innermost_; journal != nullptr; journal = journal->outer_) {
    journal->add(variable, assigns);
  }
}

void Journal::add(const std::shared_ptr<VariableState>& variable, bool assigns) {
  if (entries_.size() >= prune_at_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.variable.expired(); });
    prune_at_ = std::max(prune_at_, 2 * entries_.size());
  }
  const auto [found, is_new] = entries_.try_emplace(variable.get());
  Entry& entry = found->second;
  if (is_new) entry.variable = variable;
  entry.used = true;
  if (!assigns || entry.saved || (initializing_ > 0 && variable->serial() >= first_young_)) return;
  const double start = runtime::now();
  save(entry, runtime::fetch(variable->load()));
  seconds_ += runtime::now() - start;
}

void Journal::save(Entry& entry, const Array& value) {
  const int64_t bytes = value.layout().bytes();
  if (value.dtype() == DType::String) {
    entry.strings = value;
  } else if (bytes_in_memory_ + bytes > kMostInMemory && write_to_file(value)) {
    entry.file_offset = std::exchange(file_bytes_, file_bytes_ + bytes);
  } else {
    entry.bytes.assign(value.data(), value.data() + bytes);
    bytes_in_memory_ += bytes;
  }
  entry.saved = true;
}

bool Journal::write_to_file(const Array& value) {
  if (file_ == nullptr) file_ = open_temporary_file();
  const auto bytes = static_cast<size_t>(value.layout().bytes());
  return file_ != nullptr && fseeko(file_, file_bytes_, SEEK_SET) == 0 &&
         std::fwrite(value.data(), 1, bytes, file_) == bytes && std::fflush(file_) == 0;
}

void Journal::load(const Entry& entry, const Array& into) const {
  const auto bytes = static_cast<size_t>(into.layout().bytes());
  if (entry.file_offset < 0) {
    std::copy_n(entry.bytes.data(), bytes, into.data());
  } else if (fseeko(file_, entry.file_offset, SEEK_SET) != 0 ||
             std::fread(into.data(), 1, bytes, file_) != bytes) {
    fail<Error>("cannot read a variable's saved value back from its temporary file.");
  }
}

void Journal::restore() {
  for (const auto& [address, entry] : entries_) {
    const auto variable = entry.variable.lock();
    if (!variable || !entry.saved) continue;
    auto [value, exclusive] = variable->load_for_update();
    if (entry.strings.has_value()) {
      value = entry.strings;
    } else {
      if (!exclusive || value.device() != Device::Cpu)
        value = Array::empty(value.dtype(), value.sizes());
      load(entry, value);
    }
    variable->store(runtime::fetch(value, variable->device()));
  }
}

Memory Journal::take_used(Device device) {
  Memory bytes{.device = device};
  for (auto& [address, entry] : entries_) {
    const auto variable = entry.variable.lock();
    if (std::exchange(entry.used, false) && variable) bytes.add(*variable);
  }
  return bytes;
}

}  // namespace plait
