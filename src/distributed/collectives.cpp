// The collectives as ops: they pack tensors into messages, and bind a node for each message.
#include <limits>
#include <map>

#include "backends/cpu/kernels/kernels.h"
#include "core/fail.h"
#include "distributed/job.h"
#include "ops/call.h"
#include "plait/distributed.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/math.h"
#include "plait/ops/shape.h"
#include "trace/trace.h"

namespace plait::distributed {
namespace {

/// The kernel's operands are the token and the message, and then the same two as outputs.
Kernel prepare_exchange(Exchange what, const Layout& in, const Layout& out, int workers) {
  what.dtype = out.dtype;
  what.count = out.count();
  if (in.is_contiguous()) {
    return {[what](Operands operands, std::byte* /*scratch*/) {
      *operands[2] = *operands[0];
      run_exchange(what, operands[1], operands[3]);
    }};
  }
  const Kernel copy = cpu::prepare_copy(in, out, workers);
  return {[what, copy](Operands operands, std::byte* scratch) {
            *operands[2] = *operands[0];
            const Array dense = Array::empty(what.dtype, {what.count});
            copy.run(std::array{operands[1], dense.data()}.data(), scratch);
            run_exchange(what, dense.data(), operands[3]);
          },
          copy.scratch_bytes};
}

/// The node passes the effect token on, so no pass drops, repeats or reorders it.
Tensor exchanged(const char* op, const Exchange& what, const Tensor& message) {
  ir::Callee callee{
      .name = op,
      .settings = fmt::format("{} {}", static_cast<int>(what.kind), what.root),
      .infer =
          [](ir::InputTypes in) {
            return std::vector<ir::Type>{in[0], in[1]};
          },
      .prepare = [what](std::span<const Layout> in, std::span<const Layout> out,
                        int workers) { return prepare_exchange(what, in[1], out[1], workers); },
  };
  if (what.kind == Exchange::Kind::Sum) {
    callee.gradient = [op, what](const TapeEntry& /*call*/, const std::vector<bool>& /*wanted*/,
                                 const Tensors& gradients) {
      return Tensors{Tensor(), exchanged(op, what, gradients[1])};
    };
  }
  Trace* trace = context().trace;
  if (trace == nullptr) return ops::call(std::move(callee), {false, message})[1];
  const Variable& token = trace->effect_token();
  const Tensors outputs = ops::call(std::move(callee), {token, message});
  token.assign(outputs[0]);
  return outputs[1];
}

Tensors in_messages(const char* op, const Exchange& what, Tensors values) {
  std::map<DType, std::vector<Tensor*>> by_dtype;
  for (Tensor& x : values) by_dtype[x.dtype()].push_back(&x);
  for (const auto& [dtype, members] : by_dtype) {
    Tensors parts;
    for (const Tensor* x : members) parts.push_back(ravel(*x));
    const Tensor message = exchanged(op, what, parts.size() == 1 ? parts[0] : concatenate(parts));
    Dim start = 0;
    for (Tensor* x : members) {
      const Dim count = product(x->shape());
      *x = reshape(slice(message, 0, start, count), x->shape());
      start = start + count;
    }
  }
  return values;
}

void check_values(const char* op, const Tensors& values) {
  require_init(op);
  for (const Tensor& x : values) {
    if (x.dtype() == DType::String) fail<TypeError>("{}: strings cannot be sent.", op);
  }
}

/// MPI is given 32 bits or more, which is also what `sum` gives for integers.
DType widened(DType dtype) {
  if (size_of(dtype) >= 4) return dtype;
  if (is_half(dtype)) return DType::Float32;
  return is_unsigned_integer(dtype) ? DType::UInt32 : DType::Int32;
}

DType dtype_of_mean(DType dtype) { return is_float(dtype) ? dtype : DType::Float32; }

Tensors sums_of(const Tensors& values) {
  Tensors wide;
  for (const Tensor& x : values) wide.push_back(astype(x, widened(x.dtype())));
  Tensors sums = in_messages("all_reduce", {.kind = Exchange::Kind::Sum}, std::move(wide));
  for (size_t i = 0; i < sums.size(); ++i) {
    if (is_half(values[i].dtype())) sums[i] = astype(sums[i], values[i].dtype());
  }
  return sums;
}

/// What MPI makes of a NaN depends on the order of the ranks, so a mark of each is sent too.
Tensors extremes_of(const Tensors& values, Exchange::Kind kind) {
  const int mark = kind == Exchange::Kind::Max ? 1 : -1;
  Tensors sent;
  for (const Tensor& x : values) {
    const DType dtype = widened(x.dtype());
    sent.push_back(astype(x, dtype));
    if (is_float(dtype)) sent.push_back(astype(isnan(x), dtype) * mark);
  }
  const Tensors received = in_messages("all_reduce", {.kind = kind}, std::move(sent));
  Tensors results;
  auto next = received.begin();
  for (const Tensor& x : values) {
    Tensor result = *next++;
    if (is_float(x.dtype())) {
      result = where(equal(*next++, mark), std::numeric_limits<double>::quiet_NaN(), result);
    }
    results.push_back(astype(result, x.dtype()));
  }
  return results;
}

}  // namespace

Tensors all_reduce(const Tensors& values, Reduction reduction) {
  check_values("all_reduce", values);
  switch (reduction) {
    case Reduction::Mean: return weighted_mean(values, 1);
    case Reduction::Min: return extremes_of(values, Exchange::Kind::Min);
    case Reduction::Max: return extremes_of(values, Exchange::Kind::Max);
    case Reduction::Sum: break;
  }
  return sums_of(values);
}

Tensors weighted_mean(const Tensors& values, const Tensor& weight) {
  check_values("all_reduce", values);
  if (weight.rank() != 0) {
    fail("all_reduce: the weight must be a scalar, not of shape {}.", weight.shape());
  }
  Tensors terms;
  // The weight rides in the message of each dtype.
  std::map<DType, size_t> total_at;
  for (const Tensor& x : values) {
    const DType dtype = widened(dtype_of_mean(x.dtype()));
    const Tensor factor = astype(weight, dtype);
    terms.push_back(where(equal(factor, 0), 0, astype(x, dtype) * factor));
    total_at[dtype] = 0;
  }
  for (auto& [dtype, position] : total_at) {
    position = terms.size();
    terms.push_back(astype(weight, dtype));
  }
  const Tensors sums = sums_of(terms);
  Tensors means;
  for (size_t i = 0; i < values.size(); ++i) {
    const Tensor& total = sums[total_at[sums[i].dtype()]];
    const Tensor mean = sums[i] / where(equal(total, 0), 1, total);
    means.push_back(astype(mean, dtype_of_mean(values[i].dtype())));
  }
  return means;
}

Tensors broadcast(const Tensors& values, int root) {
  check_values("broadcast", values);
  if (root < 0 || root >= size()) {
    fail("broadcast: the root must be a rank from 0 to {}, not {}.", size() - 1, root);
  }
  return in_messages("broadcast", {.kind = Exchange::Kind::Broadcast, .root = root}, values);
}

void barrier() {
  require_init("barrier");
  exchanged("barrier", {.kind = Exchange::Kind::Barrier}, zeros({0}, DType::Bool));
}

Share share_of(const Dim& rows) {
  require_init("shard");
  return {floor_div(rows, size()) * rank() + min(mod(rows, size()), rank()),
          floor_div(rows + (size() - 1 - rank()), size())};
}

Tensor shard(const Tensor& x) {
  if (x.rank() == 0) fail("shard: a scalar has no rows.");
  const Share share = share_of(x.shape()[0]);
  return slice(x, 0, share.start, share.count);
}

}  // namespace plait::distributed
