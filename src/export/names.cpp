#include "export/names.h"

#include <algorithm>

#include "core/fail.h"

namespace plait::stored {
namespace {

using enum Form::Field;
using ir::Primitive;

constexpr unsigned kSliding = kWindow | kStarts;

// A new entry needs the checks of its attributes in build.cpp.
constexpr Form kForms[] = {
    {"Constant", Primitive::Constant, 0, 0, kConstant},
    {"Size", Primitive::Size, 0, 0, kStarts},
    {"Iota", Primitive::Iota, 1, 1, kShape},
    {"Elementwise", Primitive::Elementwise, 1, Form::kAny, kOpcode},
    {"Convert", Primitive::Convert, 1, 1, kDType},
    {"StopGradient", Primitive::StopGradient, 1, 1},
    {"Broadcast", Primitive::Broadcast, 1, 1, kShape},
    {"Transpose", Primitive::Transpose, 1, 1, kAxes},
    {"Reshape", Primitive::Reshape, 1, 1, kShape},
    {"Slice", Primitive::Slice, 1, 1, kStarts | kSteps | kShape},
    {"Embed", Primitive::Pad, 1, 1, kStarts | kSteps | kShape},
    {"Concatenate", Primitive::Concatenate, 1, Form::kAny, kAxes},
    {"Reduce", Primitive::Reduce, 1, 1, kCombiner | kAxes},
    {"ArgReduce", Primitive::ArgReduce, 1, 1, kCombiner},
    {"Argsort", Primitive::Argsort, 1, 1},
    {"ArgLargest", Primitive::ArgLargest, 1, 1, kStarts},
    {"Cumulative", Primitive::Cumulative, 1, 1, kCombiner},
    {"Gather", Primitive::Gather, 2, 2, kAxes},
    {"Scatter", Primitive::Scatter, 3, 3, kAxes | kCombiner},
    {"Unfold", Primitive::Unfold, 1, 1, kSliding | kShape},
    {"Fold", Primitive::Fold, 1, 1, kSliding | kShape},
    {"WindowMax", Primitive::WindowMax, 1, 1, kSliding | kShape},
    {"WindowRoute", Primitive::WindowRoute, 3, 3, kSliding},
    {"WindowDot", Primitive::WindowDot, 2, 2, kSliding | kShape},
    {"WindowSpread", Primitive::WindowSpread, 2, 2, kSliding | kShape},
    {"WindowFilter", Primitive::WindowFilter, 2, 2, kSliding},
    {"Matmul", Primitive::Matmul, 2, 2},
    {"Call", Primitive::Call, 1, Form::kAny, kCallee},
    {"Cond", Primitive::Cond, 1, Form::kAny, 0, 2},
    {"While", Primitive::While, 1, Form::kAny, kLoop, 1},
    {"Scan", Primitive::Scan, 0, Form::kAny, kLoop | kStarts, 1},
    {"WithSize", Primitive::WithSize, 1, Form::kAny, kStarts, 1},
};

template <class T>
struct Word {
  std::string_view text;
  T meaning;
};

// The shape rule checks all that an opcode needs, so a new one is stored with no change here.
constexpr Word<Opcode> kOpcodeWords[] = {
#define PLAIT_WORD(opcode, ...) {#opcode, Opcode::opcode},
    PLAIT_OPCODES(PLAIT_WORD)
#undef PLAIT_WORD
};

constexpr Word<Combiner> kCombinerWords[] = {{"sum", Combiner::Sum},
                                             {"prod", Combiner::Product},
                                             {"min", Combiner::Min},
                                             {"max", Combiner::Max},
                                             {"replace", Combiner::Replace}};

constexpr Word<Condition::Relation> kRelationWords[] = {
    {"zero", Condition::Relation::Zero},
    {"nonzero", Condition::Relation::NonZero},
    {"nonnegative", Condition::Relation::NonNegative}};

constexpr Word<detail::Atom::Kind> kAtomWords[] = {{"floor_div", detail::Atom::Kind::FloorDiv},
                                                   {"mod", detail::Atom::Kind::Mod},
                                                   {"min", detail::Atom::Kind::Min},
                                                   {"max", detail::Atom::Kind::Max}};

template <class T, size_t count>
std::string_view text_in(const Word<T> (&words)[count], T meaning) {
  const auto* found = std::ranges::find(words, meaning, &Word<T>::meaning);
  if (found == std::end(words)) fail<InternalError>("export: an enumerator has no stored name.");
  return found->text;
}

template <class T, size_t count>
T meaning_in(const Word<T> (&words)[count], std::string_view kind, std::string_view text) {
  const auto* found = std::ranges::find(words, text, &Word<T>::text);
  if (found == std::end(words)) throw UnknownWord(kind, text);
  return found->meaning;
}

}  // namespace

UnknownWord::UnknownWord(std::string_view kind, std::string_view word)
    : ValueError(fmt::format("the {} '{}'", kind, printable(word))) {}

const Form* form_of(Primitive primitive) {
  const Form* found = std::ranges::find(kForms, primitive, &Form::primitive);
  return found == std::end(kForms) ? nullptr : found;
}

const Form& form_named(std::string_view word) {
  const Form* found = std::ranges::find(kForms, word, &Form::name);
  if (found == std::end(kForms)) throw UnknownWord("primitive", word);
  return *found;
}

std::string_view word_for(Opcode opcode) { return text_in(kOpcodeWords, opcode); }
std::string_view word_for(Combiner combiner) { return text_in(kCombinerWords, combiner); }
std::string_view word_for(Condition::Relation relation) {
  return text_in(kRelationWords, relation);
}
std::string_view word_for(detail::Atom::Kind kind) { return text_in(kAtomWords, kind); }

Opcode opcode_named(std::string_view word) { return meaning_in(kOpcodeWords, "opcode", word); }

Combiner combiner_named(std::string_view word) {
  return meaning_in(kCombinerWords, "combiner", word);
}

Condition::Relation relation_named(std::string_view word) {
  return meaning_in(kRelationWords, "relation", word);
}

detail::Atom::Kind atom_named(std::string_view word) {
  return meaning_in(kAtomWords, "operation on sizes", word);
}

DType dtype_named(std::string_view word) {
  try {
    return dtype_from_name(word);
  } catch (const TypeError&) {
    throw UnknownWord("dtype", word);
  }
}

std::string printable(std::string_view text) {
  constexpr size_t kMostShown = 200;
  std::string shown(text.substr(0, kMostShown));
  std::ranges::replace_if(
      shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return shown;
}

}  // namespace plait::stored
