#include "distributed/job.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>

#include "core/fail.h"
#include "distributed/mpi.h"
#include "plait/distributed.h"

namespace plait::distributed {
namespace {

using Kind = Exchange::Kind;

/// MPI counts in an int, and its reductions allocate as much again as they are given.
constexpr int64_t kMostBytesAtOnce = int64_t{64} << 20;

std::string describe(const Exchange& what) {
  const std::string data = fmt::format("{} {} values", what.count, what.dtype);
  switch (what.kind) {
    case Kind::Sum: return "sums " + data;
    case Kind::Min: return "takes the minimum of " + data;
    case Kind::Max: return "takes the maximum of " + data;
    case Kind::Broadcast: return fmt::format("broadcasts {} from rank {}", data, what.root);
    case Kind::Barrier: return "waits at a barrier";
    case Kind::Exit: break;
  }
  return "has exited";
}

/// A job that a launcher started.
class Job {
 public:
  explicit Job(std::unique_ptr<Mpi> mpi) : mpi_(std::move(mpi)), plans_(mpi_->size()) {
    mpi_->before_finalize([](void* job) { static_cast<Job*>(job)->announce_exit(); }, this);
  }

  const Mpi& mpi() const { return *mpi_; }

  Stats stats() {
    const std::lock_guard lock(mutex_);
    return stats_;
  }

  void run(const Exchange& what, const std::byte* in, std::byte* out) {
    using Clock = std::chrono::steady_clock;
    using Seconds = std::chrono::duration<double>;
    if (getpid() != process_) {
      fail<Error>("distributed: a forked child is not a rank, and cannot join a collective.");
    }
    const std::lock_guard lock(mutex_);
    if (has_left_) fail<Error>("distributed: MPI has been shut down, so the job is over.");
    const auto start = Clock::now();
    if (!has_lost_rank()) compare_plans(what);
    check_plans(what);
    const auto agreed = Clock::now();
    transfer(what, in, out);
    ++stats_.messages;
    stats_.bytes += what.count * size_of(what.dtype);
    stats_.waiting_seconds += Seconds(agreed - start).count();
    stats_.transfer_seconds += Seconds(Clock::now() - agreed).count();
  }

  void leave(int status) {
    if (getpid() != process_ || mpi_->is_finalized()) return;
    if (status != 0) return abort(status);
    announce_exit();
    mpi_->finalize();
  }

 private:
  void abort(int status) {
    std::fflush(nullptr);
    mpi_->abort(status);
  }

  /// Shutting MPI down waits for the others, which may be waiting for this rank. Another library,
  /// such as mpi4py, may shut it down before `leave` is called, even after an error.
  void announce_exit() {
    if (getpid() != process_ || has_left_.exchange(true)) return;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return abort(EXIT_FAILURE);
    if (!has_lost_rank()) compare_plans({.kind = Kind::Exit});
  }

  bool has_lost_rank() const {
    return std::any_of(plans_.begin(), plans_.end(),
                       [](const Exchange& plan) { return plan.kind == Kind::Exit; });
  }

  void compare_plans(const Exchange& own) {
    mpi_->all_gather(&own, plans_.data(), sizeof(Exchange));
  }

  void check_plans(const Exchange& own) const {
    const auto other = std::find_if(plans_.begin(), plans_.end(), [&](const Exchange& plan) {
      return has_lost_rank() ? plan.kind == Kind::Exit : plan != own;
    });
    if (other == plans_.end()) return;
    fail<Error>(
        "distributed: rank {} {}, but rank {} {}. Every rank must call the same collectives, and "
        "fit and evaluate, in the same order and on the same shapes.",
        mpi_->rank(), describe(own), other - plans_.begin(), describe(*other));
  }

  void transfer(const Exchange& what, const std::byte* in, std::byte* out) {
    const int64_t width = size_of(what.dtype);
    const int64_t total = what.count * width;
    for (int64_t done = 0; done < total; done += kMostBytesAtOnce) {
      const auto bytes = static_cast<int>(std::min(kMostBytesAtOnce, total - done));
      if (what.kind == Kind::Broadcast) {
        if (mpi_->rank() == what.root) std::copy_n(in + done, bytes, out + done);
        mpi_->broadcast(out + done, bytes, what.root);
      } else {
        const Combiner extreme = what.kind == Kind::Min ? Combiner::Min : Combiner::Max;
        mpi_->all_reduce(in + done, out + done, static_cast<int>(bytes / width), what.dtype,
                         what.kind == Kind::Sum ? Combiner::Sum : extreme);
      }
    }
  }

  std::unique_ptr<Mpi> mpi_;
  pid_t process_ = getpid();
  std::mutex mutex_;
  std::atomic<bool> has_left_ = false;
  /// What each rank last set out to do.
  std::vector<Exchange> plans_;
  Stats stats_;
};

std::atomic<bool> is_initialized = false;
/// Null without a launcher. Never destroyed, since it is needed at exit.
std::atomic<Job*> joined = nullptr;

/// What the environment tells of the program that started this process.
struct Launcher {
  std::vector<std::string> libraries;
  /// How many ranks it started, if it says.
  const char* ranks = nullptr;
};

std::optional<Launcher> find_launcher() {
  if (const char* ranks = std::getenv("OMPI_COMM_WORLD_SIZE")) {
    return Launcher{{"libmpi.so.40", "libmpi.so"}, ranks};
  }
  if (const char* ranks = std::getenv("PMI_SIZE")) {
    return Launcher{{"libmpi.so.12", "libmpich.so.12", "libmpi.so"}, ranks};
  }
  if (std::getenv("PMI_PORT") != nullptr) {
    return Launcher{{"libmpi.so.12", "libmpich.so.12", "libmpi.so"}};
  }
  if (std::getenv("PMIX_RANK") != nullptr || std::getenv("PMI_RANK") != nullptr) {
    return Launcher{{"libmpi.so", "libmpi.so.40", "libmpi.so.12", "libmpich.so.12"}};
  }
  return std::nullopt;
}

/// For a process that is about to be a job of one. If a launcher started several, each would train
/// alone and overwrite the files of the rest.
void refuse_to_run_alone() {
  // Each variable's value in a lone process: counts of tasks, then ranks.
  constexpr std::pair<const char*, int64_t> kWhenAlone[] = {{"SLURM_STEP_NUM_TASKS", 1},
                                                            {"MV2_COMM_WORLD_SIZE", 1},
                                                            {"MPI_LOCALNRANKS", 1},
                                                            {"JSM_NAMESPACE_SIZE", 1},
                                                            {"FLUX_JOB_SIZE", 1},
                                                            {"PALS_LOCAL_SIZE", 1},
                                                            {"WORLD_SIZE", 1},
                                                            {"PMIX_RANK", 0},
                                                            {"PMI_RANK", 0},
                                                            {"PMI_ID", 0},
                                                            {"PALS_RANKID", 0},
                                                            {"ALPS_APP_PE", 0}};
  for (const auto& [name, alone] : kWhenAlone) {
    const char* value = std::getenv(name);
    if (value == nullptr || std::strtoll(value, nullptr, 10) <= alone) continue;
    fail<Error>(
        "distributed.init: {}={} says that a launcher started several processes, but MPI does not "
        "connect them. Start them with mpirun or srun --mpi=pmix, and set PLAIT_MPI_LIBRARY to the "
        "launcher's libmpi. If each is meant to run alone, unset {}.",
        name, value, name);
  }
}

void join(Launcher launcher) {
  if (const char* chosen = std::getenv("PLAIT_MPI_LIBRARY"); chosen != nullptr && *chosen != '\0') {
    launcher.libraries = {chosen};
  }
  std::unique_ptr<Mpi> mpi = start_mpi(launcher.libraries);
  // Under another implementation's launcher, each process would train alone and overwrite the rest.
  if (launcher.ranks != nullptr && std::to_string(mpi->size()) != launcher.ranks) {
    fail<Error>(
        "distributed.init: the launcher started {} ranks, but the MPI library sees {}. Set "
        "PLAIT_MPI_LIBRARY to the libmpi that belongs to your mpirun.",
        launcher.ranks, mpi->size());
  }
  if (launcher.ranks == nullptr && mpi->size() == 1) refuse_to_run_alone();
  joined = new Job(std::move(mpi));
  on_exit([](int status, void* job) { static_cast<Job*>(job)->leave(status); }, joined);
}

}  // namespace

void init() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (is_initialized) return;
  if (std::optional<Launcher> launcher = find_launcher()) {
    join(std::move(*launcher));
  } else {
    refuse_to_run_alone();
  }
  is_initialized = true;
}

int rank() { return joined != nullptr ? joined.load()->mpi().rank() : 0; }

int size() { return joined != nullptr ? joined.load()->mpi().size() : 1; }

Stats stats() { return joined != nullptr ? joined.load()->stats() : Stats(); }

void require_init(std::string_view op) {
  if (!is_initialized) fail<Error>("{}: call plait.distributed.init() first.", op);
}

void run_exchange(const Exchange& what, const std::byte* in, std::byte* out) {
  if (Job* job = joined) {
    job->run(what, in, out);
  } else {
    std::copy_n(in, what.count * size_of(what.dtype), out);
  }
}

}  // namespace plait::distributed
