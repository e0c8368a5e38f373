#include "data/pipeline/mapper.h"

#include <algorithm>

#include "core/tracing_error.h"
#include "core/variable_state.h"
#include "data/pipeline/errors.h"
#include "ops/host_op.h"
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
    const ops::InputPipelineScope pipeline;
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

  /// Gives the key of a pass.
  uint64_t open(const Values& values) {
    return draws_ ? values.key(passes_++, source_.is_seeded) : 0;
  }
  void forget_passes() { passes_ = 0; }

  Arrays operator()(const Element& element, uint64_t pass, uint64_t round, int64_t index) const {
    Arrays arguments;
    arguments.reserve(1 + element.size() + variables_.size());
    arguments.push_back(draws_ || !usual_ ? scalar(mix(mix(pass, round), index)) : unused_);
    for (size_t i = 0; i < element.size(); ++i) arguments.push_back(element[i]);
    Bindings sizes;
    Tensors given;
    try {
      given = fits_usual(arguments, sizes) ? usual_->run(sizes, std::move(arguments))
                                           : prepare(element, mix(mix(pass, round), index)).run();
    } catch (const TracingError& error) {
      // An effect may have happened already.
      if (!source_.run_eagerly || has_effects_) throw;
      given = run_eagerly(element, mix(mix(pass, round), index), error);
    }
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

  static Tensors arguments_of(const Element& element, uint64_t counter) {
    Tensors arguments = {Tensor(scalar(counter))};
    for (size_t i = 0; i < element.size(); ++i) arguments.emplace_back(element[i]);
    return arguments;
  }

  Tensors run_eagerly(const Element& element, uint64_t counter, const TracingError& cause) const {
    const DeviceScope host(Device::Cpu);
    Tensors results = source_.run_eagerly(arguments_of(element, counter), cause.what());
    std::unordered_map<uint64_t, int64_t> free_sizes;
    const auto fits = [&](const Tensor& x, const Field& field) {
      const Ints& sizes = x.array().sizes();
      bool agrees = x.dtype() == field.dtype && field.accepts(sizes);
      for (int axis = 0; agrees && axis < sizes.size(); ++axis) {
        const Extent& extent = field.shape[axis];
        agrees = !extent.varies() ||
                 free_sizes.emplace(extent.symbol, sizes[axis]).first->second == sizes[axis];
      }
      return agrees;
    };
    if (!std::ranges::equal(results, results_, fits)) throw TracingError(cause.what());
    for (Tensor& x : results) x = Tensor(owned(x.array()));
    return results;
  }

  /// The stages that follow rely on the types of the results, so another trace must keep to them.
  TraceCache::Call prepare(const Element& element, uint64_t counter) const {
    const DeviceScope host(Device::Cpu);
    const ops::InputPipelineScope pipeline;
    TraceCache::Call call = source_.prepare(arguments_of(element, counter)).call;
    const std::vector<ir::Type>& types = call.function->result_types();
    const auto sizes_of = [&](const ir::Type& type) {
      Ints sizes;
      for (const Dim& size : type.shape) sizes.push_back(size_in(call, size));
      return sizes;
    };
    for (size_t i = 0; i < std::max(types.size(), results_.size()); ++i) {
      if (types.size() != results_.size() || types[i].dtype != results_[i].dtype ||
          !results_[i].accepts(sizes_of(types[i]))) {
        fail<UnsteadyResults>(
            "{}: the dtypes or the fixed sizes of its results differ between elements.", op_);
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

ElementFunction opened(const std::shared_ptr<Mapper>& mapper, const Values& values) {
  return
      [mapper, pass = mapper->open(values)](const Element& element, uint64_t round, int64_t index) {
        try {
          return (*mapper)(element, pass, round, index);
        } catch (const ValueError& error) {
          const Source* source = Source::of(element);
          if (source == nullptr || typeid(error) != typeid(ValueError)) throw;
          fail("{} {}: {}", *source->unit, source->number_of(element), error.what());
        }
      };
}

}  // namespace

CompiledMap compile_map(std::string_view op, Stage& stage, MapSource source) {
  const bool is_seeded = source.is_seeded;
  const auto mapper = std::make_shared<Mapper>(op, stage.fields, std::move(source));
  if (is_seeded) on_each_call([mapper] { mapper->forget_passes(); });
  stage.has_random_map |= mapper->draws();
  return {mapper->results(), mapper->has_effects(), std::bind_front(opened, mapper)};
}

}  // namespace plait::data
