#include "data/pipeline/mapper.h"

#include <algorithm>
#include <filesystem>
#include <mutex>

#include "core/tracing_error.h"
#include "core/variable_state.h"
#include "data/pipeline/ahead.h"
#include "data/pipeline/errors.h"
#include "ops/host_op.h"
#include "plait/ops/elementwise.h"
#include "plait/system.h"
#include "trace/trace.h"

namespace plait::data {
namespace {

/// A limit of plait's and no fault of an element, so `ignore_errors` does not hide it.
struct UnsteadyResults : ValueError {
  using ValueError::ValueError;
};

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

enum class Verdict : uint8_t { Keep, Drop, Stop };

/// Gives the elements that `visit`, which may change them, keeps.
class Visited final : public Cursor {
 public:
  using Visit = std::function<Verdict(Element& element, uint64_t round, int64_t index)>;

  Visited(CursorPtr input, Visit visit, bool keeps_all = false)
      : input_(std::move(input)), visit_(std::move(visit)), keeps_all_(keeps_all) {}

  void start(uint64_t round) override {
    input_->start(round);
    round_ = round;
    index_ = 0;
  }

  bool next(Element& element) override {
    while (input_->next(element)) {
      const Verdict verdict = visit_(element, round_, index_++);
      if (verdict != Verdict::Drop) return verdict == Verdict::Keep;
    }
    return false;
  }

  bool skip() override {
    if (!keeps_all_) return Cursor::skip();
    ++index_;
    return input_->skip();
  }

 private:
  CursorPtr input_;
  Visit visit_;
  bool keeps_all_;
  uint64_t round_ = 0;
  int64_t index_ = 0;
};

class Scanned final : public Cursor {
 public:
  Scanned(CursorPtr input, ElementFunction step, Arrays initial, bool reduces)
      : input_(std::move(input)),
        step_(std::move(step)),
        initial_(std::move(initial)),
        reduces_(reduces) {}

  void start(uint64_t round) override {
    input_->start(round);
    state_ = initial_;
    round_ = round;
    index_ = 0;
  }

  bool next(Element& element) override {
    if (state_.empty()) return false;
    while (input_->next(element)) {
      for (size_t i = 0; i < element.size(); ++i) state_.push_back(element[i]);
      state_ = step_(Element::of(std::move(state_)), round_, index_++);
      if (reduces_) continue;
      element = Element::of({state_.begin() + std::ssize(initial_), state_.end()});
      state_.resize(initial_.size());
      return true;
    }
    element = Element::of(std::exchange(state_, {}));
    return reduces_;
  }

 private:
  CursorPtr input_;
  ElementFunction step_;
  Arrays initial_, state_;
  bool reduces_;
  uint64_t round_ = 0;
  int64_t index_ = 0;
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

/// The elements that `function` cannot read are left without arrays.
Transform tolerant(ElementFunction function) {
  return [function = std::move(function)](Element& element, uint64_t round, int64_t index) {
    try {
      element = derived(element, function(element, round, index));
    } catch (const UnsteadyResults&) {
      throw;
    } catch (const ValueError&) {
      element = {};
    } catch (const FloatingPointError&) {
      element = {};
    } catch (const IndexError&) {
      element = {};
    } catch (const std::filesystem::filesystem_error&) {
      element = {};
    } catch (const std::exception& error) {
      if (is_fault_of_data == nullptr || !is_fault_of_data(error)) throw;
      element = {};
    }
  };
}

CursorPtr transformed(CursorPtr input, const Transform& transform, int calls) {
  if (calls > 1) return in_parallel(std::move(input), transform, calls);
  const auto visit = [transform](Element& element, uint64_t round, int64_t index) {
    transform(element, round, index);
    return Verdict::Keep;
  };
  return std::make_unique<Visited>(std::move(input), visit, true);
}

std::shared_ptr<Mapper> add_mapper(std::string_view op, Stage& stage, MapSource source) {
  const bool is_seeded = source.is_seeded;
  auto mapper = std::make_shared<Mapper>(op, stage.fields, std::move(source));
  if (is_seeded) on_each_call([mapper] { mapper->forget_passes(); });
  stage.has_random_map |= mapper->draws();
  return mapper;
}

MapSource source_of(std::vector<TensorSpec> specs, std::string name, Dataset::RandomBody body,
                    bool draws) {
  specs.insert(specs.begin(), {{}, DType::UInt64});
  const auto cache = std::make_shared<TraceCache>(FunctionOptions{
      .name = std::move(name), .input_signature = specs, .share_leading_axis = true});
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

bool (*is_fault_of_data)(const std::exception&) = nullptr;

OpenFunction compiled(std::string_view op, Stage& stage, MapSource source) {
  // Its results are the tensors of a dataset that only a trace makes.
  source.run_eagerly = nullptr;
  return [mapper = add_mapper(op, stage, std::move(source))](const Values& values) {
    return opened(mapper, values);
  };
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
  stage.open = [=](const Values& values) {
    const auto apply = [function = opened(mapper, values)](Element& element, uint64_t round,
                                                           int64_t index) {
      element = derived(element, function(element, round, index));
    };
    return transformed(input.stage()->open(values), apply, calls);
  };
  stage.open_skipping_errors = [=](const Values& values) {
    const Transform apply = tolerant(opened(mapper, values));
    return std::make_unique<Visited>(
        transformed(most_tolerant(*input.stage())(values), apply, calls),
        [](const Element& element, uint64_t, int64_t) {
          return element.arrays ? Verdict::Keep : Verdict::Drop;
        });
  };
  return finished(std::move(stage));
}

Dataset filtered(const Dataset& input, MapSource source, bool stops) {
  const std::string_view op = stops ? "take_while" : "filter";
  Stage stage = stage_after(input);
  const auto mapper = add_mapper(op, stage, std::move(source));
  const Fields& results = mapper->results();
  if (results.size() != 1 || results[0].dtype != DType::Bool || !results[0].shape.empty()) {
    fail<TypeError>("{}: the predicate must give one bool scalar, not {}.", op,
                    results.size() == 1 ? to_string(results[0]) : "several tensors");
  }
  if (stage.length != 0) stage.length = kUnknown;
  open_after(stage, *input.stage(), [=](const Open& open, const Values& values) {
    const auto keep = [stops, test = opened(mapper, values)](Element& element, uint64_t round,
                                                             int64_t index) {
      if (!*test(element, round, index)[0].data_as<bool>()) {
        return stops ? Verdict::Stop : Verdict::Drop;
      }
      if (stops || element.row == Element::kWhole) return Verdict::Keep;
      // A rare row in a shuffle or a cache must not keep all of its block in memory.
      Arrays copies(element.size());
      for (size_t i = 0; i < copies.size(); ++i) copies[i] = own_copy(element[i]);
      element = derived(element, std::move(copies));
      return Verdict::Keep;
    };
    return std::make_unique<Visited>(open(values), keep);
  });
  return finished(std::move(stage));
}

Dataset scanned(const Dataset& input, const Tensors& state, const std::vector<TensorSpec>& specs,
                MapSource source, bool reduces) {
  const std::string_view op = reduces ? "reduce" : "scan";
  if (state.empty()) fail("{}: the state needs at least one tensor.", op);
  Stage stage = stage_after(input);
  const Fields carried = fields_of(specs);
  stage.fields.insert(stage.fields.begin(), carried.begin(), carried.end());
  const auto mapper = add_mapper(op, stage, std::move(source));
  const Fields& results = mapper->results();
  if (results.size() < state.size() + (reduces ? 0 : 1)) {
    fail<TypeError>("{}: the function must give the state{}.", op,
                    reduces ? "" : " and an element");
  }
  for (size_t i = 0; i < carried.size(); ++i) {
    const auto fits = [](const Extent& given, const Extent& wanted) {
      return wanted.varies() || (!given.varies() && given.usual == wanted.usual);
    };
    if (results[i].dtype != carried[i].dtype ||
        !std::ranges::equal(results[i].shape, carried[i].shape, fits)) {
      fail<TypeError>("{}: tensor {} of the state is {}, but the function gives {} for it.", op, i,
                      to_string(carried[i]), to_string(results[i]));
    }
  }
  stage.fields = reduces ? carried : Fields(results.begin() + std::ssize(state), results.end());
  if (reduces) stage.length = 1;
  for (const Tensor& x : state) stage.depend_on(x);
  stage.open = [=](const Values& values) {
    Arrays initial;
    for (const Tensor& x : state) initial.push_back(owned(values(x)));
    const ElementFunction step = opened(mapper, values);
    return std::make_unique<Scanned>(input.stage()->open(values), step, initial, reduces);
  };
  return finished(std::move(stage));
}

Dataset Dataset::map(Function::Body body, int64_t parallel_calls) const {
  const auto plain = [body = std::move(body)](const Tensor&, const Tensors& element) {
    return body(element);
  };
  return mapped(*this, source_of(element_spec(), "map", plain, false), parallel_calls);
}

Dataset Dataset::map(uint64_t seed, RandomBody body, int64_t parallel_calls) const {
  const auto keyed = [body = std::move(body), seed](const Tensor& counter, const Tensors& element) {
    return body(counter + Tensor(scalar(mix(seed, 0))), element);
  };
  return mapped(*this, source_of(element_spec(), "map", keyed, true), parallel_calls);
}

Dataset Dataset::filter(std::function<Tensor(const Tensors&)> predicate) const {
  const auto plain = [predicate = std::move(predicate)](const Tensor&, const Tensors& element) {
    return Tensors{predicate(element)};
  };
  return filtered(*this, source_of(element_spec(), "filter", plain, false));
}

Dataset Dataset::take_while(std::function<Tensor(const Tensors&)> predicate) const {
  const auto plain = [predicate = std::move(predicate)](const Tensor&, const Tensors& element) {
    return Tensors{predicate(element)};
  };
  return filtered(*this, source_of(element_spec(), "take_while", plain, false), true);
}

Dataset Dataset::scan(const Tensors& state, Reducer body) const {
  std::vector<TensorSpec> specs, all = element_spec();
  for (const Field& field : fields_of(state)) specs.push_back(field.spec());
  all.insert(all.begin(), specs.begin(), specs.end());
  const auto plain = [body = std::move(body), count = std::ssize(state)](const Tensor&,
                                                                         const Tensors& given) {
    return body({given.begin(), given.begin() + count}, {given.begin() + count, given.end()});
  };
  return scanned(*this, state, specs, source_of(all, "scan", plain, false), false);
}

Dataset Dataset::interleave(std::function<Dataset(const Tensors&)> body, Cycle cycle) const {
  struct Made {
    std::mutex mutex;
    std::vector<Dataset> datasets;
  };
  const auto made = std::make_shared<Made>();
  const auto plain = [made, body = std::move(body)](const Tensor&, const Tensors& element) {
    const Dataset dataset = body(element);
    const std::lock_guard lock(made->mutex);
    Tensors results = dataset.stage()->traced;
    results.insert(results.begin(),
                   Tensor::from(std::vector<int64_t>{std::ssize(made->datasets)}, {}));
    made->datasets.push_back(dataset);
    return results;
  };
  const auto find = [made](std::optional<int64_t> number) {
    const std::lock_guard lock(made->mutex);
    return std::pair(number.value_or(0), made->datasets.at(number.value_or(0)));
  };
  return interleaved("interleave", *this, source_of(element_spec(), "interleave", plain, false),
                     find, cycle);
}

}  // namespace plait::data
