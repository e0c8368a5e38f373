#include "decode/decoder.h"

#include <algorithm>

#include "decode/lanewise.h"
#include "decode/opcodes.h"
#include "fault.h"

namespace simulator {
namespace {

Lowering find_lowering(const Statement& statement) {
  // Leaked, since another thread may still be decoding when the process exits.
  static const auto* const floating = new OpcodeTable(floating_opcodes());
  static const auto* const others = [] {
    auto* table = new OpcodeTable;
    for (const auto family : {integer_opcodes, bit_opcodes, comparison_opcodes, conversion_opcodes,
                              memory_opcodes, collective_opcodes, matrix_opcodes}) {
      table->merge(family());
    }
    return table;
  }();
  if (statement.has_floating_type()) {
    const auto found = floating->find(statement.opcode());
    if (found != floating->end()) return found->second;
  }
  const auto found = others->find(statement.opcode());
  if (found == others->end()) statement.reject();
  return found->second;
}

void trap(Warp&, const Instruction&) { fail(FaultKind::kTrap, "the kernel stopped itself"); }

}  // namespace

std::unique_ptr<Kernel> decode(const Module& module, const Function& entry) {
  auto kernel = std::make_unique<Kernel>();
  kernel->name = entry.name;
  kernel->source = module.text;
  Decoder(module, *kernel).decode_entry(entry);
  return kernel;
}

void Decoder::decode_entry(const Function& entry) {
  Scope parameters;
  for (const Variable& parameter : entry.parameters) {
    const size_t offset = round_up(kernel_.parameter_bytes, parameter.alignment);
    kernel_.parameters.push_back({offset, parameter.size});
    kernel_.parameter_bytes = offset + parameter.size;
    parameters.symbols[parameter.name] = {.space = Space::kParam, .address = offset};
  }
  try {
    decode_function(entry, std::move(parameters));
  } catch (Fault& fault) {
    fault.detail += fmt::format(". In kernel {}, PTX line {}: {}", entry.name, line_,
                                source_line(module_.text, line_));
    throw;
  }
  kernel_.dynamic_shared_offset = round_up(kernel_.static_shared_bytes, kMaxAccessBytes);
  kernel_.local_bytes = round_up(kernel_.local_bytes, kMaxAccessBytes);
  finish(kernel_);
}

void Decoder::decode_function(const Function& function, Scope parameters) {
  for (const Frame& frame : frames_) {
    if (frame.function != &function) continue;
    fail(FaultKind::kUnknownInstruction, "the simulator does not implement recursion");
  }
  frames_.push_back({&function, scopes_.size(), new_block()});
  scopes_.push_back(std::move(parameters));
  Lexer lexer = function.body;
  decode_scope(lexer);
  if (!scopes_.back().labels.empty()) {
    fail(FaultKind::kInvalidPtx, "label {} is not defined", scopes_.back().labels.begin()->first);
  }
  scopes_.pop_back();
  enter(frames_.back().return_block);
  frames_.pop_back();
}

void Decoder::decode_scope(Lexer& lexer) {
  const size_t stack_bytes = stack_bytes_;
  scopes_.emplace_back();
  lexer.expect("{");
  while (!lexer.accept("}")) {
    set_line(line_ = lexer.line());
    if (lexer.peek() == "{") {
      decode_scope(lexer);
    } else if (lexer.peek().starts_with('.')) {
      decode_directive(lexer);
    } else if (lexer.accept("@")) {
      decode_guarded(lexer);
    } else if (const std::string_view word = lexer.next(); lexer.accept(":")) {
      decode_label(word, lexer);
    } else {
      Statement statement(word, lexer);
      decode_statement(statement);
    }
  }
  const Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  for (const auto& [name, inner] : scope.labels) {
    if (!inner.is_defined) forward(inner.block, label(name).block);
  }
  stack_bytes_ = stack_bytes;
}

void Decoder::decode_directive(Lexer& lexer) {
  if (lexer.peek() == ".loc") {
    lexer.skip_line();
  } else if (lexer.peek() == ".pragma") {
    lexer.skip_past(";");
  } else if (lexer.peek().starts_with(".reg")) {
    declare_registers(lexer);
  } else {
    const Variable variable = parse_variable(lexer);
    lexer.expect(";");
    scopes_.back().symbols[variable.name] = place(variable);
  }
}

void Decoder::declare_registers(Lexer& lexer) {
  const std::string_view word = lexer.accept(".reg") ? lexer.next() : lexer.next().substr(4);
  const std::optional<Type> type = word == ".f16x2" ? kB32 : parse_type(word.substr(1));
  if (!type) lexer.unexpected("registers of a fundamental type");
  do {
    const std::string_view name = lexer.next();
    if (lexer.accept("<")) {
      lexer.skip_past(">");
      scopes_.back().register_families[name] = type->is_wide();
    } else {
      scopes_.back().symbols[name] = {.value = variable(type->is_wide())};
    }
  } while (lexer.accept(","));
  lexer.expect(";");
}

void Decoder::decode_label(std::string_view name, Lexer& lexer) {
  if (lexer.accept(".branchtargets")) {
    do {
      scopes_.back().jump_tables[name].push_back(lexer.next());
    } while (lexer.accept(","));
    lexer.expect(";");
    return;
  }
  Label& defined = label(name);
  if (defined.is_defined) fail(FaultKind::kInvalidPtx, "label {} is defined twice", name);
  defined.is_defined = true;
  enter(defined.block);
}

// A guard becomes a branch around its statement, so no handler has to know of guards.
void Decoder::decode_guarded(Lexer& lexer) {
  const bool negated = lexer.accept("!");
  const Value guard = read({.name = lexer.next()}, kPred);
  const std::string_view mnemonic = lexer.next();
  Statement statement(mnemonic, lexer);
  const uint32_t guarded = new_block();
  const uint32_t after = new_block();
  branch(guard, negated ? after : guarded, negated ? guarded : after);
  enter(guarded);
  decode_statement(statement);
  enter(after);
}

void Decoder::decode_statement(Statement& statement) {
  const std::string_view opcode = statement.opcode();
  if (opcode != "vote") statement.take("uni");  // Elsewhere it is only a hint.
  if (opcode == "bra") {
    jump(label(statement[0].name).block);
  } else if (opcode == "brx") {
    statement.require("idx");
    std::vector<uint32_t> targets;
    for (const std::string_view name : scopes_.back().jump_tables[statement[1].name]) {
      targets.push_back(label(name).block);
    }
    switch_to(read(statement[0], kB32), std::move(targets));
  } else if (opcode == "call") {
    decode_call(statement);
  } else if (opcode == "ret" && frames_.size() > 1) {
    jump(frames_.back().return_block);
  } else if (opcode == "ret" || opcode == "exit") {
    finish_thread();
  } else if (opcode == "trap") {
    emit(trap, {}, {});
  } else {
    find_lowering(statement)(*this, statement);
  }
  statement.check_all_taken();
}

void Decoder::decode_call(const Statement& statement) {
  const int callee_index = statement[0].kind == Argument::kList ? 1 : 0;
  const std::string_view name = statement[callee_index].name;
  const auto callee = module_.functions.find(name);
  if (callee == module_.functions.end()) {
    fail(FaultKind::kUnknownInstruction, "a call of {}, which the module does not define", name);
  }
  // The callee's parameters are other names for the caller's arguments.
  Scope parameters;
  const auto bind = [&](const std::vector<Variable>& formals, int index) {
    const int count = static_cast<int>(formals.size());
    for (int i = 0; i < count; ++i) {
      parameters.symbols[formals[i].name] = find(statement.item(index, i, count).name);
    }
  };
  bind(callee->second.results, 0);
  bind(callee->second.parameters, callee_index + 1);
  decode_function(callee->second, std::move(parameters));
}

Decoder::Symbol Decoder::place(const Variable& variable) {
  const auto append = [&](size_t& size) {
    const size_t offset = round_up(size, variable.alignment);
    size = offset + variable.size;
    return offset;
  };
  switch (variable.space) {
    case Space::kShared: {
      if (variable.size == 0) return {.space = Space::kShared, .address = kDynamicShared};
      // A function that is inlined twice still has one copy of its shared variables.
      const auto [entry, is_new] = shared_symbols_.try_emplace(variable.name.data());
      if (is_new) {
        entry->second = {.space = Space::kShared, .address = append(kernel_.static_shared_bytes)};
      }
      return entry->second;
    }
    case Space::kLocal:
    case Space::kParam: {
      const size_t offset = append(stack_bytes_);
      kernel_.local_bytes = std::max(kernel_.local_bytes, stack_bytes_);
      return {.space = Space::kLocal,
              .address = offset,
              .is_argument = variable.space == Space::kParam};
    }
    default: return {.space = variable.space, .address = variable.address};
  }
}

const Decoder::Symbol& Decoder::find(std::string_view name) {
  const std::string_view family = name.substr(0, name.find_last_not_of("0123456789") + 1);
  for (size_t i = scopes_.size(); i-- > frames_.back().first_scope;) {
    Scope& scope = scopes_[i];
    if (const auto found = scope.symbols.find(name); found != scope.symbols.end()) {
      return found->second;
    }
    const auto found = scope.register_families.find(family);
    if (found != scope.register_families.end()) {
      return scope.symbols[name] = {.value = variable(found->second)};
    }
  }
  const auto found = module_.variables.find(name);
  if (found == module_.variables.end()) fail(FaultKind::kInvalidPtx, "`{}` is not declared", name);
  return module_symbols_[name] = place(found->second);
}

Decoder::Label& Decoder::label(std::string_view name) {
  const auto [entry, is_new] = scopes_.back().labels.try_emplace(name);
  if (is_new) entry->second.block = new_block();
  return entry->second;
}

void Decoder::require_target(int target, const Statement& statement) const {
  if (module_.target >= target) return;
  fail(FaultKind::kInvalidPtx, "this {} needs sm_{}, and the module is for sm_{}",
       statement.opcode(), target, module_.target);
}

}  // namespace simulator
