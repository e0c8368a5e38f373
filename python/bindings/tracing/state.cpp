// Checks that the Python state which a trace read is still as it was. `plait/_trace/state`
// writes the steps.
#include <algorithm>
#include <bit>
#include <string>
#include <string_view>
#include <vector>

#include "bindings.h"
#include "cpython.h"
#include "tracing/state.h"

namespace plait::python {
namespace {

/// Up to this size an array is kept and compared. A hash reads half the memory, and keeps none.
constexpr size_t kMostKeptBytes = 1 << 16;

bool equal(PyObject* a, PyObject* b) {
  const int result = PyObject_RichCompareBool(a, b, Py_EQ);
  if (result < 0) PyErr_Clear();
  return result > 0;
}

bool same_value(PyObject* value, PyObject* expected);

/// Both are lists or tuples.
bool same_items(PyObject* values, PyObject* expected) {
  if (cpython::length(values) != cpython::length(expected)) return false;
  for (Py_ssize_t i = 0; i < cpython::length(values); ++i) {
    if (!same_value(cpython::item(values, i), cpython::item(expected, i))) return false;
  }
  return true;
}

/// Unlike `==`, tells 1 from 1.0 and -0.0 from 0.0, and finds NaN equal to itself.
bool same_value(PyObject* value, PyObject* expected) {
  if (value == expected) return true;
  if (value == nullptr || Py_TYPE(value) != Py_TYPE(expected)) return false;
  if (PyTuple_Check(value)) return same_items(value, expected);
  if (!PyFloat_Check(value)) return equal(value, expected);
  return std::bit_cast<uint64_t>(cpython::real(value)) ==
         std::bit_cast<uint64_t>(cpython::real(expected));
}

/// The shape and the elements of a buffer, as bytes.
class Contents {
 public:
  explicit Contents(PyObject* array) {
    if (PyObject_GetBuffer(array, &view_, PyBUF_STRIDES) != 0) throw nb::python_error();
  }
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;
  ~Contents() { PyBuffer_Release(&view_); }

  std::string_view shape() const {
    return {reinterpret_cast<const char*>(view_.shape), view_.ndim * sizeof(Py_ssize_t)};
  }

  /// The elements, or their hash if they are many.
  std::string_view digest() {
    std::string_view bytes(static_cast<const char*>(view_.buf), view_.len);
    if (PyBuffer_IsContiguous(&view_, 'C') == 0) {
      copy_.resize(view_.len);
      if (PyBuffer_ToContiguous(copy_.data(), &view_, view_.len, 'C') != 0) {
        throw nb::python_error();
      }
      bytes = copy_;
    }
    if (bytes.size() <= kMostKeptBytes) return bytes;
    copy_ = std::to_string(std::hash<std::string_view>()(bytes));
    return copy_;
  }

 private:
  Py_buffer view_{};
  std::string copy_;
};

nb::bytes digest(nb::handle array) {
  Contents contents(array.ptr());
  const std::string bytes = std::string(contents.shape()).append(contents.digest());
  return nb::bytes(bytes.data(), bytes.size());
}

bool has_digest(PyObject* array, nb::handle digest) {
  const auto bytes = nb::borrow<nb::bytes>(digest);
  const std::string_view expected(bytes.c_str(), bytes.size());
  Contents contents(array);
  return expected.starts_with(contents.shape()) &&
         expected.substr(contents.shape().size()) == contents.digest();
}

}  // namespace

StateGuards::StateGuards(const nb::list& steps, const nb::list& probes, size_t registers)
    : registers_(registers) {
  for (const nb::handle probe : probes) probes_.push_back(nb::borrow(probe));
  for (const nb::handle step : steps) {
    steps_.push_back({nb::cast<Op>(step[0]), nb::cast<uint32_t>(step[1]),
                      nb::cast<uint32_t>(step[2]), nb::cast<int32_t>(step[3]), step[4]});
  }
}

bool StateGuards::holds() {
  Owned owned;
  return first_broken(owned) == steps_.size();
}

nb::object StateGuards::failure() {
  Owned owned;
  const size_t index = first_broken(owned);
  if (index == steps_.size()) return nb::none();
  const Step& step = steps_[index];
  PyObject* found = step.op == Op::Weak ? nullptr : registers_[step.source];
  return found == nullptr ? nb::object(nb::make_tuple(index))
                          : nb::object(nb::make_tuple(index, nb::handle(found)));
}

size_t StateGuards::first_broken(Owned& owned) {
  // Probes run Python, which may let another thread in. So they end before a register is set.
  for (const nb::object& probe : probes_) owned.push_back(probe());
  for (size_t i = 0; i < probes_.size(); ++i) registers_[i] = owned[i].ptr();

  constexpr size_t kStepsAhead = 24;
  for (size_t i = 0, ahead = kStepsAhead; i < steps_.size(); ++i, ++ahead) {
    if (ahead < touched_.size()) {
      for (const void* address : touched_[ahead]) __builtin_prefetch(address);
    }
    Step& step = steps_[i];
    if (step.op != Op::Group) {
      if (!run(step, owned)) return i;
      continue;
    }
    const size_t last = i + step.count;
    const uint64_t version = cpython::version_of(registers_[step.source]);
    if (version == 0 || version != step.version) {
      step.version = 0;
      while (i < last) {
        if (!run(steps_[++i], owned)) return i;
      }
      step.version = version;
    }
    i = last;
  }
  constexpr size_t kMostStepsInCache = 2000;
  if (touched_.empty() && steps_.size() > kMostStepsInCache) note_touched();
  return steps_.size();
}

void StateGuards::note_touched() {
  for (size_t i = 0; i < steps_.size();
       i += 1 + (steps_[i].op == Op::Group ? steps_[i].count : 0)) {
    const Step& step = steps_[i];
    // Python keeps an object's dict just before it, and a dict's version just after its header.
    const auto near = [](const PyObject* object, intptr_t words) {
      return std::bit_cast<const void*>(std::bit_cast<intptr_t>(object) +
                                        words * intptr_t{sizeof(void*)});
    };
    touched_.push_back({&step, &registers_[step.target], near(step.operand.ptr(), 2),
                        near(registers_[step.target], 0),
                        near(registers_[step.source], step.op == Op::Attributes ? -3 : 3)});
  }
}

// A model has hundreds of steps, most of which cost less than a call does.
[[gnu::always_inline]] inline bool StateGuards::run(const Step& step, Owned& owned) {
  PyObject* value = registers_[step.source];
  PyObject* operand = step.operand.ptr();
  PyObject*& result = registers_[step.target];
  // What only this check refers to must live until it ends. Anything else can be borrowed.
  const auto load = [&](PyObject* reference) {
    result = reference;
    if (reference == nullptr) {
      PyErr_Clear();
    } else if (Py_REFCNT(reference) == 1) {
      owned.push_back(nb::steal(reference));
    } else {
      Py_DECREF(reference);
    }
    return true;
  };
  switch (step.op) {
    case Op::Weak: result = cpython::target_of(operand); return result != nullptr;
    case Op::Held: result = operand; return true;
    case Op::Attributes: return load(PyObject_GenericGetDict(value, nullptr)) && result != nullptr;
    case Op::Field: return load(PyObject_GenericGetAttr(value, operand));
    case Op::Local:
      return load(PyObject_GetAttr(value, operand)) && result != nullptr && PyDict_Check(result);
    case Op::Inherited: result = cpython::inherited(value, operand); return true;
    case Op::Entry: result = PyDict_GetItem(value, operand); return true;
    case Op::Item: {
      const Py_ssize_t size = cpython::length(value);
      const Py_ssize_t index = step.count < 0 ? size + step.count : step.count;
      result = index >= 0 && index < size ? cpython::item(value, index) : nullptr;
      return true;
    }
    case Op::Listed: return load(PySequence_Tuple(value)) && result != nullptr;
    case Op::Pairs: {
      if (cpython::entry_count(value) != step.count) return false;
      Py_ssize_t position = 0;
      for (size_t i = step.target; i < step.target + 2 * static_cast<size_t>(step.count); i += 2) {
        PyDict_Next(value, &position, &registers_[i], &registers_[i + 1]);
      }
      return true;
    }
    case Op::IsMissing: return value == nullptr;
    case Op::Is: return value == operand;
    case Op::IsTarget: return value != nullptr && value == cpython::target_of(operand);
    case Op::IsRegister: return value == registers_[step.count];
    case Op::HasType:
      return value != nullptr &&
             reinterpret_cast<PyObject*>(Py_TYPE(value)) == cpython::target_of(operand);
    case Op::HasValue: return same_value(value, operand);
    case Op::HasLength: return cpython::length(value) == step.count;
    case Op::HasItems: return same_items(value, operand);
    case Op::HasDigest: return has_digest(value, operand);
    case Op::Group: break;
  }
  fail<InternalError>("a group of guards is inside another.");
}

void bind_state(nb::module_& module) {
  using Op = StateGuards::Op;
  nb::enum_<Op>(module, "GuardOp")
      .value("WEAK", Op::Weak)
      .value("HELD", Op::Held)
      .value("ATTRIBUTES", Op::Attributes)
      .value("FIELD", Op::Field)
      .value("LOCAL", Op::Local)
      .value("INHERITED", Op::Inherited)
      .value("ENTRY", Op::Entry)
      .value("ITEM", Op::Item)
      .value("LISTED", Op::Listed)
      .value("PAIRS", Op::Pairs)
      .value("IS_MISSING", Op::IsMissing)
      .value("IS", Op::Is)
      .value("IS_TARGET", Op::IsTarget)
      .value("IS_REGISTER", Op::IsRegister)
      .value("HAS_TYPE", Op::HasType)
      .value("HAS_VALUE", Op::HasValue)
      .value("HAS_LENGTH", Op::HasLength)
      .value("HAS_ITEMS", Op::HasItems)
      .value("HAS_DIGEST", Op::HasDigest)
      .value("GROUP", Op::Group);
  nb::class_<StateGuards>(module, "StateGuards", "What a trace relies on in Python's objects.")
      .def(nb::init<const nb::list&, const nb::list&, size_t>(), "steps"_a, "probes"_a,
           "registers"_a)
      .def("holds", &StateGuards::holds)
      .def("failure", &StateGuards::failure, nb::sig("def failure(self) -> typing.Any"));
  module.def("digest", digest, "array"_a, "Equal for buffers of equal shapes and bytes.");
  module.def(
      "same_value", [](nb::handle a, nb::handle b) { return same_value(a.ptr(), b.ptr()); },
      "a"_a.none(), "b"_a.none());
}

}  // namespace plait::python
