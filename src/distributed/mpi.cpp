#include "distributed/mpi.h"

#include <dlfcn.h>

#include <array>

#include "core/fail.h"

namespace plait::distributed {
namespace {

/// In the global scope, because a program that links MPI itself holds the copies that count.
void* mpi_symbol(const char* name) {
  void* address = dlsym(RTLD_DEFAULT, name);
  if (address == nullptr) fail<Error>("distributed.init: the MPI library has no {}.", name);
  return address;
}

template <class... Parameters>
class Routine {
 public:
  explicit Routine(const char* name)
      : name_(name), function_(reinterpret_cast<int (*)(Parameters...)>(mpi_symbol(name))) {}

  void operator()(Parameters... arguments) const {
    if (const int code = function_(arguments...); code != 0) {
      fail<Error>("distributed: {} failed with the code {}.", name_, code);
    }
  }

 private:
  const char* name_;
  int (*function_)(Parameters...);
};

/// The constants of one binary interface.
template <class Handle>
struct Handles {
  Handle world, self, byte, int32, int64, uint32, uint64, float32, float64, sum, min, max;
};

Handles<void*> open_mpi_handles() {
  return {mpi_symbol("ompi_mpi_comm_world"), mpi_symbol("ompi_mpi_comm_self"),
          mpi_symbol("ompi_mpi_byte"),       mpi_symbol("ompi_mpi_int32_t"),
          mpi_symbol("ompi_mpi_int64_t"),    mpi_symbol("ompi_mpi_uint32_t"),
          mpi_symbol("ompi_mpi_uint64_t"),   mpi_symbol("ompi_mpi_float"),
          mpi_symbol("ompi_mpi_double"),     mpi_symbol("ompi_mpi_op_sum"),
          mpi_symbol("ompi_mpi_op_min"),     mpi_symbol("ompi_mpi_op_max")};
}

constexpr Handles<int> kMpichHandles = {
    .world = 0x44000000,
    .self = 0x44000001,
    .byte = 0x4c00010d,
    .int32 = 0x4c000439,
    .int64 = 0x4c00083a,
    .uint32 = 0x4c00043d,
    .uint64 = 0x4c00083e,
    .float32 = 0x4c00040a,
    .float64 = 0x4c00080b,
    .sum = 0x58000003,
    .min = 0x58000002,
    .max = 0x58000001,
};

/// MPI_THREAD_SERIALIZED in both interfaces: any thread may call, one at a time.
constexpr int kThreadSerialized = 2;

int ask_mpi(const char* question) {
  int answer = 0;
  Routine<int*>{question}(&answer);
  return answer;
}

template <class Handle>
class LoadedMpi final : public Mpi {
 public:
  explicit LoadedMpi(const Handles<Handle>& handles)
      : handles_(handles), started_here_(ask_mpi("MPI_Initialized") == 0) {
    if (started_here_) {
      int provided = 0;
      const Routine<int*, char***, int, int*> start("MPI_Init_thread");
      start(nullptr, nullptr, kThreadSerialized, &provided);
    }
    Routine<Handle, Handle*>{"MPI_Comm_dup"}(handles_.world, &communicator_);
    Routine<Handle, int*>{"MPI_Comm_rank"}(communicator_, &rank_);
    Routine<Handle, int*>{"MPI_Comm_size"}(communicator_, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void all_reduce(const void* in, void* out, int count, DType dtype, Combiner combiner) override {
    all_reduce_(in, out, count, handle_of(dtype), handle_of(combiner), communicator_);
  }
  void all_gather(const void* in, void* out, int bytes_each) override {
    all_gather_(in, bytes_each, handles_.byte, out, bytes_each, handles_.byte, communicator_);
  }
  void broadcast(void* data, int bytes, int root) override {
    broadcast_(data, bytes, handles_.byte, root, communicator_);
  }

  bool is_finalized() const override { return ask_mpi("MPI_Finalized") != 0; }
  void finalize() override {
    if (started_here_) Routine<>{"MPI_Finalize"}();
  }
  void before_finalize(void (*callback)(void*), void* argument) override {
    // The first thing that MPI_Finalize does is to delete the attributes of MPI_COMM_SELF.
    using Copy = int (*)(Handle, int, void*, void*, void*, int*);
    using Delete = int (*)(Handle, int, void*, void*);
    const Copy never = [](Handle, int, void*, void*, void*, int* copies) { return *copies = 0; };
    const Delete call = [](Handle, int, void* value, void* function) {
      reinterpret_cast<void (*)(void*)>(function)(value);
      return 0;
    };
    int key = 0;
    Routine<Copy, Delete, int*, void*>{"MPI_Comm_create_keyval"}(never, call, &key,
                                                                 reinterpret_cast<void*>(callback));
    Routine<Handle, int, void*>{"MPI_Comm_set_attr"}(handles_.self, key, argument);
  }
  void abort(int status) override { Routine<Handle, int>{"MPI_Abort"}(handles_.world, status); }

 private:
  Handle handle_of(DType dtype) const {
    switch (dtype) {
      case DType::Int32: return handles_.int32;
      case DType::Int64: return handles_.int64;
      case DType::UInt32: return handles_.uint32;
      case DType::UInt64: return handles_.uint64;
      case DType::Float32: return handles_.float32;
      case DType::Float64: return handles_.float64;
      default: fail<InternalError>("MPI was asked to combine {}.", dtype);
    }
  }

  Handle handle_of(Combiner combiner) const {
    switch (combiner) {
      case Combiner::Sum: return handles_.sum;
      case Combiner::Min: return handles_.min;
      case Combiner::Max: return handles_.max;
      default: fail<InternalError>("MPI was asked for a reduction that it was not given.");
    }
  }

  Handles<Handle> handles_;
  bool started_here_;
  Handle communicator_{};
  int rank_ = 0;
  int size_ = 1;
  Routine<const void*, void*, int, Handle, Handle, Handle> all_reduce_{"MPI_Allreduce"};
  Routine<const void*, int, Handle, void*, int, Handle, Handle> all_gather_{"MPI_Allgather"};
  Routine<void*, int, Handle, int, Handle> broadcast_{"MPI_Bcast"};
};

void load_first(const std::vector<std::string>& libraries) {
  std::string reasons;
  for (const std::string& library : libraries) {
    // Open MPI's plug-ins look its symbols up in the global scope.
    if (dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL) != nullptr) return;
    reasons += fmt::format("\n  {}", dlerror());
  }
  fail<Error>(
      "distributed.init: no MPI library could be loaded. Install one (on Debian or Ubuntu: apt-get "
      "install openmpi-bin), or set PLAIT_MPI_LIBRARY to the path of your libmpi.{}",
      reasons);
}

std::string mpi_version() {
  // The largest MPI_MAX_LIBRARY_VERSION_STRING of any implementation.
  std::array<char, 32768> text{};
  int length = 0;
  Routine<char*, int*>{"MPI_Get_library_version"}(text.data(), &length);
  return text.data();
}

}  // namespace

std::unique_ptr<Mpi> start_mpi(const std::vector<std::string>& libraries) {
  load_first(libraries);
  if (dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") != nullptr) {
    return std::make_unique<LoadedMpi<void*>>(open_mpi_handles());
  }
  const std::string version = mpi_version();
  // MPICH can also be built with the interface of the MPI 5 standard, whose handles differ.
  const bool is_native = dlsym(RTLD_DEFAULT, "MPIR_Dup_fn") != nullptr;
  if (!is_native) {
    fail<NotImplementedError>(
        "distributed.init: plait needs Open MPI, or a library with MPICH's binary interface, not "
        "'{}'.",
        version.substr(0, version.find('\n')));
  }
  return std::make_unique<LoadedMpi<int>>(kMpichHandles);
}

}  // namespace plait::distributed
