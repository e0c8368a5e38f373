#include "backends/cuda/driver/modules.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "backends/cuda/driver/disk_cache.h"
#include "core/fail.h"
#include "core/thread_pool.h"
#include "plait/system.h"

namespace plait::cuda {
namespace {

/// The modules in which this thread has asked for a function that is not loaded.
thread_local std::set<Module*> wanted_modules;

}  // namespace

Module::Function Module::function(const char* name, bool takes_all_shared_memory) {
  const std::lock_guard lock(mutex_);
  Function::Entry& entry = entries_[name];
  entry.name = name;
  entry.takes_all_shared_memory = takes_all_shared_memory;
  if (entry.handle == nullptr) wanted_modules.insert(this);
  return {this, &entry};
}

void Module::load() {
  const Queue::Current driver(owner_.queue_);
  const std::lock_guard lock(mutex_);
  if (handle_ == nullptr) {
    api::Module loaded = nullptr;
    api::check(driver->load_module(&loaded, owner_.image_of(source_).c_str()), "loading a kernel");
    handle_ = loaded;
  }
  for (auto& [name, entry] : entries_) {
    if (entry.handle != nullptr) continue;
    api::Function found = nullptr;
    api::check(driver->find_function(&found, handle_, entry.name), "loading a kernel");
    if (entry.takes_all_shared_memory) {
      const auto bytes = static_cast<int>(owner_.queue_.card().shared_bytes);
      api::check(driver->set_function_attribute(found, api::kDynamicSharedBytes, bytes),
                 "loading a kernel");
    }
    entry.handle = found;
  }
}

void Module::launch(Function::Entry& entry, Grid grid, std::span<const std::byte> arguments) {
  if (entry.handle == nullptr) load();
  owner_.queue_.launch(entry.handle, grid, arguments);
}

Modules::Modules(Queue& queue, std::span<const Header> headers)
    : queue_(queue), nvrtc_(queue.capability()), headers_(headers) {
  std::string all = std::to_string(nvrtc_.version());
  for (const std::string& option : nvrtc_.options()) all += option;
  for (const Header& header : headers) all.append(header.name).append(header.text);
  digest_ = digest_of(all);
}

Module& Modules::find(const std::string& key, const std::function<std::string()>& write_source) {
  const std::lock_guard lock(mutex_);
  const auto found = modules_.find(key);
  if (found != modules_.end()) return found->second;
  return modules_.try_emplace(key, *this, write_source()).first->second;
}

void Modules::load_wanted() {
  const std::vector<Module*> modules(wanted_modules.begin(), wanted_modules.end());
  wanted_modules.clear();
  if (modules.empty()) return;
  std::atomic<size_t> next = 0;
  run_parts(std::min(thread_count(), static_cast<int>(modules.size())), [&](int /*part*/) {
    for (size_t i = next++; i < modules.size(); i = next++) modules[i]->load();
  });
}

std::string Modules::image_of(const std::string& source) {
  dump(source);
  const std::string key = digest_of(digest_ + source);
  if (auto image = find_cached(key)) {
    ++cached_;
    return std::move(*image);
  }
  std::string image = nvrtc_.compile(source, headers_);
  ++compiled_;
  store_cached(key, image);
  return image;
}

void Modules::dump(const std::string& source) const {
  const char* named = std::getenv("PLAIT_CUDA_DUMP");
  if (named == nullptr || *named == '\0') return;
  const std::filesystem::path folder = named;
  const std::string whole = fmt::format("// {}\n{}", fmt::join(nvrtc_.options(), " "), source);
  bool is_written = write_atomically(folder / (digest_of(source) + ".cu"), whole);
  for (const auto& [name, text] : headers_)
    is_written &= write_atomically(folder / "include" / name, text);
  if (!is_written) fail("PLAIT_CUDA_DUMP: cannot write to {}.", named);
}

}  // namespace plait::cuda
