// The datasets that start a pipeline.
#include <algorithm>

#include "core/sizes/size_scope.h"
#include "data/pipeline/ahead.h"
#include "runtime/evaluate.h"
#include "trace/conversion.h"
#include "trace/tensor_data.h"

namespace plait::data {
namespace {

class Once final : public Cursor {
 public:
  explicit Once(Element element) : element_(std::move(element)) {}
  void start(uint64_t /*round*/) override { is_left_ = true; }
  bool next(Element& element) override {
    if (is_left_) element = element_;
    return std::exchange(is_left_, false);
  }

 private:
  Element element_;
  bool is_left_ = false;
};

int64_t range_length(int64_t start, int64_t stop, int64_t step) {
  if (step == 0) fail("range: step must not be 0.");
  if (step > 0 ? start >= stop : start <= stop) return 0;
  // The span may need all 64 bits.
  const auto distance = [](int64_t a, int64_t b) {
    return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
  };
  const uint64_t length = (distance(start, stop) - 1) / distance(step, 0) + 1;
  return static_cast<int64_t>(std::min<uint64_t>(length, INT64_MAX));
}

class Range final : public Cursor {
 public:
  Range(int64_t first, int64_t stop, int64_t step)
      : first_(first), step_(step), length_(range_length(first, stop, step)) {}

  void start(uint64_t /*round*/) override { index_ = 0; }

  bool next(Element& element) override {
    if (index_ == length_) return false;
    if (index_ % kBlock == 0) fill();
    element = {block_, index_++ % kBlock};
    return true;
  }

 private:
  static constexpr int64_t kBlock = 1024;

  void fill() {
    checkpoint();
    const int64_t count = std::min(kBlock, length_ - index_);
    const Array numbers = Array::empty(DType::Int64, {count});
    for (int64_t i = 0; i < count; ++i) {
      numbers.data_as<uint64_t>()[i] = first_ + static_cast<uint64_t>(index_ + i) * step_;
    }
    block_ = Element::of({numbers}).arrays;
  }

  int64_t first_, step_, length_;
  int64_t index_ = 0;
  std::shared_ptr<const Arrays> block_;
};

class Generated final : public Cursor {
 public:
  Generated(std::function<Dataset::Generator()> make, Fields fields, int64_t length)
      : make_(std::move(make)), fields_(std::move(fields)), length_(length) {}

  void start(uint64_t /*round*/) override {
    generator_ = nullptr;
    index_ = 0;
  }

  bool next(Element& element) override {
    checkpoint();
    if (!generator_) generator_ = make_();
    const std::optional<Tensors> given = generator_();
    if (length_ >= 0 && given.has_value() == (index_ == length_)) {
      fail("from_generator: it gave {} than the {} elements that were declared.",
           given ? "more" : "fewer", length_);
    }
    if (!given) {
      generator_ = nullptr;
      return false;
    }
    element = Element::of(conformed(*given));
    ++index_;
    return true;
  }

 private:
  Arrays conformed(const Tensors& given) const {
    if (given.size() != fields_.size()) {
      fail("from_generator: element {} has {} tensors, but its signature has {}.", index_,
           given.size(), fields_.size());
    }
    Arrays arrays;
    arrays.reserve(given.size());
    for (const Field& field : fields_) {
      const Tensor& x = given[arrays.size()];
      const bool converts = converts_implicitly(x.dtype(), field.dtype);
      if (!converts || !field.accepts(x.array().sizes())) {
        const std::string message =
            fmt::format("from_generator: tensor {} of element {} is {}, but its signature says {}.",
                        arrays.size(), index_, to_string(type_of(x)), to_string(field));
        if (converts) throw ValueError(message);
        throw TypeError(message);
      }
      arrays.push_back(owned(convert_exactly("from_generator", x, field.dtype).array()));
    }
    return arrays;
  }

  std::function<Dataset::Generator()> make_;
  Fields fields_;
  int64_t length_;
  Dataset::Generator generator_;
  int64_t index_ = 0;
};

void check_not_empty(std::string_view op, size_t tensors) {
  if (tensors == 0) fail("{}: an element needs at least one tensor.", op);
}

}  // namespace

Fields fields_of(const Tensors& tensors) {
  Fields fields;
  std::vector<std::pair<Dim, Extent>> symbols;
  const auto extent_of = [&](const Dim& size) {
    if (size.is_constant()) return Extent{*size.constant()};
    for (const auto& [other, extent] : symbols) {
      if (identical(size, other)) return extent;
    }
    return symbols.emplace_back(size, Extent::free(SizeScope::current()->seen()(size))).second;
  };
  for (const Tensor& x : tensors) {
    fields.push_back({x.dtype()});
    for (const Dim& size : x.shape()) fields.back().shape.push_back(extent_of(resolve(size)));
  }
  return fields;
}

Fields fields_of(const std::vector<TensorSpec>& specs) {
  Fields fields;
  for (const TensorSpec& spec : specs) {
    fields.push_back({spec.dtype});
    for (const auto& size : spec.shape) {
      fields.back().shape.push_back(size ? Extent{*size} : Extent::free());
    }
  }
  return fields;
}

Dataset Dataset::from_tensors(const Tensors& element) {
  check_not_empty("from_tensors", element.size());
  Stage stage{fields_of(element), 1};
  Tensors held;
  for (const Tensor& x : element) {
    stage.depend_on(held.emplace_back(x.is_concrete() ? Tensor(owned(x.array())) : x));
  }
  stage.open = [held](const Values& values) {
    Arrays arrays;
    for (const Tensor& x : held) arrays.push_back(values(x));
    return std::make_unique<Once>(Element::of(std::move(arrays)));
  };
  return finished(std::move(stage));
}

Dataset Dataset::from_tensor_slices(const Tensors& tensors) {
  check_not_empty("from_tensor_slices", tensors.size());
  for (const Tensor& x : tensors) {
    if (x.rank() == 0) fail("from_tensor_slices: a scalar has no rows. Use from_tensors.");
    if (!decide(x.shape()[0] == tensors[0].shape()[0])) {
      fail("from_tensor_slices: the shapes {} and {} differ in their number of rows.",
           tensors[0].shape(), x.shape());
    }
  }
  return from_tensors(tensors).unbatch();
}

Dataset Dataset::from_generator(std::function<Generator()> start,
                                const std::vector<TensorSpec>& specs, int64_t length) {
  return from_generator([start = std::move(start)](const Tensors&) { return start(); }, {}, specs,
                        length);
}

Dataset Dataset::from_generator(std::function<Generator(const Tensors&)> start,
                                const Tensors& arguments, const std::vector<TensorSpec>& specs,
                                int64_t length) {
  check_not_empty("from_generator", specs.size());
  Stage stage{fields_of(specs), length};
  for (const Tensor& x : arguments) stage.depend_on(x);
  stage.open = [=, start = std::move(start), fields = stage.fields](const Values& values) {
    Tensors given;
    for (const Tensor& x : arguments) given.emplace_back(values(x));
    return std::make_unique<Generated>([=] { return start(given); }, fields, length);
  };
  return finished(std::move(stage));
}

Dataset Dataset::range(const Tensor& start, const Tensor& stop, const Tensor& step) {
  const Count from("range: start", start), to("range: stop", stop), by("range: step", step);
  Stage stage{{{DType::Int64}}};
  for (const Count& bound : {from, to, by}) stage.depend_on(bound.tensor());
  if (stage.traced.empty()) stage.length = range_length(from.in({}), to.in({}), by.in({}));
  stage.open = [=](const Values& values) {
    return std::make_unique<Range>(from.in(values), to.in(values), by.in(values));
  };
  return finished(std::move(stage));
}

}  // namespace plait::data
