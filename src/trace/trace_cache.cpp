#include "trace/trace_cache.h"

#include <algorithm>

#include "ir/rules/rules.h"
#include "runtime/evaluate.h"
#include "trace/conversion.h"
#include "trace/numerics.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait {
namespace {

/// Past this many traces the oldest is dropped, so that memory levels off.
constexpr size_t kMostTraces = 64;

bool fits(const Shape& shape, const TensorSpec& spec) {
  return std::equal(
      shape.begin(), shape.end(), spec.shape.begin(), spec.shape.end(),
      [](const Dim& size, auto wanted) { return !wanted || decide(size == *wanted); });
}

}  // namespace

std::string to_string(const TensorSpec& spec) {
  Shape shape;
  for (const auto& size : spec.shape) shape.push_back(size ? Dim(*size) : make_symbol("None"));
  return ir::to_string({spec.dtype, shape});
}

bool TraceCache::must_inline() {
  return context().trace != nullptr || context().is_taping() || is_checking_numerics();
}

void TraceCache::check_signature(const Tensors& arguments) const {
  if (!options_.input_signature) return;
  const std::vector<TensorSpec>& specs = *options_.input_signature;
  if (specs.size() != arguments.size()) {
    fail<TypeError>("{}: its input_signature has {} tensors, but the call has {}.", options_.name,
                    specs.size(), arguments.size());
  }
  for (size_t i = 0; i < specs.size(); ++i) {
    const bool converts = converts_implicitly(arguments[i].dtype(), specs[i].dtype);
    if (converts && fits(arguments[i].shape(), specs[i])) continue;
    const std::string message =
        fmt::format("{}: argument {} is {}, but its input_signature says {}.", options_.name, i,
                    type_of(arguments[i]), to_string(specs[i]));
    if (converts) throw ValueError(message);
    throw TypeError(message);
  }
}

Tensors TraceCache::conform(const Tensors& arguments) const {
  if (!options_.input_signature) return arguments;
  check_signature(arguments);
  Tensors converted;
  for (size_t i = 0; i < arguments.size(); ++i) {
    converted.push_back(
        convert_exactly(options_.name, arguments[i], (*options_.input_signature)[i].dtype));
  }
  return converted;
}

bool TraceCache::take_arguments(const Tensors& arguments, Call& call) const {
  const auto& parameters = call.function->parameters();
  call.arguments.reserve(call.function->input_count());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Tensor& argument = arguments[i];
    const DType traced = parameters[i].type.dtype;
    if (argument.dtype() == traced) {
      if (!options_.input_signature && is_weak(argument) != parameters[i].weak) return false;
      call.arguments.push_back(argument.array());
      continue;
    }
    if (!options_.input_signature) return false;
    // A whole copy costs less than another trace, if the traced dtype loses nothing.
    const DType wanted = (*options_.input_signature)[i].dtype;
    if (traced != wanted && !(traced == DType::Float64 && is_float(wanted))) return false;
    call.arguments.push_back(convert_exactly(options_.name, argument, traced).array());
  }
  return true;
}

std::optional<TraceCache::Call> TraceCache::find(const Tensors& arguments,
                                                 const TracedFunction::Supplier& supply) const {
  for (const Tensor& argument : arguments) {
    if (!argument.is_concrete()) fail_on_escaped(argument);
  }
  check_signature(arguments);
  const auto device = scoped_device() ? std::nullopt : committed_device(options_.name, arguments);
  const auto all = traces();
  for (auto trace = all->rbegin(); trace != all->rend(); ++trace) {
    Call call{*trace};
    if (call.function->placement().accepts(device) &&
        call.function->bind_shapes(arguments, call.sizes) && take_arguments(arguments, call) &&
        call.function->bind_supplied(supply, call.sizes, call.arguments) &&
        call.function->broken_guard(call.sizes) == nullptr) {
      return call;
    }
  }
  return std::nullopt;
}

std::vector<Ints> TraceCache::choose_symbolic_axes(const Tensors& arguments) const {
  const auto all = traces();
  std::vector<Ints> axes(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Shape& shape = arguments[i].shape();
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const auto has_differed = [&](const auto& trace) {
        const auto& earlier = trace->parameters();
        return earlier.size() == arguments.size() && earlier[i].type.shape.size() == shape.size() &&
               !identical(earlier[i].type.shape[axis], shape[axis]);
      };
      const bool asked =
          i < options_.symbolic_axes.size() && options_.symbolic_axes[i].contains(axis);
      if (options_.input_signature
              ? !(*options_.input_signature)[i].shape[axis]
              : axis == 0 || asked || std::any_of(all->begin(), all->end(), has_differed)) {
        axes[i].push_back(axis);
      }
    }
  }
  return axes;
}

TraceCache::Call TraceCache::trace(const Tensors& arguments, const TracedFunction::Body& body,
                                   const TracedFunction::Supplier& supply) {
  const auto conforming = [&](const Tensors& traced) { return body(conform(traced)); };
  Call call{std::make_shared<const TracedFunction>(
      conforming, arguments, choose_symbolic_axes(arguments), options_, update_mutex_)};
  ++trace_count_;
  if (!call.function->bind_shapes(arguments, call.sizes) || !take_arguments(arguments, call) ||
      !call.function->bind_supplied(supply, call.sizes, call.arguments)) {
    fail<InternalError>("{}: a new trace does not accept its own arguments.", options_.name);
  }
  // Freed after the lock, since a host's note may run code of its own when it goes.
  std::shared_ptr<const Traces> old;
  const std::lock_guard lock(mutex_);
  Traces kept(traces_->begin() + (traces_->size() == kMostTraces ? 1 : 0), traces_->end());
  kept.push_back(call.function);
  old = std::exchange(traces_, std::make_shared<const Traces>(std::move(kept)));
  return call;
}

std::shared_ptr<const TraceCache::Traces> TraceCache::traces() const {
  const std::lock_guard lock(mutex_);
  return traces_;
}

Function::Function(Body body, FunctionOptions options)
    : body_(std::move(body)), cache_(std::make_shared<TraceCache>(std::move(options))) {}

Tensors Function::operator()(const Tensors& arguments) const {
  if (TraceCache::must_inline()) return body_(cache_->conform(arguments));
  const auto body = [this](const Tensors& traced) { return TracedFunction::Result{body_(traced)}; };
  auto call = cache_->find(arguments);
  return (call ? *std::move(call) : cache_->trace(arguments, body)).run();
}

int64_t Function::trace_count() const { return cache_->trace_count(); }

std::string Function::graph_text() const {
  const auto all = cache_->traces();
  return all->empty() ? "" : all->back()->graph_text();
}

}  // namespace plait
