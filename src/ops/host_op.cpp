#include "ops/host_op.h"

#include <algorithm>
#include <cstring>

#include "core/kept_arrays.h"
#include "ops/call.h"
#include "runtime/evaluate.h"
#include "trace/held_arrays.h"
#include "trace/trace.h"

namespace plait::ops {
namespace {

thread_local InputPipelineScope* innermost_pipeline = nullptr;

bool has_all_sizes(const HostResult& result) {
  return std::ranges::all_of(result.sizes, [](const auto& size) { return size.has_value(); });
}

void deliver(const Array& result, const Layout& wanted, std::byte* out) {
  if (result.sizes() != wanted.sizes || result.dtype() != wanted.dtype) {
    fail<InternalError>("a host op gave the shape {} for {}.", result.sizes(), wanted.sizes);
  }
  if (wanted.count() == 0) return;
  std::memcpy(out, result.data(), wanted.bytes());
  if (wanted.dtype == DType::String) KeptArrays::keep(result);
}

/// Its outputs are each result whose sizes are known, and in place of any other the missing sizes.
/// Those others are held under `op`.
Tensors bind_compute(const std::shared_ptr<const HostOp>& op, Tensors inputs) {
  std::vector<ir::Type> types;
  for (const HostResult& result : op->results) {
    Shape shape;
    for (const auto& size : result.sizes) {
      size ? shape.push_back(*size) : types.push_back({DType::Int64});
    }
    if (has_all_sizes(result)) types.push_back({result.dtype, shape});
  }
  const bool holds = !std::ranges::all_of(op->results, has_all_sizes);
  const auto prepare = [op, holds, count = inputs.size()](std::span<const Layout> in,
                                                          std::span<const Layout> out, int) {
    return Kernel{[op, holds, count, from = std::vector(in.begin(), in.end()),
                   to = std::vector(out.begin(), out.end())](Operands at, std::byte*) {
      std::vector<Array> arrays(count);
      for (size_t i = 0; i < count; ++i) {
        arrays[i] = runtime::contiguous(Array::borrow(at[i], from[i], nullptr));
      }
      std::vector<Array> results = op->compute(arrays);
      at += from.size();
      for (size_t i = 0, next = 0; i < results.size(); ++i) {
        const HostResult::Sizes& sizes = op->results[i].sizes;
        for (int axis = 0; axis < std::ssize(sizes); ++axis) {
          if (!sizes[axis]) element<int64_t>(at[next++]) = results[i].sizes()[axis];
        }
        if (!has_all_sizes(op->results[i])) continue;
        deliver(results[i], to[next], at[next]);
        ++next;
      }
      if (holds) HeldArrays::at(op.get()) = std::move(results);
    }};
  };
  // So it follows a write to the same file, and is not run while tracing.
  if (op->reads_files) inputs.emplace_back(context().trace->effect_token());
  return call({.name = op->name,
               .settings = ir::unique_settings(),
               .infer = ir::giving(std::move(types)),
               .prepare = prepare,
               .has_effects = holds || op->reads_files},
              inputs);
}

Tensor bind_held(const std::shared_ptr<const HostOp>& op, size_t index, const Tensors& missing) {
  ir::Type type{op->results[index].dtype};
  auto next = missing.begin();
  for (const auto& size : op->results[index].sizes) {
    type.shape.push_back(size ? *size : run_time_size(*next++, {op->name, op->least_size}));
  }
  const auto array = [op, index]() -> const Array& { return HeldArrays::at(op.get()).at(index); };
  const auto prepare = [array](std::span<const Layout> in, std::span<const Layout> out, int) {
    return Kernel{[array, count = in.size(), to = out[0]](Operands at, std::byte*) {
      deliver(array(), to, at[count]);
    }};
  };
  Tensor copy = call({op->name + "_result", ir::unique_settings(), 0, ir::giving({type}), prepare},
                     missing)[0];
  if (innermost_pipeline != nullptr) innermost_pipeline->held.push_back({copy, missing, array});
  return copy;
}

}  // namespace

HostResult HostResult::of(DType dtype, const Shape& shape, const Sizes& more) {
  HostResult result{dtype, {shape.begin(), shape.end()}};
  result.sizes.insert(result.sizes.end(), more.begin(), more.end());
  return result;
}

Tensors run(HostOp op, const Tensors& inputs) {
  const bool is_tracing = context().trace != nullptr;
  if (!is_tracing || (!op.reads_files && std::ranges::all_of(inputs, &Tensor::is_concrete))) {
    std::vector<Array> arrays;
    for (const Tensor& x : inputs) {
      if (!x.is_concrete()) fail_on_escaped(x);
      arrays.push_back(runtime::contiguous(x.array()));
    }
    const std::vector<Array> results = op.compute(arrays);
    return {results.begin(), results.end()};
  }
  const auto shared = std::make_shared<const HostOp>(std::move(op));
  const Tensors outputs = bind_compute(shared, inputs);
  Tensors results;
  auto next = outputs.begin();
  for (const HostResult& result : shared->results) {
    const int64_t missing = std::count(result.sizes.begin(), result.sizes.end(), std::nullopt);
    results.push_back(missing == 0 ? *next
                                   : bind_held(shared, results.size(), {next, next + missing}));
    next += std::max<int64_t>(missing, 1);
  }
  return results;
}

InputPipelineScope::InputPipelineScope() : outer_(std::exchange(innermost_pipeline, this)) {}
InputPipelineScope::~InputPipelineScope() { innermost_pipeline = outer_; }
InputPipelineScope* InputPipelineScope::current() { return innermost_pipeline; }

Array string_scalar(std::string text) {
  std::vector<std::string> one;
  one.push_back(std::move(text));
  return Array::from_strings({}, std::move(one));
}

void check_strings(std::string_view op, const Tensor& x) {
  if (x.dtype() != DType::String) fail<TypeError>("{}: needs strings, not {}.", op, x.dtype());
}

void check_string_scalar(std::string_view op, const Tensor& x) {
  check_strings(op, x);
  if (x.rank() != 0) {
    fail("{}: needs one string, not the shape {}. Map it before batch.", op, x.shape());
  }
}

std::string quoted(std::string_view bytes) {
  constexpr size_t kLongest = 60;
  std::string text = "'";
  for (const char c : bytes.substr(0, kLongest)) {
    text += c >= ' ' && c <= '~' ? std::string(1, c)
                                 : fmt::format("\\x{:02x}", static_cast<uint8_t>(c));
  }
  return text + (bytes.size() > kLongest ? "'..." : "'");
}

}  // namespace plait::ops
