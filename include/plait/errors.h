// The exceptions plait throws. Each maps to the Python exception of the same name.
#pragma once

#include <stdexcept>

namespace plait {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A wrong shape, axis or argument value.
struct ValueError : Error {
  using Error::Error;
};

/// A wrong dtype, or a traced value where a concrete one is needed.
struct TypeError : Error {
  using Error::Error;
};

struct IndexError : Error {
  using Error::Error;
};

struct MemoryError : Error {
  using Error::Error;
};

/// A size or an integer that does not fit its type.
struct OverflowError : ValueError {
  using ValueError::ValueError;
};

struct ZeroDivisionError : ValueError {
  using ValueError::ValueError;
};

/// A NaN or an infinity, found by a `NumericsCheck`.
struct FloatingPointError : Error {
  using Error::Error;
};

/// Valid input that plait cannot handle.
struct NotImplementedError : Error {
  using Error::Error;
};

/// A device that cannot be used, or that has failed.
struct DeviceError : Error {
  using Error::Error;
};

/// A broken invariant: a bug in plait, not in its caller.
struct InternalError : Error {
  using Error::Error;
};

}  // namespace plait
