// The code that one GPU runs. A module is compiled when it is first needed, and never unloaded.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <unordered_map>

#include "backends/cuda/driver/nvrtc.h"
#include "backends/cuda/driver/queue.h"

namespace plait::cuda {

class Modules;

/// One source, and the kernels in it.
class Module {
 public:
  /// A kernel of a module. Copies stay valid until the process ends.
  class Function {
   public:
    /// Compiles the module first if nothing has.
    template <class Arguments>
    void operator()(Grid grid, const Arguments& arguments) const {
      static_assert(sizeof(Arguments) + sizeof(void*) <= 4096, "A kernel's parameters have 4 KiB.");
      static_assert(std::has_unique_object_representations_v<Arguments>,
                    "Graphs compare its bytes.");
      launch(grid, std::as_bytes(std::span(&arguments, 1)));
    }
    void launch(Grid grid, std::span<const std::byte> arguments) const {
      if (grid.blocks > 0) module_->launch(*entry_, grid, arguments);
    }

   private:
    friend class Module;
    struct Entry {
      const char* name = nullptr;
      bool takes_all_shared_memory = false;
      std::atomic<api::Function> handle = nullptr;
    };
    Function(Module* module, Entry* entry) : module_(module), entry_(entry) {}

    Module* module_;
    Entry* entry_;
  };

  Module(Modules& owner, std::string source) : owner_(owner), source_(std::move(source)) {}

  /// `name` is a literal. A kernel that declares no shared memory may be let take all of a block's.
  Function function(const char* name, bool takes_all_shared_memory = false);

 private:
  friend class Modules;
  /// With all the functions that have been asked for.
  void load();
  void launch(Function::Entry& entry, Grid grid, std::span<const std::byte> arguments);

  Modules& owner_;
  std::string source_;
  std::mutex mutex_;
  api::Module handle_ = nullptr;
  std::map<std::string_view, Function::Entry> entries_;
};

class Modules {
 public:
  /// Every source may include the `headers`.
  Modules(Queue& queue, std::span<const Header> headers);

  /// The module of a source, which `write_source` gives if `key` is new.
  Module& find(const std::string& key, const std::function<std::string()>& write_source);
  /// Loads, in parallel, the modules of the functions that this thread has asked for.
  void load_wanted();

  int nvrtc_version() const { return nvrtc_.version(); }
  int64_t compiled() const { return compiled_; }
  int64_t cached() const { return cached_; }

 private:
  friend class Module;
  std::string image_of(const std::string& source);
  void dump(const std::string& source) const;

  Queue& queue_;
  Nvrtc nvrtc_;
  std::span<const Header> headers_;
  /// Of all that decides an image but its source.
  std::string digest_;
  std::mutex mutex_;
  std::unordered_map<std::string, Module> modules_;
  std::atomic<int64_t> compiled_ = 0;
  std::atomic<int64_t> cached_ = 0;
};

}  // namespace plait::cuda
