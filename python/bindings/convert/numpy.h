// NumPy's arrays and dtypes, reached through the buffer protocol so that no NumPy ABI is built in.
#pragma once

#include "convert/convert.h"

namespace plait::python {

struct NumPy {
  nb::object asarray, array, empty, dtype, ndarray, generic, integer;
  /// By `DType`. Strings are held in arrays of objects.
  nb::object dtypes[kDTypeCount];
};

const NumPy& numpy();

inline nb::object to_python(DType dtype) { return numpy().dtypes[static_cast<int>(dtype)]; }

/// Whether `value` is a NumPy array or scalar.
bool is_numpy(nb::handle value);

/// The elements of anything that NumPy takes as an array. They are borrowed where they can be.
Array view_numpy(std::string_view op, nb::handle value);

/// `array` on the host. Other threads run while it waits for a GPU.
Array fetch_without_gil(const Array& array);
/// A new NumPy array, which shares nothing with `array`.
nb::object to_numpy(const Array& array);

/// The bytes of a `bytes`, or a `str` in UTF-8.
std::string to_bytes(std::string_view op, nb::handle text);

}  // namespace plait::python
