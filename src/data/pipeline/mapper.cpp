#include "data/pipeline/mapper.h"

#include <algorithm>

#include "core/variable_state.h"
#include "data/pipeline/ahead.h"
#include "plait/ops/elementwise.h"
#include "plait/system.h"
#include "trace/trace.h"

namespace plait::data {
namespace {

Array scalar(uint64_t value) {
  Array array = Array::empty(DType::UInt64, {});
  *array.data_as<uint64_t>() = value;
  return array;
}

/// Arguments to trace with, in which each size that varies is `surplus` more than usual. No element
/// of them is read, so all share one.
Tensors examples_of(const Fields& fields, int64_t surplus) {
  Tensors examples = {Tensor(scalar(0))};
  for (const Field& field : fields) {
    Layout layout{field.dtype};
    for (const Extent& extent : field.shape) {
      layout.sizes.push_back(extent.usual + (extent.varies() ? surplus : 0));
      layout.strides.push_back(0);
    }
    examples.emplace_back(Array::empty(field.dtype, {}).view(layout));
  }
  return examples;
}

/// Safe to call from several threads.
class Mapper {
 public:
  Mapper(std::string_view op, const Fields& inputs, MapSource source)
      : op_(op), source_(std::move(source)) {
    const ContextScope eager(nullptr);
    const DeviceScope host(Device::Cpu);
    const MapSource::Prepared first = source_.prepare(examples_of(inputs, 0));
    describe_results(first.call, inputs);
    if (!first.stands_alone || !first.call.function->guards().empty()) loosen(first.call, inputs);
    draws_ = first.draws;
    has_effects_ = !first.call.function->graph().updates.empty();
    if (first.stands_alone) usual_ = first.call.function;
    variables_ = first.call.function->variables();
    for (const Variable& variable : variables_) variable.state()->add_background_readers(1);
  }
  ~Mapper() {
    for (const Variable& variable : variables_) variable.state()->add_background_readers(-1);
  }
  Mapper(const Mapper&) = delete;
  Mapper& operator=(const Mapper&) = delete;

  const Fields& results() const { return results_; }
  bool draws() const { return draws_; }
  bool has_effects() const { return has_effects_; }

  /// Numbers the passes. It must be called in a fixed order, so never by a worker.
  uint64_t open() { return passes_++; }
  void forget_passes() { passes_ = 0; }

  Arrays operator()(const Element& element, uint64_t pass, uint64_t round, int64_t index) const {
    Arrays arguments;
    arguments.reserve(1 + element.size() + variables_.size());
    arguments.push_back(draws_ || !usual_ ? scalar(mix(mix(pass, round), index)) : unused_);
    for (size_t i = 0; i < element.size(); ++i) arguments.push_back(element[i]);
    Bindings sizes;
    const Tensors given = fits_usual(arguments, sizes)
                              ? usual_->run(sizes, std::move(arguments))
                              : prepare(element, mix(mix(pass, round), index)).run();
    Arrays arrays;
    arrays.reserve(given.size());
    for (const Tensor& x : given) arrays.push_back(x.array());
    return arrays;
  }

 private:
  bool fits_usual(const Arrays& arguments, Bindings& sizes) const {
    if (!usual_) return false;
    for (size_t i = 1; i < arguments.size(); ++i) {
      const Shape& shape = usual_->parameters()[i].type.shape;
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        const auto symbol = as_symbol(shape[axis]);
        if (!symbol) continue;
        const int64_t size = arguments[i].sizes()[axis];
        if (sizes.find(*symbol).value_or(size) != size) return false;
        sizes.set(*symbol, size);
      }
    }
    return usual_->broken_guard(sizes) == nullptr;
  }

  /// The stages that follow rely on the types of the results, so another trace must keep to them.
  TraceCache::Call prepare(const Element& element, uint64_t counter) const {
    const DeviceScope host(Device::Cpu);
    Tensors arguments = {Tensor(scalar(counter))};
    for (size_t i = 0; i < element.size(); ++i) arguments.emplace_back(element[i]);
    TraceCache::Call call = source_.prepare(arguments).call;
    const std::vector<ir::Type>& types = call.function->result_types();
    const auto sizes_of = [&](const ir::Type& type) {
      Ints sizes;
      for (const Dim& size : type.shape) sizes.push_back(size_in(call, size));
      return sizes;
    };
    for (size_t i = 0; i < std::max(types.size(), results_.size()); ++i) {
      if (types.size() != results_.size() || types[i].dtype != results_[i].dtype ||
          !results_[i].accepts(sizes_of(types[i]))) {
        fail("{}: the dtypes or the fixed sizes of its results differ between elements.", op_);
      }
    }
    return call;
  }

  /// A size that the function computes has no value before it runs, and gets a stand-in.
  static int64_t size_in(const TraceCache::Call& call, const Dim& size) {
    const Dim known = substitute(
        size, [&](SymbolId symbol) -> std::optional<Dim> { return call.sizes.find(symbol); });
    return call.function->usual_sizes()(known);
  }

  void describe_results(const TraceCache::Call& call, const Fields& inputs) {
    std::vector<std::pair<Dim, Extent>> known;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Shape& shape = call.function->parameters()[i + 1].type.shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        known.emplace_back(shape[axis], inputs[i].shape[axis]);
      }
    }
    const auto extent_of = [&](const Dim& size) {
      if (size.is_constant()) return Extent{*size.constant()};
      for (const auto& [other, extent] : known) {
        if (identical(size, other)) return extent;
      }
      return known.emplace_back(size, Extent::free(size_in(call, size))).second;
    };
    for (const ir::Type& type : call.function->result_types()) {
      results_.push_back({type.dtype});
      for (const Dim& size : type.shape) results_.back().shape.push_back(extent_of(size));
    }
    if (results_.empty()) fail("{}: the function gives no tensor.", op_);
  }

  /// A size that is fixed only under a guard is free. A trace at other sizes shows which those are.
  void loosen(const TraceCache::Call& first, const Fields& inputs) {
    TraceCache::Call other;
    try {
      other = source_.prepare(examples_of(inputs, 1)).call;
    } catch (const std::exception&) {
      // Then no element has such sizes, or its error is raised when it comes.
      return;
    }
    const std::vector<ir::Type>& types = other.function->result_types();
    if (other.function == first.function || types.size() != results_.size()) return;
    for (size_t i = 0; i < types.size(); ++i) {
      for (int axis = 0; axis < std::min<int>(types[i].rank(), results_[i].shape.size()); ++axis) {
        Extent& extent = results_[i].shape[axis];
        if (!extent.varies() && size_in(other, types[i].shape[axis]) != extent.usual) {
          extent = Extent::free(extent.usual);
        }
      }
    }
  }

  std::string_view op_;
  MapSource source_;
  /// The first trace, if it can be run without asking the source.
  std::shared_ptr<const TracedFunction> usual_;
  std::vector<Variable> variables_;
  Fields results_;
  Array unused_ = scalar(0);
  bool draws_ = false;
  bool has_effects_ = false;
  std::atomic<uint64_t> passes_ = 0;
};

/// Gives the elements for which `visit`, which may change them, holds.
class Visited final : public Cursor {
 public:
  using Visit = std::function<bool(Element& element, uint64_t round, int64_t index)>;

  Visited(CursorPtr input, Visit visit) : input_(std::move(input)), visit_(std::move(visit)) {}

  void start(uint64_t round) override {
    input_->start(round);
    round_ = round;
    index_ = 0;
  }

  bool next(Element& element) override {
    while (input_->next(element)) {
      if (visit_(element, round_, index_++)) return true;
    }
    return false;
  }

 private:
  CursorPtr input_;
  Visit visit_;
  uint64_t round_ = 0;
  int64_t index_ = 0;
};

std::shared_ptr<Mapper> add_mapper(std::string_view op, Stage& stage, MapSource source) {
  const bool is_seeded = source.is_seeded;
  auto mapper = std::make_shared<Mapper>(op, stage.fields, std::move(source));
  if (is_seeded) on_each_call([mapper] { mapper->forget_passes(); });
  stage.has_random_map |= mapper->draws();
  return mapper;
}

MapSource source_of(const Dataset& input, std::string name, Dataset::RandomBody body, bool draws) {
  const auto cache = std::make_shared<TraceCache>(options_for_map(input, std::move(name)));
  const auto prepare = [=, body = std::move(body)](const Tensors& arguments) {
    const auto traced = [&](const Tensors& all) {
      return TracedFunction::Result{body(all[0], {all.begin() + 1, all.end()})};
    };
    auto call = cache->find(arguments);
    return MapSource::Prepared{call ? *std::move(call) : cache->trace(arguments, traced), true,
                               draws};
  };
  return {prepare, draws};
}

}  // namespace

FunctionOptions options_for_map(const Dataset& input, std::string name) {
  std::vector<TensorSpec> specs = input.element_spec();
  specs.insert(specs.begin(), {{}, DType::UInt64});
  return {.name = std::move(name), .input_signature = specs, .share_leading_axis = true};
}

Dataset mapped(const Dataset& input, MapSource source, int64_t parallel_calls) {
  if (parallel_calls < 1 && parallel_calls != kAutotune) {
    fail("map: num_parallel_calls must be AUTOTUNE, or 1 or more, not {}.", parallel_calls);
  }
  Stage stage = stage_after(input);
  const auto mapper = add_mapper("map", stage, std::move(source));
  stage.fields = mapper->results();
  // Prints and assignments happen in the order of the elements.
  const int64_t wanted = parallel_calls == kAutotune ? thread_count() : parallel_calls;
  const int calls = mapper->has_effects() ? 1 : std::min<int64_t>(wanted, thread_count());
  stage.open = [=](const Values& values) -> CursorPtr {
    const auto apply = [mapper, pass = mapper->open()](Element& element, uint64_t round,
                                                       int64_t index) {
      element = Element::of((*mapper)(element, pass, round, index));
      return true;
    };
    if (calls > 1) return in_parallel(input.stage()->open(values), apply, calls);
    return std::make_unique<Visited>(input.stage()->open(values), apply);
  };
  return finished(std::move(stage));
}

Dataset filtered(const Dataset& input, MapSource source) {
  Stage stage = stage_after(input);
  const auto mapper = add_mapper("filter", stage, std::move(source));
  const Fields& results = mapper->results();
  if (results.size() != 1 || results[0].dtype != DType::Bool || !results[0].shape.empty()) {
    fail<TypeError>("filter: the predicate must give one bool scalar, not {}.",
                    results.size() == 1 ? to_string(results[0]) : "several tensors");
  }
  if (stage.length != 0) stage.length = kUnknown;
  stage.open = [=](const Values& values) {
    const auto keep = [mapper, pass = mapper->open()](Element& element, uint64_t round,
                                                      int64_t index) {
      if (!*(*mapper)(element, pass, round, index)[0].data_as<bool>()) return false;
      if (element.row == Element::kWhole) return true;
      // A rare row in a shuffle or a cache must not keep all of its block in memory.
      Arrays copies(element.size());
      for (size_t i = 0; i < copies.size(); ++i) copies[i] = own_copy(element[i]);
      element = Element::of(std::move(copies));
      return true;
    };
    return std::make_unique<Visited>(input.stage()->open(values), keep);
  };
  return finished(std::move(stage));
}

Dataset Dataset::map(Function::Body body, int64_t parallel_calls) const {
  const auto plain = [body = std::move(body)](const Tensor&, const Tensors& element) {
    return body(element);
  };
  return mapped(*this, source_of(*this, "map", plain, false), parallel_calls);
}

Dataset Dataset::map(uint64_t seed, RandomBody body, int64_t parallel_calls) const {
  const auto keyed = [body = std::move(body), seed](const Tensor& counter, const Tensors& element) {
    return body(counter + Tensor(scalar(mix(seed, 0))), element);
  };
  return mapped(*this, source_of(*this, "map", keyed, true), parallel_calls);
}

Dataset Dataset::filter(std::function<Tensor(const Tensors&)> predicate) const {
  const auto plain = [predicate = std::move(predicate)](const Tensor&, const Tensors& element) {
    return Tensors{predicate(element)};
  };
  return filtered(*this, source_of(*this, "filter", plain, false));
}

}  // namespace plait::data
