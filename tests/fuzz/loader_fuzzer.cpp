// Loads each input, with its checksum put right, and runs what loads.
#include <algorithm>
#include <chrono>
#include <cstring>

#include "core/host.h"
#include "export/program.h"
#include "fuzz/support.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/shape.h"

namespace plait {
namespace {

using Clock = std::chrono::steady_clock;

/// A valid file may loop for ever.
struct OutOfTime {};
Clock::time_point deadline;

std::string with_right_checksum(stored::Bytes bytes) {
  std::string copy(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (stored::Header header; copy.size() >= sizeof(header)) {
    std::memcpy(&header, copy.data(), sizeof(header));
    header.checksum = stored::checksum_of(std::array{bytes.subspan(sizeof(header))});
    std::memcpy(copy.data(), &header, sizeof(header));
  }
  return copy;
}

/// A valid file may also ask one kernel, which cannot be interrupted, for hours of work.
bool is_small(const ir::Graph& graph, const Bindings& sizes) {
  constexpr int64_t kMost = 1 << 12;
  const auto fits = [](const Ints& all) {
    Ints filled = all;
    for (int64_t& size : filled) size = std::max<int64_t>(size, 1);
    return product(filled) <= kMost;
  };
  const auto is_light = [&](const ir::Node& node) {
    const ir::Attributes& with = node.attributes;
    if (node.primitive == ir::Primitive::WithSize) {
      const ir::Node* source = graph.producer(node.inputs.back());
      const auto constant = source != nullptr ? source->attributes.constant : nullptr;
      if (constant ? *constant->data_as<int64_t>() > 64
                   : source == nullptr || source->primitive != ir::Primitive::While)
        return false;
    }
    return (!with.window || fits(with.window->sizes)) &&
           (node.primitive != ir::Primitive::Scan || fits(sizes(with.starts))) &&
           std::ranges::all_of(with.graphs,
                               [&](const auto& held) { return is_small(*held, sizes); });
  };
  return std::ranges::all_of(graph.values,
                             [&](const auto& value) { return fits(sizes(value.type.shape)); }) &&
         std::ranges::all_of(graph.nodes, is_light);
}

Tensor counting(const ir::Type& type) {
  if (type.dtype != DType::String) {
    return astype(reshape(remainder(arange(product(type.shape)), 3), type.shape), type.dtype);
  }
  const Ints sizes = Bindings()(type.shape);
  return Tensor(Array::from_strings(sizes, std::vector<std::string>(product(sizes), "a b")));
}

void run(const LoadedFunction& function, int64_t free_size) {
  std::vector<ir::Type> types;
  for (const auto& [name, spec] : function.arguments()) {
    ir::Type& type = types.emplace_back(ir::Type{spec.dtype});
    for (const auto& size : spec.shape) type.shape.emplace_back(size.value_or(free_size));
  }
  {
    const SizeScope scope;
    if (!is_small(stored::build(function.program(), types), scope.seen())) return;
  }
  Tensors arguments;
  for (const ir::Type& type : types) arguments.push_back(counting(type));
  deadline = Clock::now() + std::chrono::milliseconds(100);
  function(arguments);
}

/// Any other exception is a finding, as is a bug that plait itself notices.
template <class Action>
void allowing_refusals(const Action& action) {
  try {
    action();
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
  } catch (const OutOfTime&) {
  }
}

}  // namespace
}  // namespace plait

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace plait;
  host().check_interrupt = [] {
    if (Clock::now() > deadline) throw OutOfTime();
  };
  deadline = Clock::time_point::max();
  allowing_refusals([&] {
    const LoadedFunction function =
        load(testing::as_file(with_right_checksum(std::as_bytes(std::span(data, size)))));
    for (const int64_t free_size : {5, 1, 0}) allowing_refusals([&] { run(function, free_size); });
  });
  return 0;
}
