// Where TensorFlow's tensors differ from plait's in a way that no function of `plait.tf` can spell:
// attributes, operators and the classes of errors. Until `plait.tf` is imported, nothing differs.
#pragma once

#include "def.h"

namespace plait::python {

/// Whether the file whose line is running has `import plait.tf as tf`. Like a `__future__` import,
/// that changes an operator for one file, and leaves Keras and other libraries as they were.
bool caller_imports_tf();

/// A `tf.TensorShape` for a file that imports it, and a plain tuple for any other.
nb::tuple shape_for_caller(const Shape& shape);

/// A `tf.DType` for a file that imports it, and NumPy's dtype for any other.
nb::object dtype_for_caller(DType dtype);

/// What `x.numpy()` gives.
nb::object numpy_for_caller(const Tensor& x);

/// `type`, or its subclass in `tf.errors` if a file on the stack could name that in an `except`.
PyObject* error_for_callers(PyObject* type);

void bind_tf_dialect(nb::module_& module);

}  // namespace plait::python
