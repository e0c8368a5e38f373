// Several processes that work as one, over MPI. Each is a *rank* of the job.
#pragma once

#include <cstdint>

#include "plait/tensor.h"

namespace plait::distributed {

/// Joins the job that `mpirun` started, loading the system's MPI library, or the one that
/// `PLAIT_MPI_LIBRARY` names. Without a launcher the job is this process alone, and needs no MPI.
/// From then on, an exit with a status other than 0 ends every rank. A second call does nothing.
void init();

/// From 0 to `size() - 1`. Before `init` they are 0 and 1.
int rank();
int size();

// Every rank must call these *collectives* in the same order, with the same shapes and dtypes. They
// throw on all ranks if the calls differ, or if a rank has exited. In a trace they run on every
// call, in program order. The tensors of one dtype travel as one message.

enum class Reduction : uint8_t { Sum, Mean, Min, Max };

/// Combines each element over the ranks, with the dtypes that `sum`, `mean`, `min` and `max` give.
/// A sum or a mean has the gradient of the total of all ranks' targets.
Tensors all_reduce(const Tensors& values, Reduction reduction = Reduction::Sum);

/// The mean in which this rank counts `weight` times, such as the rows of its shard. A rank of
/// weight 0 adds nothing, even if its values are NaN. If all have weight 0, the result is 0.
Tensors weighted_mean(const Tensors& values, const Tensor& weight);

/// The values that the rank `root` gave.
Tensors broadcast(const Tensors& values, int root = 0);

/// Waits until every rank has called it.
void barrier();

struct Share {
  Dim start;
  Dim count;
};

/// This rank's part of `rows`. If the parts cannot be equal, the first ranks have one more.
Share share_of(const Dim& rows);
/// This rank's share of the leading axis.
Tensor shard(const Tensor& x);

/// What this rank's collectives have cost so far.
struct Stats {
  int64_t messages = 0;
  int64_t bytes = 0;
  /// Until the last rank has come to the collective.
  double waiting_seconds = 0;
  /// From then until it is done.
  double transfer_seconds = 0;
};

Stats stats();

}  // namespace plait::distributed
