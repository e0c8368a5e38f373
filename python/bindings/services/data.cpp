// Binds datasets on flat lists of tensors. `plait/data` adds the nests.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "convert/numpy.h"
#include "data/pipeline/ahead.h"
#include "data/pipeline/errors.h"
#include "data/pipeline/mapper.h"
#include "data/pipeline/reader.h"
#include "freed_with_gil.h"
#include "gil.h"
#include "ops/io.h"

namespace plait::python {
namespace {

using data::Dataset;
using data::Iterator;

TensorSpec to_spec(nb::handle shape, DType dtype) {
  TensorSpec spec{{}, dtype};
  for (const nb::handle size : shape) {
    spec.shape.push_back(Parameter<std::optional<int64_t>>::convert("Dataset", size));
  }
  return spec;
}

/// `start(*arguments)` gives an iterator over lists of tensors.
Dataset from_generator(nb::handle start, const Tensors& arguments, nb::handle specs,
                       int64_t length) {
  const auto open =
      [start = freed_with_gil(nb::borrow(start))](const Tensors& given) -> Dataset::Generator {
    const WithGil gil;
    return [items = freed_with_gil(
                nb::object(nb::iter((*start)(*nb::cast(given)))))]() -> std::optional<Tensors> {
      const WithGil again;
      const nb::object item = nb::steal(PyIter_Next(items->ptr()));
      if (item.is_valid()) return to_tensors("from_generator", item);
      if (PyErr_Occurred() != nullptr) throw nb::python_error();
      return std::nullopt;
    };
  };
  return Dataset::from_generator(open, arguments, to_specs("Dataset", specs), length);
}

/// `prepare(tensors)` gives a Call, whether it stands alone, and whether it draws. It also has
/// the method `run_eagerly`.
data::MapSource to_source(nb::handle prepare, bool is_seeded) {
  const auto ask = [prepare = freed_with_gil(nb::borrow(prepare))](const Tensors& arguments) {
    const WithGil gil;
    const nb::object given = (*prepare)(arguments);
    TraceCache::Call call = std::move(nb::cast<TraceCache::Call&>(given[0]));
    // A trace holds its note.
    call.function = {freed_with_gil(call.function), call.function.get()};
    return data::MapSource::Prepared{std::move(call), nb::cast<bool>(given[1]),
                                     nb::cast<bool>(given[2])};
  };
  const auto run = [own = freed_with_gil(nb::borrow(prepare))](const Tensors& arguments,
                                                               const std::string& cause) {
    const WithGil gil;
    return to_tensors("map", own->attr("run_eagerly")(arguments, cause));
  };
  return {ask, is_seeded, run};
}

/// `function.find(number)` gives a number and a dataset.
Dataset interleave(const Dataset& input, bool is_flat_map, nb::handle function,
                   int64_t cycle_length, int64_t block_length, int64_t calls) {
  const auto made = [own = freed_with_gil(nb::borrow(function))](std::optional<int64_t> number) {
    const WithGil gil;
    const nb::object found = own->attr("find")(number);
    return std::pair(nb::cast<int64_t>(found[0]), nb::cast<Dataset>(found[1]));
  };
  return data::interleaved(is_flat_map ? "flat_map" : "interleave", input,
                           to_source(function, false), made, {cycle_length, block_length, calls});
}

std::vector<Dataset::Padding> to_padding(nb::handle shapes, nb::handle values) {
  std::vector<Dataset::Padding> padding(nb::len(shapes));
  for (size_t i = 0; i < padding.size(); ++i) {
    if (!shapes[i].is_none()) padding[i].shape = to_spec(shapes[i], {}).shape;
    if (!values[i].is_none()) padding[i].value = to_tensor("padded_batch", values[i]);
  }
  return padding;
}

Dataset padded_batch(const Dataset& input, const Tensor& size, nb::handle shapes, nb::handle values,
                     bool drop_remainder) {
  return input.padded_batch(size, to_padding(shapes, values), drop_remainder);
}

/// Without `shapes` nothing is padded.
Dataset bucket_by_length(const Dataset& input, nb::handle boundaries, nb::handle sizes,
                         nb::handle shapes, nb::handle values, bool pads_to_boundary, bool drops) {
  using Integers = std::vector<int64_t>;
  return input.bucket_by_length(
      {nb::cast<Integers>(boundaries), nb::cast<Integers>(sizes),
       shapes.is_none() ? std::nullopt : std::optional(to_padding(shapes, values)),
       pads_to_boundary, drops});
}

void bind_sources(nb::module_& module) {
  const auto compression = "compression"_a = nb::none();
  def(module, "read_records", Dataset::read_records, "paths"_a, compression);
  def(module, "read_lines", Dataset::read_lines, "paths"_a, compression);
  def(module, "read_delimited", Dataset::read_delimited, "paths"_a, "format"_a, "has_header"_a,
      compression);
  module.def("sample_from", Dataset::sample_from, "datasets"_a, "weights"_a, "seed"_a.none(),
             "stop_on_empty"_a, "redraws"_a);
  module.def("choose_from", Dataset::choose_from);
}

/// From the two buffers of an Arrow array of large strings.
Tensor strings_between(nb::handle offsets, nb::handle bytes) {
  const Array ends = view_numpy("strings_between", offsets);
  const Array text = view_numpy("strings_between", bytes);
  const int64_t count = ends.layout().count() - 1;
  if (ends.dtype() != DType::Int64 || count < 0 || !ends.layout().is_contiguous() ||
      !text.layout().is_contiguous()) {
    fail<TypeError>("strings_between: needs contiguous int64 offsets and bytes.");
  }
  const WithoutGil release;
  std::vector<std::string> strings(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t from = ends.data_as<int64_t>()[i], to = ends.data_as<int64_t>()[i + 1];
    if (from < 0 || to < from || to > text.layout().bytes()) {
      fail("a column of strings is corrupt at row {}.", i);
    }
    if (to > from) strings[i].assign(text.data_as<char>() + from, to - from);
  }
  return Tensor(Array::from_strings({count}, std::move(strings)));
}

template <class Body>
auto without_gil(const Body& body) {
  const WithoutGil release;
  return body();
}

/// Binds a method whose other parameters convert as an op's do.
template <class... Ts, class Method>
void def_step(nb::class_<Dataset>& dataset, const char* name, Method method) {
  dataset.def(name, [name, method](const Dataset& self, Raw<Ts>... arguments) {
    return std::invoke(method, self, Parameter<Ts>::convert(name, arguments.value)...);
  });
}

void bind_dataset(nb::module_& module) {
  nb::class_<Dataset> dataset(module, "Dataset");
  def_step<Tensor>(dataset, "repeat", &Dataset::repeat);
  def_step<Tensor>(dataset, "take", &Dataset::take);
  def_step<Tensor>(dataset, "skip", &Dataset::skip);
  def_step<Tensor>(dataset, "enumerate", &Dataset::enumerate);
  def_step<Tensor, Tensor>(dataset, "shard", &Dataset::shard);
  def_step<Tensor, std::optional<Tensor>, bool>(dataset, "shuffle", &Dataset::shuffle);
  def_step<Tensor, bool>(dataset, "batch", &Dataset::batch);
  def_step<Tensor, nb::handle, nb::handle, bool>(dataset, "padded_batch", padded_batch);
  def_step<int64_t>(dataset, "unbatch", &Dataset::unbatch);
  def_step<int64_t>(dataset, "prefetch", &Dataset::prefetch);
  def_step<nb::handle, bool, int64_t>(
      dataset, "map", [](const Dataset& self, nb::handle prepare, bool is_seeded, int64_t calls) {
        return data::mapped(self, to_source(prepare, is_seeded), calls);
      });
  def_step<nb::handle, bool, bool>(
      dataset, "filter", [](const Dataset& self, nb::handle prepare, bool is_seeded, bool stops) {
        return data::filtered(self, to_source(prepare, is_seeded), stops);
      });
  def_step<Tensors, nb::handle, nb::handle, bool>(
      dataset, "scan",
      [](const Dataset& self, const Tensors& state, nb::handle specs, nb::handle prepare,
         bool reduces) {
        return data::scanned(self, state, to_specs("Dataset", specs), to_source(prepare, false),
                             reduces);
      });
  def_step<bool, nb::handle, int64_t, int64_t, int64_t>(dataset, "interleave", interleave);
  def_step<int64_t, int64_t, int64_t, bool>(dataset, "window", &Dataset::window);
  def_step<nb::handle, nb::handle, nb::handle, nb::handle, bool, bool>(dataset, "bucket_by_length",
                                                                       bucket_by_length);
  def_step<int64_t>(dataset, "with_length", &Dataset::with_length);
  dataset.def("cache", &Dataset::cache)
      .def("concatenate", &Dataset::concatenate)
      .def("ignore_errors", &Dataset::ignore_errors)
      .def("traced", [](const Dataset& self) { return self.stage()->traced; })
      .def("cardinality", &Dataset::cardinality)
      .def("warning", &Dataset::warning)
      .def("iterate", &Dataset::iterate)
      .def("is_batched", [](const Dataset& self) { return self.stage()->is_batched; })
      .def("specs", [](const Dataset& self) {
        nb::list specs;
        for (const TensorSpec& spec : self.element_spec()) {
          specs.append(nb::make_tuple(spec.shape, to_python(spec.dtype)));
        }
        return specs;
      });
  def(module, "from_tensors", Dataset::from_tensors, "tensors"_a);
  def(module, "from_tensor_slices", Dataset::from_tensor_slices, "tensors"_a);
  def(module, "from_generator", from_generator, "start"_a, "arguments"_a, "specs"_a, "length"_a);
  def(module, "range", Dataset::range, "start"_a, "stop"_a, "step"_a);
  module.def("zip", Dataset::zip);
}

void bind_iterator(nb::module_& module) {
  nb::class_<Iterator>(module, "Iterator")
      .def("has_next",
           [](const Iterator& self) { return without_gil([&] { return self.has_next(); }); })
      .def("next", [](const Iterator& self) { return without_gil([&] { return self.next(); }); })
      .def("id", [](const Iterator& self) { return self.reader()->id().item<int64_t>(); })
      .def("state",
           [](const Iterator& self) {
             const Iterator::State state = without_gil([&] { return self.state(); });
             return std::pair(state.position, state.keys);
           })
      .def("restore",
           [](const Iterator& self, int64_t position, const std::vector<uint64_t>& keys) {
             without_gil([&] { self.restore({position, keys}); });
           })
      .def("signature", [](const Iterator& self) { return self.reader()->signature(); })
      .def("standing_for",
           [](const Iterator& self, const Tensor& id) {
             return Iterator(data::Reader::standing_for(self.reader()->fields(), id));
           })
      .def("usual_sizes",
           [](const Iterator& self) {
             std::vector<int64_t> sizes;
             for (const data::Extent& extent : self.reader()->varying()) {
               sizes.push_back(extent.usual);
             }
             return sizes;
           })
      .def("bind_next_sizes",
           [](const Iterator& self) { return data::bind_next_sizes(*self.reader()); })
      .def("bind_next", [](const Iterator& self, Raw<Shape> sizes) {
        return data::bind_next(*self.reader(), to_sizes("next", sizes.value));
      });
  module.def(
      "sizes_ahead",
      [](int64_t id, size_t skipped) -> std::optional<std::vector<int64_t>> {
        const WithoutGil release;
        const auto reader = data::Reader::find(id);
        const auto element = reader->peek(skipped);
        if (!element || !element->arrays) return std::nullopt;
        return reader->varying_in(*element);
      },
      "The varying sizes of an element to come, if there is one.");
}

}  // namespace

void bind_data(nb::module_ module) {
  data::let_host_pause_workers();
  // So `random.seed` and `keras.utils.set_random_seed` govern what has no seed of its own.
  data::fresh_seed = [] {
    const WithGil gil;
    return nb::cast<uint64_t>(nb::module_::import_("random").attr("getrandbits")(64));
  };
  data::is_fault_of_data = [](const std::exception& error) {
    const auto* raised = dynamic_cast<const nb::python_error*>(&error);
    if (raised == nullptr) return false;
    const WithGil gil;
    return !raised->matches(PyExc_NotImplementedError) &&
           (raised->matches(PyExc_ValueError) || raised->matches(PyExc_LookupError) ||
            raised->matches(PyExc_ArithmeticError) || raised->matches(PyExc_OSError) ||
            raised->matches(PyExc_AssertionError));
  };
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const data::EndOfData&) {
      PyErr_SetNone(PyExc_StopIteration);
    }
  });
  bind_iterator(module);
  bind_dataset(module);
  bind_sources(module);
  def(module, "strings_between", strings_between, "offsets"_a, "data"_a);
  module.def("pause_workers", [] { without_gil(data::pause_workers); });
  module.def("resume_workers", data::resume_workers);
}

}  // namespace plait::python
