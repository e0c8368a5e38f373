// The few MPI calls that plait makes, in a library that is loaded at run time. So plait builds and
// runs without MPI, and one binary works with both Open MPI and the MPICH family.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/opcode.h"
#include "plait/dtype.h"

namespace plait::distributed {

/// A communicator of plait's own over all ranks. MPI itself ends the job if a call fails.
class Mpi {
 public:
  Mpi() = default;
  Mpi(const Mpi&) = delete;
  Mpi& operator=(const Mpi&) = delete;
  virtual ~Mpi() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// `dtype` has 32 or 64 bits, and `combiner` is a sum, a minimum or a maximum.
  virtual void all_reduce(const void* in, void* out, int count, DType dtype, Combiner combiner) = 0;
  virtual void all_gather(const void* in, void* out, int bytes_each) = 0;
  virtual void broadcast(void* data, int bytes, int root) = 0;

  /// Whether the program that started MPI before plait did has also shut it down.
  virtual bool is_finalized() const = 0;
  /// Shuts MPI down, if it was plait that started it.
  virtual void finalize() = 0;
  virtual void abort(int status) = 0;
  /// Whoever shuts MPI down, `callback(argument)` runs first, while MPI still works.
  virtual void before_finalize(void (*callback)(void*), void* argument) = 0;
};

/// Starts MPI from the first of these libraries that loads.
std::unique_ptr<Mpi> start_mpi(const std::vector<std::string>& libraries);

}  // namespace plait::distributed
