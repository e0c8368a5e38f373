#include "tracing/watched_places.h"
#include "cpython.h"

#include <algorithm>

namespace plait::python {
namespace watched_places {
namespace {

/// An address, which is only compared, and a container's length.
using Sighting = std::pair<const void*, Py_ssize_t>;

struct Place {
  /// A weak reference.
  nb::object owner;
  /// The attributes, keys and indices that lead from it.
  nb::tuple path;
  Sighting seen;
};

struct Watch {
  std::vector<Place> places;
  nb::object on_change;
};

/// The GIL guards it. It is not freed at exit, when the interpreter has gone.
Watch* watch = nullptr;

/// Runs no code of the user's. The result is invalid if there is nothing.
nb::object step(nb::handle from, nb::handle key) {
  if (PyDict_Check(from.ptr())) return nb::borrow(PyDict_GetItem(from.ptr(), key.ptr()));
  if (PyList_Check(from.ptr()) || PyTuple_Check(from.ptr())) {
    const Py_ssize_t index = PyLong_Check(key.ptr()) ? PyLong_AsSsize_t(key.ptr()) : -1;
    if (index < 0 || index >= cpython::length(from.ptr())) return {};
    return nb::borrow(cpython::item(from.ptr(), index));
  }
  const nb::object attributes = nb::steal(PyObject_GenericGetDict(from.ptr(), nullptr));
  if (attributes.is_valid()) return step(attributes, key);
  PyErr_Clear();
  return {};
}

Sighting look(const nb::object& owner, const nb::tuple& path) {
  nb::object at = owner();
  if (at.is_none()) return {nullptr, -1};
  for (const nb::handle key : path) {
    at = step(at, key);
    if (!at.is_valid()) return {nullptr, 0};
  }
  PyObject* found = at.ptr();
  return {found, PyDict_Check(found)   ? cpython::entry_count(found)
                 : PyList_Check(found) ? cpython::length(found)
                                       : 0};
}

void set_places(const std::vector<std::pair<nb::object, nb::tuple>>& places, nb::object on_change) {
  auto next = std::make_unique<Watch>(Watch{{}, std::move(on_change)});
  for (const auto& [owner, path] : places) next->places.push_back({owner, path, look(owner, path)});
  const std::unique_ptr<Watch> old(std::exchange(watch, places.empty() ? nullptr : next.release()));
}

}  // namespace
}  // namespace watched_places

void check_watched_places() {
  using namespace watched_places;
  const auto is_unchanged = [](const Place& x) { return look(x.owner, x.path) == x.seen; };
  if (watch == nullptr || std::ranges::all_of(watch->places, is_unchanged)) return;
  // The watch ends first, since `on_change` assigns variables.
  const std::unique_ptr<Watch> ended(std::exchange(watch, nullptr));
  ended->on_change();
}

void bind_watched_places(nb::module_& module) {
  module.def("watch_places", watched_places::set_places, "places"_a, "on_change"_a,
             "Calls `on_change` once, when a variable is next used after one of `places` changed.\n"
             "Each is a weak reference and a path from it. They replace any earlier ones.");
}

}  // namespace plait::python
