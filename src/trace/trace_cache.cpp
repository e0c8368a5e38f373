#include "trace/trace_cache.h"

#include <algorithm>

#include "ir/rules.h"
#include "runtime/evaluate.h"
#include "trace/conversion.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait {
namespace {

/// Past this many traces the oldest is dropped, so that memory levels off.
constexpr size_t kMostTraces = 64;

std::string to_string(const TensorSpec& spec) {
  Shape shape;
  for (const auto& size : spec.shape) shape.push_back(size ? Dim(*size) : make_symbol("None"));
  return ir::to_string({spec.dtype, shape});
}

bool fits(const Shape& shape, const TensorSpec& spec) {
  return std::equal(
      shape.begin(), shape.end(), spec.shape.begin(), spec.shape.end(),
      [](const Dim& size, auto wanted) { return !wanted || decide(size == *wanted); });
}

}  // namespace

bool TraceCache::must_inline() { return context().trace != nullptr || context().is_taping(); }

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
    converted.push_back(convert(arguments[i], (*options_.input_signature)[i].dtype));
  }
  return converted;
}

std::optional<TraceCache::Call> TraceCache::find(const Tensors& arguments) const {
  const std::lock_guard lock(mutex_);
  for (auto trace = traces_.rbegin(); trace != traces_.rend(); ++trace) {
    Call call{*trace};
    const auto& parameters = call.function->parameters();
    if (!call.function->bind_sizes(arguments, call.sizes)) continue;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Tensor& argument = arguments[i];
      const DType traced = parameters[i].type.dtype;
      if (!options_.input_signature) {
        if (argument.dtype() != traced || is_weak(argument) != parameters[i].weak) break;
        call.arguments.push_back(argument.array());
      } else if (argument.dtype() == traced) {
        call.arguments.push_back(argument.array());
      } else {
        // A whole copy costs less than another trace, if the traced dtype loses nothing.
        const DType wanted = (*options_.input_signature)[i].dtype;
        if (traced != wanted && !(traced == DType::Float64 && is_float(wanted))) break;
        call.arguments.push_back(convert(argument, traced).array());
      }
    }
    if (call.arguments.size() == arguments.size()) return call;
  }
  return std::nullopt;
}

std::vector<Ints> TraceCache::choose_symbolic_axes(const Tensors& arguments) const {
  const std::lock_guard lock(mutex_);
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
              : axis == 0 || asked || std::any_of(traces_.begin(), traces_.end(), has_differed)) {
        axes[i].push_back(axis);
      }
    }
  }
  return axes;
}

TraceCache::Call TraceCache::prepare(const Tensors& arguments, const TracedFunction::Body& body) {
  for (const Tensor& argument : arguments) {
    if (!argument.is_concrete()) fail_on_escaped(argument);
  }
  check_signature(arguments);
  if (auto call = find(arguments)) return *std::move(call);

  const auto conforming = [&](const Tensors& traced) { return body(conform(traced)); };
  Call call{std::make_shared<const TracedFunction>(conforming, arguments,
                                                   choose_symbolic_axes(arguments), options_)};
  ++trace_count_;
  if (!call.function->bind_sizes(arguments, call.sizes)) {
    fail<InternalError>("{}: a new trace does not accept its own arguments.", options_.name);
  }
  for (const Tensor& argument : arguments) call.arguments.push_back(argument.array());
  // Freed after the lock, since a host's note may run code of its own when it goes.
  std::shared_ptr<const TracedFunction> dropped;
  const std::lock_guard lock(mutex_);
  if (traces_.size() == kMostTraces) {
    dropped = std::move(traces_.front());
    traces_.erase(traces_.begin());
  }
  traces_.push_back(call.function);
  return call;
}

std::shared_ptr<const TracedFunction> TraceCache::newest() const {
  const std::lock_guard lock(mutex_);
  return traces_.empty() ? nullptr : traces_.back();
}

Function::Function(Body body, FunctionOptions options)
    : body_(std::move(body)), cache_(std::make_shared<TraceCache>(std::move(options))) {}

Tensors Function::operator()(const Tensors& arguments) const {
  if (TraceCache::must_inline()) return body_(cache_->conform(arguments));
  const auto body = [this](const Tensors& traced) { return TracedFunction::Result{body_(traced)}; };
  return cache_->prepare(arguments, body).run();
}

int64_t Function::trace_count() const { return cache_->trace_count(); }

std::string Function::graph_text() const {
  const auto trace = cache_->newest();
  return trace ? trace->graph_text() : "";
}

}  // namespace plait
