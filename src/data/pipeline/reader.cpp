#include "data/pipeline/reader.h"

#include <algorithm>
#include <cstring>

#include "ops/call.h"
#include "plait/control_flow.h"
#include "plait/debug.h"
#include "runtime/record/recorder.h"
#include "trace/conversion.h"
#include "trace/effect.h"
#include "trace/tensor_data.h"
#include "trace/trace.h"

namespace plait::data {
namespace {

struct Registry {
  std::mutex mutex;
  std::unordered_map<int64_t, std::weak_ptr<Reader>> readers;
  int64_t made = 0;
};

/// Never destroyed, since a reader may outlive main.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

/// Writes a node's outputs, which have these layouts.
using Read = std::function<void(Reader&, std::span<const Layout>, Operands outputs)>;

Tensors bind_read(std::string name, const Reader& reader, std::vector<ir::Type> types, Read read) {
  const auto kernel = [read = std::move(read)](std::span<const Layout>,
                                               std::span<const Layout> outputs, Operands from,
                                               Operands to) {
    read(*Reader::find(ops::element<int64_t>(from[0])), outputs, to);
  };
  return bind_ordered(ordered_callee(std::move(name), std::move(types), kernel), {reader.id()});
}

Element take_one(Reader& reader) {
  std::optional<Element> element = reader.take();
  if (!element) throw EndOfData();
  return *std::move(element);
}

bool is_tracing() { return context().trace != nullptr; }

}  // namespace

std::shared_ptr<Reader> Reader::make(Fields fields) {
  const ContextScope eager(nullptr);
  const std::lock_guard lock(registry().mutex);
  const int64_t id = ++registry().made;
  auto reader = std::make_shared<Reader>(std::move(fields), convert(id, DType::Int64));
  reader->registered_ = id;
  registry().readers[id] = reader;
  return reader;
}

std::shared_ptr<Reader> Reader::standing_for(Fields fields, const Tensor& id) {
  return std::make_shared<Reader>(std::move(fields), convert(id, DType::Int64));
}

std::shared_ptr<Reader> Reader::find(int64_t id) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().readers.find(id);
  auto reader = found == registry().readers.end() ? nullptr : found->second.lock();
  if (!reader) fail("next: the iterator that the function was traced with no longer exists.");
  return reader;
}

Reader::~Reader() {
  const std::lock_guard lock(registry().mutex);
  registry().readers.erase(registered_);
}

std::vector<int64_t> Reader::varying_in(const Element& element) const {
  const std::vector<Extent> distinct = varying();
  std::vector<int64_t> sizes(distinct.size());
  for (size_t i = 0; i < fields_.size(); ++i) {
    for (size_t axis = 0; axis < fields_[i].shape.size(); ++axis) {
      const Extent& extent = fields_[i].shape[axis];
      if (extent.varies()) sizes[index_of(distinct, extent)] = element.sizes(i)[axis];
    }
  }
  return sizes;
}

void Reader::open(std::shared_ptr<const Stage> stage, const Values& values) {
  CursorPtr cursor = stage->open(values);
  cursor->start(0);
  const std::lock_guard lock(mutex_);
  stage_ = std::move(stage);
  state_ = {0, values.keys()};
  begin(std::move(cursor));
}

Iterator::State Reader::state() {
  const std::lock_guard lock(mutex_);
  return state_;
}

void Reader::restore(const Iterator::State& state) {
  if (is_tracing() || !stage_) fail<TypeError>("a traced function cannot restore an iterator.");
  const std::lock_guard lock(mutex_);
  if (state.keys.size() != state_.keys.size() || state.position < 0) {
    fail("the saved iterator is of another pipeline: the two differ in their random steps.");
  }
  const ContextScope eager(nullptr);
  CursorPtr cursor = stage_->open(Values({}, {}, state.keys));
  cursor->start(0);
  for (int64_t i = 0; i < state.position; ++i) {
    if (cursor->skip()) continue;
    fail("the saved iterator had given {} elements, but this dataset has {}.", state.position, i);
  }
  state_ = state;
  begin(std::move(cursor));
}

void Reader::begin(CursorPtr cursor) {
  cursor_ = std::move(cursor);
  peeked_.clear();
  error_ = nullptr;
  has_failed_ = false;
}

void Reader::fill(size_t count) {
  // The pipeline's ops are none of the caller's trace's or tape's business.
  const ContextScope eager(nullptr);
  const runtime::DefaultPhase phase(runtime::Phase::Input);
  try {
    for (Element element; cursor_ && peeked_.size() < count;) {
      if (cursor_->next(element)) {
        peeked_.push_back(std::move(element));
      } else {
        cursor_ = nullptr;
      }
    }
  } catch (const std::exception&) {
    error_ = std::current_exception();
    has_failed_ = true;
    cursor_ = nullptr;
  }
}

std::optional<Element> Reader::take() {
  if (registered_ == 0) fail_on_escaped(id_);
  const std::lock_guard lock(mutex_);
  fill(1);
  if (peeked_.empty()) {
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    // To end here would pass off some of the data as all of it.
    if (has_failed_) fail("next: this iterator has raised an error already. Make a new one.");
    return std::nullopt;
  }
  Element element = std::move(peeked_.front());
  peeked_.pop_front();
  ++state_.position;
  return element;
}

std::optional<Element> Reader::peek(size_t skipped) {
  const std::lock_guard lock(mutex_);
  fill(skipped + 1);
  if (skipped < peeked_.size()) return peeked_[skipped];
  return has_failed_ ? std::optional(Element()) : std::nullopt;
}

Tensors bind_next(const Reader& reader, const Shape& sizes) {
  const std::vector<Extent> varying = reader.varying();
  std::vector<ir::Type> types;
  for (const Field& field : reader.fields()) {
    types.push_back({field.dtype});
    for (const Extent& extent : field.shape) {
      types.back().shape.push_back(extent.varies() ? sizes.at(index_of(varying, extent))
                                                   : Dim(extent.usual));
    }
  }
  // The program gets only pointers to strings, so the node keeps them until it runs again.
  const auto held = std::make_shared<Element>();
  const auto read = [held](Reader& from, std::span<const Layout> layouts, Operands outputs) {
    const Element element = take_one(from);
    for (size_t i = 0; i < layouts.size(); ++i) {
      const Array array = element[i];
      if (array.sizes() != layouts[i].sizes) {
        fail("next: tensor {} of this element has the shape {}, but the function needs {}.", i,
             array.sizes(), layouts[i].sizes);
      }
      std::memcpy(outputs[i], array.data(), array.layout().bytes());
      if (array.dtype() == DType::String) *held = element;
    }
  };
  return bind_read("next", reader, std::move(types), read);
}

Shape bind_next_sizes(const Reader& reader) {
  const std::vector<Extent> varying = reader.varying();
  if (varying.empty()) return {};
  const auto read = [](Reader& from, std::span<const Layout>, Operands outputs) {
    const std::optional<Element> element = from.peek(0);
    // `take` has the error to raise.
    const std::vector<int64_t> sizes =
        from.varying_in(element && element->arrays ? *element : take_one(from));
    for (size_t i = 0; i < sizes.size(); ++i) ops::element<int64_t>(outputs[i]) = sizes[i];
  };
  const Tensors values = bind_read("next_sizes", reader, {varying.size(), {DType::Int64}}, read);
  Shape sizes;
  for (size_t i = 0; i < values.size(); ++i) {
    sizes.push_back(run_time_size(
        values[i], {"next", varying[i].least, varying[i].usual,
                    "If the last batch is the cause, pass drop_remainder=True to batch."}));
  }
  return sizes;
}

Tensor Iterator::has_next() const {
  if (!is_tracing()) return reader_->peek(0).has_value();
  const auto read = [](Reader& from, std::span<const Layout>, Operands outputs) {
    ops::element<bool>(outputs[0]) = from.peek(0).has_value();
  };
  return bind_read("has_next", *reader_, {{DType::Bool}}, read)[0];
}

Tensors Iterator::next() const {
  if (is_tracing()) return bind_next(*reader_, bind_next_sizes(*reader_));
  const Element element = take_one(*reader_);
  Tensors tensors;
  tensors.reserve(element.size());
  for (size_t i = 0; i < element.size(); ++i) tensors.emplace_back(element[i]);
  return tensors;
}

Iterator::State Iterator::state() const { return reader_->state(); }
void Iterator::restore(const State& state) const { reader_->restore(state); }

Iterator Dataset::iterate() const {
  if (!is_tracing() && !stage_->traced.empty()) {
    fail<TypeError>(
        "this dataset was made from a traced function's values, and cannot be used outside it. "
        "Return the tensors, and make the dataset from those.");
  }
  const std::shared_ptr<Reader> reader = Reader::make(stage_->fields);
  run_effect(
      [reader, stage = stage_](std::span<const Array> arrays) {
        reader->open(stage, Values(stage->traced, arrays));
      },
      stage_->traced);
  return Iterator(reader);
}

Tensors Dataset::reduce(Tensors state, const Reducer& body) const {
  const Iterator iterator = iterate();
  const auto step = [&](const Tensors& now) { return body(now, iterator.next()); };
  return while_loop([&](const Tensors&) { return iterator.has_next(); }, step, std::move(state));
}

}  // namespace plait::data
