// Lets C++ keep Python's objects: a graph, a tape or a dataset may end on any thread.
#pragma once

#include <memory>

#include "def.h"
#include "gil.h"

namespace plait::python {

/// `value`, which holds Python objects, so that any thread may copy it and let it go.
template <class T>
std::shared_ptr<T> freed_with_gil(T value) {
  return {new T(std::move(value)), [](T* held) {
            // Once Python has shut down there is no lock to take, and nothing to free.
            if (!nb::is_alive()) return;
            const WithGil gil;
            delete held;
          }};
}

}  // namespace plait::python
