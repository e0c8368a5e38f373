// Exporting and loading. A loaded function is traced like any other, with a body that replays its
// graph, so it gets the compiler of the plait that loads it.
#include "plait/export.h"

#include <algorithm>

#include "core/fail.h"
#include "export/names.h"
#include "export/program.h"
#include "ops/call.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"
#include "trace/trace_cache.h"

namespace plait {
namespace {

Tensors with_variables(Tensors arguments, const stored::Program& program) {
  arguments.insert(arguments.end(), program.variables.begin(), program.variables.end());
  return arguments;
}

Tensors replay_program(const stored::Program& program, const Tensors& arguments) {
  std::vector<ir::Type> types;
  for (const Tensor& x : arguments) types.push_back(type_of(x));
  Tensors outputs = replay(build(program, std::move(types)), with_variables(arguments, program));
  for (size_t i = 0; i < program.updates.size(); ++i) {
    program.variables[program.updates[i]].assign(outputs[program.results.size() + i]);
  }
  outputs.resize(program.results.size());
  return outputs;
}

/// A file holds no custom gradient, so that of its graph could be wrong without a sign of it.
Tensors without_gradient(Tensors results, const Tensors& sources) {
  const size_t count = results.size();
  if (count == 0) return results;
  results.insert(results.end(), sources.begin(), sources.end());
  return ops::call_for_gradient(count, results, [](const auto&...) -> Tensors {
    fail<NotImplementedError>(
        "a loaded function has no gradient. Export the training step or the gradient itself, or "
        "pass its results through stop_gradient.");
  });
}

}  // namespace

Tensors stored::stand_ins(const std::vector<TensorSpec>& signature, const ExportOptions& options) {
  if (TraceCache::must_inline()) {
    fail<TypeError>("export: call it outside traced functions, tapes and check_numerics.");
  }
  size_t free = 0;
  for (const TensorSpec& spec : signature)
    free += std::ranges::count(spec.shape, std::optional<int64_t>());
  if (const size_t given = options.example_sizes.size(); given != 1 && given != free) {
    fail("export: there are {} example sizes for {} free sizes.", given, free);
  }
  for (const int64_t size : options.example_sizes) {
    if (size < 0) fail("export: the example size {} is negative.", size);
  }
  free = 0;
  Tensors tensors;
  for (const TensorSpec& spec : signature) {
    Ints sizes;
    for (const auto& size : spec.shape)
      sizes.push_back(size ? *size : options.example_size(free++));
    Layout layout = Layout::contiguous(spec.dtype, sizes);
    layout.strides = Ints::filled(sizes.size(), 0);
    tensors.emplace_back(Array::empty(spec.dtype, {}).view(layout));
  }
  return tensors;
}

void stored::save(const TracedFunction& traced, const Description& description,
                  const std::string& path) {
  const Encoded encoded = encode(traced, description);
  try {
    auto array = encoded.arrays.begin();
    Program program = decode(encoded.program, [&](DType, const Ints&) { return *array++; });
    verify(program);
  } catch (const ValueError& error) {
    fail<NotImplementedError>("export: the file would not load: {}", error.what());
  }
  std::vector<Bytes> data;
  data.reserve(encoded.arrays.size());
  for (const Array& array : encoded.arrays) data.emplace_back(array.data(), array.layout().bytes());
  write_file(path, encoded.program, data);
}

void export_function(const Function::Body& body, const std::string& path,
                     const std::vector<TensorSpec>& input_signature, const ExportOptions& options) {
  TraceCache cache({.name = "export", .input_signature = input_signature, .jit_compile = false});
  const auto call =
      cache.trace(stored::stand_ins(input_signature, options),
                  [&](const Tensors& in) { return TracedFunction::Result{body(in)}; });
  stored::save(*call.function, {options}, path);
}

LoadedFunction load(const std::string& path) {
  stored::FileReader file(path);
  try {
    stored::Program program = stored::decode(
        file.program(), [&](DType dtype, const Ints& sizes) { return file.take(dtype, sizes); });
    if (!file.is_at_end()) fail("it has bytes that belong to no array.");
    program.name = path.substr(path.rfind('/') + 1);
    verify(program);
    return LoadedFunction(std::make_shared<const stored::Program>(std::move(program)));
  } catch (const stored::UnknownWord& error) {
    fail("load: {} uses {}, which this plait does not have. Upgrade plait.", path, error.what());
  } catch (const MemoryError&) {
    throw;
  } catch (const Error& error) {
    fail("load: {} is invalid: {}", path, error.what());
  }
}

LoadedFunction::LoadedFunction(std::shared_ptr<const stored::Program> program)
    : program_(std::move(program)) {
  std::vector<TensorSpec> signature;
  for (const Port& port : program_->arguments) signature.push_back(port.spec);
  cache_ = std::make_shared<TraceCache>(FunctionOptions{program_->name, std::move(signature)});
}

Tensors LoadedFunction::operator()(const Tensors& arguments) const {
  const auto run = [&] {
    if (context().trace != nullptr) return replay_program(*program_, cache_->conform(arguments));
    // Branches and loops run only in a graph, so this is compiled even under a tape.
    if (auto call = cache_->find(arguments)) return std::move(*call).run();
    const auto body = [&](const Tensors& traced) {
      return TracedFunction::Result{replay_program(*program_, traced)};
    };
    return cache_->trace(arguments, body).run();
  };
  if (context().trace == nullptr && !context().is_taping()) return run();
  const Tensors sources = with_variables(arguments, *program_);
  return without_gradient(run(), sources);
}

const std::vector<LoadedFunction::Port>& LoadedFunction::arguments() const {
  return program_->arguments;
}

const std::vector<LoadedFunction::Port>& LoadedFunction::results() const {
  return program_->results;
}

const std::vector<Variable>& LoadedFunction::variables() const { return program_->variables; }

}  // namespace plait
