// The words that files use for primitives, opcodes and the like, and what each primitive stores.
// A file never holds an enumerator's number, so enumerations may change. These words may not.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/sizes/polynomial.h"
#include "ir/primitive.h"
#include "plait/errors.h"

namespace plait::stored {

/// How a primitive is stored.
struct Form {
  /// The attributes that it reads. No other is written, or believed.
  enum Field : uint16_t {
    kOpcode = 1 << 0,
    kCombiner = 1 << 1,
    kDType = 1 << 2,
    kAxes = 1 << 3,
    kShape = 1 << 4,
    kStarts = 1 << 5,
    kSteps = 1 << 6,
    kConstant = 1 << 7,
    kWindow = 1 << 8,
    kLoop = 1 << 9,
    kCallee = 1 << 10,
  };
  static constexpr int kAny = INT32_MAX;

  std::string_view name;
  ir::Primitive primitive;
  int least_inputs;
  int most_inputs;
  unsigned fields = 0;
  int graphs = 0;

  bool has(Field field) const { return (fields & field) != 0; }
};

/// Null for effects, and for the primitives that only the compiler makes.
const Form* form_of(ir::Primitive primitive);

std::string_view word_for(Opcode opcode);
std::string_view word_for(Combiner combiner);
std::string_view word_for(Condition::Relation relation);
/// Not for symbols.
std::string_view word_for(detail::Atom::Kind kind);

/// A word that a newer plait may know.
struct UnknownWord : ValueError {
  UnknownWord(std::string_view kind, std::string_view word);
};

// These throw `UnknownWord`.
const Form& form_named(std::string_view word);
Opcode opcode_named(std::string_view word);
Combiner combiner_named(std::string_view word);
Condition::Relation relation_named(std::string_view word);
detail::Atom::Kind atom_named(std::string_view word);
DType dtype_named(std::string_view word);

/// The start of a file's text, with no byte that could drive a terminal.
std::string printable(std::string_view text);

}  // namespace plait::stored
