// The stages that run a compiled function on each element: `map`, `filter` and `scan`.
#include <algorithm>
#include <filesystem>
#include <mutex>

#include "data/pipeline/ahead.h"
#include "data/pipeline/errors.h"
#include "data/pipeline/mapper.h"
#include "plait/ops/elementwise.h"
#include "plait/system.h"
#include "trace/trace.h"

namespace plait::data {
namespace {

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

Dataset mapped(const Dataset& input, MapSource source, int64_t parallel_calls) {
  if (parallel_calls < 1 && parallel_calls != kAutotune) {
    fail("map: num_parallel_calls must be AUTOTUNE, or 1 or more, not {}.", parallel_calls);
  }
  Stage stage = stage_after(input);
  const CompiledMap map = compile_map("map", stage, std::move(source));
  stage.fields = map.results;
  // Prints and assignments happen in the order of the elements.
  const int64_t wanted = parallel_calls == kAutotune ? thread_count() : parallel_calls;
  const int calls = map.has_effects ? 1 : std::min<int64_t>(wanted, thread_count());
  stage.open = [=](const Values& values) {
    const auto apply = [function = map.open(values)](Element& element, uint64_t round,
                                                     int64_t index) {
      element = derived(element, function(element, round, index));
    };
    return transformed(input.stage()->open(values), apply, calls);
  };
  stage.open_skipping_errors = [=](const Values& values) {
    const Transform apply = tolerant(map.open(values));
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
  const CompiledMap map = compile_map(op, stage, std::move(source));
  const Fields& results = map.results;
  if (results.size() != 1 || results[0].dtype != DType::Bool || !results[0].shape.empty()) {
    fail<TypeError>("{}: the predicate must give one bool scalar, not {}.", op,
                    results.size() == 1 ? to_string(results[0]) : "several tensors");
  }
  if (stage.length != 0) stage.length = kUnknown;
  open_after(stage, *input.stage(), [=](const Open& open, const Values& values) {
    const auto keep = [stops, test = map.open(values)](Element& element, uint64_t round,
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
  const CompiledMap map = compile_map(op, stage, std::move(source));
  const Fields& results = map.results;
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
    const ElementFunction step = map.open(values);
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
    return body(counter + Tensor::from(std::vector{mix(seed, 0)}, {}), element);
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
