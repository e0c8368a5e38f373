// The guards of a trace on Python's objects, as a straight-line program over registers.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "def.h"

namespace plait::python {

/// Registers borrow, and operands are plain values or weak references. So guards keep no model
/// alive, and need not be seen by the collector. Every method needs the GIL.
class StateGuards {
 public:
  /// A load sets its target, to null if nothing is there. A check tests its source, and comes
  /// before any step that needs that register to hold a certain type.
  enum class Op : uint8_t {
    Weak,        ///< The target of the operand.
    Held,        ///< The operand.
    Attributes,  ///< The `__dict__`.
    Field,       ///< An attribute that C implements, such as a slot.
    Local,       ///< This thread's `__dict__` of a `threading.local`.
    Inherited,   ///< An attribute of a class or of its bases.
    Entry,       ///< Of a dict.
    Item,        ///< Number `count` of a list or a tuple.
    Listed,      ///< A tuple of a collection's items.
    Pairs,       ///< The keys and values of a dict, which must have `count` entries.
    IsMissing,
    Is,
    IsTarget,
    IsRegister,
    HasType,
    HasValue,
    HasLength,
    HasItems,
    HasDigest,
    /// The next `count` steps depend only on the entries of a dict or a class. While that is
    /// untouched they are skipped, and their registers stay right.
    Group,
  };

  /// Each step is `(op, source, target, count, operand)`. The probes' results fill the first
  /// registers.
  StateGuards(const nb::list& steps, const nb::list& probes, size_t registers);

  bool holds();
  /// None, or the index of the first step that fails, with the value it found if there is one.
  nb::object failure();

 private:
  struct Step {
    Op op;
    uint32_t source, target;
    int32_t count;
    nb::object operand;
    uint64_t version = 0;
  };
  using Owned = std::vector<nb::object>;

  /// The memory that a step outside any group touched when the guards first held.
  using Touched = std::array<const void*, 5>;

  void note_touched();
  size_t first_broken(Owned& owned);
  bool run(const Step& step, Owned& owned);

  std::vector<Step> steps_;
  std::vector<nb::object> probes_;
  std::vector<PyObject*> registers_;
  /// A large model's run leaves none of its objects in the cache, and each step would wait for the
  /// one before it. These are fetched ahead, and never read.
  std::vector<Touched> touched_;
};

}  // namespace plait::python
