#include "convert/variable_objects.h"

#include "core/variable_state.h"

namespace plait::python {
namespace {

namespace nb = nanobind;

/// Weak, and never freed, since the interpreter may be gone by then.
nb::handle objects_by_serial() {
  static const nb::handle objects =
      nb::module_::import_("weakref").attr("WeakValueDictionary")().release();
  return objects;
}

}  // namespace

void remember_object(const Variable& variable) {
  objects_by_serial()[nb::int_(variable.state()->serial())] = nb::find(variable);
}

nb::object object_of(const Variable& variable) {
  const nb::object known = objects_by_serial().attr("get")(variable.state()->serial());
  return known.is_none() ? nb::cast(variable, nb::rv_policy::copy) : known;
}

}  // namespace plait::python
