// Binds the collectives, on flat lists of tensors.
#include <nanobind/stl/string.h>

#include "plait/distributed.h"

#include "bindings.h"
#include "gil.h"
#include "ops/families.h"

namespace plait::python {
namespace {

Tensors reduce_over_ranks(const Tensors& values, const std::string& op) {
  using enum distributed::Reduction;
  for (const auto& [name, reduction] :
       {std::pair{"sum", Sum}, {"mean", Mean}, {"min", Min}, {"max", Max}}) {
    if (op == name) return distributed::all_reduce(values, reduction);
  }
  fail("all_reduce: op must be 'sum', 'mean', 'min' or 'max', not '{}'.", op);
}

std::pair<int64_t, int64_t> bounds_of_share(int64_t rows) {
  const distributed::Share share = distributed::share_of(rows);
  return {specialize(share.start), specialize(share.start + share.count)};
}

}  // namespace

void bind_distributed(nb::module_ module) {
  module.def("init", distributed::init, nb::call_guard<WithoutGil>());
  module.def("rank", distributed::rank, "This process's number, from 0 to `size() - 1`.");
  module.def("size", distributed::size, "How many ranks the job has. Before `init` it is 1.");
  module.def("barrier", distributed::barrier, "Waits until every rank has called it.");
  def(module, "all_reduce", reduce_over_ranks, "values"_a, "op"_a);
  def(module, "weighted_mean", distributed::weighted_mean, "values"_a, "weight"_a);
  def(module, "broadcast", distributed::broadcast, "values"_a, "root"_a);
  def(module, "shard", distributed::shard, "x"_a);
  def(module, "bounds_of_share", bounds_of_share, "rows"_a);

  using Costs = distributed::Stats;
  nb::class_<Costs>(module, "Stats", "What a rank's collectives have cost.")
      .def_ro("messages", &Costs::messages)
      .def_ro("bytes", &Costs::bytes)
      .def_ro("waiting_seconds", &Costs::waiting_seconds)
      .def_ro("transfer_seconds", &Costs::transfer_seconds)
      .def("__repr__", [](const Costs& now) {
        return fmt::format(
            "Stats(messages={}, bytes={}, waiting_seconds={:.6f}, transfer_seconds={:.6f})",
            now.messages, now.bytes, now.waiting_seconds, now.transfer_seconds);
      });
  module.def("stats", distributed::stats, "What this rank's collectives have cost so far.");
}

}  // namespace plait::python
