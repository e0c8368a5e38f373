#include "tracing/plain_arguments.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include "convert/numpy.h"
#include "cpython.h"

namespace plait::python {
namespace {

bool is_bare_tensor(nb::handle value) {
  static const nb::handle type = nb::type<Tensor>();
  // Attributes, such as a Keras mask, are arguments too.
  return value.type().is(type) &&
         nb::steal<nb::dict>(PyObject_GenericGetDict(value.ptr(), nullptr)).empty();
}

class Sorter {
 public:
  /// False if `value` holds anything else. Subclasses count as that, as they may act otherwise.
  bool add(nb::handle value, int depth = 0) {
    // A list may hold itself.
    constexpr int kDeepest = 16;
    PyObject* const object = value.ptr();
    if (is_bare_tensor(value) || value.type().is(numpy().ndarray)) {
      key += 'x';
      tensors.append(value);
    } else if (PyFloat_CheckExact(object) || is_int64(object)) {
      key += PyFloat_CheckExact(object) ? 'f' : 'i';
      numbers.append(value);
    } else if (value.is_none() || PyBool_Check(object)) {
      key += value.is_none() ? 'N' : object == Py_True ? 'T' : 'F';
    } else if (depth < kDeepest && PyTuple_CheckExact(object)) {
      return add_items('(', nb::borrow<nb::tuple>(value), depth + 1);
    } else if (depth < kDeepest && PyList_CheckExact(object)) {
      return add_items('[', nb::borrow<nb::list>(value), depth + 1);
    } else if (depth < kDeepest && PyDict_CheckExact(object)) {
      return add_entries(nb::borrow<nb::dict>(value), depth + 1);
    } else {
      return add_text(object);
    }
    return true;
  }

  std::string key;
  nb::list tensors;
  nb::list numbers;

 private:
  static bool is_int64(PyObject* object) {
    if (!PyLong_CheckExact(object)) return false;
    int overflow = 0;
    PyLong_AsLongLongAndOverflow(object, &overflow);
    return overflow == 0;
  }

  template <class Items>
  bool add_items(char opening, const Items& items, int depth) {
    key += opening;
    for (const nb::handle item : items) {
      if (!add(item, depth)) return false;
    }
    key += ')';
    return true;
  }

  bool add_entries(const nb::dict& entries, int depth) {
    key += '{';
    if (!entries.empty()) {
      for (const auto [name, item] : entries) {
        if (!add_text(name.ptr()) || !add(item, depth)) return false;
      }
    }
    key += ')';
    return true;
  }

  bool add_text(PyObject* object) {
    const auto text = PyUnicode_CheckExact(object) ? cpython::text(object) : std::nullopt;
    if (!text) return false;
    // The length comes first, so that no text can pass for the marks that follow it.
    key.append(std::to_string(text->size())).append(":").append(*text);
    return true;
  }
};

std::optional<std::tuple<nb::bytes, nb::list, nb::list>> sorted_as_tuple(const nb::tuple& args,
                                                                         const nb::dict& kwargs) {
  const auto plain = sort_plain(args, kwargs);
  if (!plain) return std::nullopt;
  return std::tuple(plain->key, plain->tensors, plain->numbers);
}

}  // namespace

std::optional<PlainArguments> sort_plain(const nb::tuple& args, const nb::dict& kwargs) {
  Sorter sorter;
  if (!sorter.add(args) || !sorter.add(kwargs)) return std::nullopt;
  return PlainArguments{nb::bytes(sorter.key.data(), sorter.key.size()), std::move(sorter.tensors),
                        std::move(sorter.numbers)};
}

void bind_plain_arguments(nb::module_& module) {
  module.def("sort_plain", sorted_as_tuple,
             nb::sig("def sort_plain(args: tuple[typing.Any, ...], kwargs: dict[str, typing.Any], "
                     "/) -> tuple[bytes, list[typing.Any], list[typing.Any]] | None"),
             "A key that tells all but the tensors' and numbers' values, then those two lists.");
}

}  // namespace plait::python
