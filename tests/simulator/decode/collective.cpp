// Instructions in which threads meet: barriers, shuffles and votes.

#include <algorithm>

#include "decode/lanewise.h"
#include "decode/opcodes.h"
#include "fault.h"

namespace simulator {
namespace {

// The lanes that take part with `lane`, which must be one of them.
LaneMask members_with(const Warp& warp, Operand members, int lane) {
  const LaneMask named = warp.at<uint32_t>(members)[lane];
  if ((named & kLaneBit[lane]) == 0) {
    throw Fault{FaultKind::kMissingLanes,
                fmt::format("lane {} is not in its own mask, {:#010x}", lane, named), lane};
  }
  return named & warp.active();
}

enum class Shuffle { kUp, kDown, kButterfly, kIndex };

// Outputs: the value, and whether its lane was in range. Inputs: a, b, c and the members.
template <Shuffle kMode>
void shuffle(Warp& warp, const Instruction& instruction) {
  const auto& operands = instruction.operands;
  const Lanes<int32_t>& selectors = warp.at<int32_t>(operands[3]);
  const Lanes<int32_t>& limits = warp.at<int32_t>(operands[4]);
  Lanes<int32_t> sources;
  Lanes<uint32_t> in_range;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const int selector = selectors[lane] & 31;
    const int segment = limits[lane] >> 8 & 31;
    const int bound = (lane & segment) | (limits[lane] & 31 & ~segment);
    const int source = kMode == Shuffle::kUp          ? lane - selector
                       : kMode == Shuffle::kDown      ? lane + selector
                       : kMode == Shuffle::kButterfly ? lane ^ selector
                                                      : (lane & segment) | (selector & ~segment);
    const bool is_valid = kMode == Shuffle::kUp ? source >= bound : source <= bound;
    sources[lane] = is_valid ? source : lane;
    in_range[lane] = is_valid ? ~0U : 0;
  }
  LaneMask present = warp.active();
  for (const LaneMask members : warp.at<uint32_t>(operands[5])) present &= members;
  if (present != kAllLanes) {
    for_each_lane(warp.active(), [&](int lane) {
      if ((members_with(warp, operands[5], lane) & kLaneBit[sources[lane]]) != 0) return;
      throw Fault{FaultKind::kMissingLanes,
                  fmt::format("a shuffle reads lane {}, which takes no part", sources[lane]), lane};
    });
  }
  const Lanes<uint32_t>& values = warp.at<uint32_t>(operands[2]);
  Lanes<uint32_t> results;
  for (int lane = 0; lane < kWarpSize; ++lane) results[lane] = values[sources[lane]];
  warp.set(operands[0], results);
  warp.set(operands[1], in_range);
}

// Waits for the lanes that the last argument names, and returns that argument.
Value gather_members(Decoder& decoder, Statement& statement) {
  statement.require("sync");
  const Value members = decoder.read(statement[std::max(statement.size() - 1, 0)], kB32);
  decoder.converge(members);
  return members;
}

void lower_shfl(Decoder& decoder, Statement& statement) {
  constexpr Handler kHandlers[] = {shuffle<Shuffle::kUp>, shuffle<Shuffle::kDown>,
                                   shuffle<Shuffle::kButterfly>, shuffle<Shuffle::kIndex>};
  statement.require("b32");
  const Handler handler = kHandlers[statement.require_one_of({"up", "down", "bfly", "idx"})];
  const Value members = gather_members(decoder, statement);
  const std::array outputs{decoder.temporary(false), decoder.temporary(false)};
  decoder.emit(handler, outputs,
               std::array{decoder.read(statement[1], kB32), decoder.read(statement[2], kB32),
                          decoder.read(statement[3], kB32), members});
  const int count = statement[0].kind == Argument::kList ? 2 : 1;
  for (int i = 0; i < count; ++i) decoder.write(statement.item(0, i, count), kB32, outputs[i]);
}

enum class Vote { kAll, kAny, kBallot, kUniform };

void vote(Warp& warp, const Instruction& instruction) {
  const LaneMask holds = lanes_where(warp.at<uint32_t>(instruction.operands[1]));
  Lanes<uint32_t> results{};
  for_each_lane(warp.active(), [&](int lane) {
    const LaneMask members = members_with(warp, instruction.operands[2], lane);
    const LaneMask ballot = holds & members;
    switch (static_cast<Vote>(instruction.immediate)) {
      case Vote::kAll: results[lane] = ballot == members ? ~0U : 0; break;
      case Vote::kAny: results[lane] = ballot != 0 ? ~0U : 0; break;
      case Vote::kBallot: results[lane] = ballot; break;
      case Vote::kUniform: results[lane] = ballot == 0 || ballot == members ? ~0U : 0; break;
    }
  });
  warp.set(instruction.operands[0], results);
}

void lower_vote(Decoder& decoder, Statement& statement) {
  const Type type = statement.take_type();
  const int mode = statement.require_one_of({"all", "any", "ballot", "uni"});
  const Value members = gather_members(decoder, statement);
  decoder.write(statement[0], type,
                decoder.apply({vote, false}, {decoder.read(statement[1], kPred), members}, mode));
}

void match_any(Warp& warp, const Instruction& instruction) {
  const Lanes<uint64_t>& values = warp.at<uint64_t>(instruction.operands[1]);
  Lanes<uint32_t> results{};
  for_each_lane(warp.active(), [&](int lane) {
    for_each_lane(members_with(warp, instruction.operands[2], lane), [&](int other) {
      if (values[other] == values[lane]) results[lane] |= kLaneBit[other];
    });
  });
  warp.set(instruction.operands[0], results);
}

void lower_match(Decoder& decoder, Statement& statement) {
  statement.require("any");
  const Type type = statement.take_type();
  const Value members = gather_members(decoder, statement);
  Value value = decoder.read(statement[1], type);
  if (!value.wide) value = widen(decoder, value, false);
  decoder.write(statement[0], kB32, decoder.apply({match_any, false}, {value, members}));
}

void broadcast(Warp& warp, Operand output, uint32_t value) {
  Lanes<uint32_t> values;
  values.fill(value);
  warp.set(output, values);
}

void lower_activemask(Decoder& decoder, Statement& statement) {
  statement.require("b32");
  const Handler read_mask = [](Warp& warp, const Instruction& instruction) {
    broadcast(warp, instruction.operands[0], warp.active());
  };
  decoder.write(statement[0], kB32, decoder.apply({read_mask, false}, {}));
}

void synchronise_warp(Warp& warp, const Instruction&) {
  warp.block().memory.synchronise_warp(warp.index());
}

void cast_votes(Warp& warp, const Instruction& instruction) {
  const LaneMask holds = lanes_where(warp.at<uint32_t>(instruction.operands[0]));
  warp.block().votes += std::popcount(holds & warp.active());
}

// The `immediate` chooses among `.popc`, `.and` and `.or`.
void count_votes(Warp& warp, const Instruction& instruction) {
  const uint32_t votes = warp.block().last_votes;
  const uint32_t results[] = {votes, votes == warp.block().threads() ? ~0U : 0,
                              votes > 0 ? ~0U : 0};
  broadcast(warp, instruction.operands[0], results[instruction.immediate]);
}

// Only barriers of the whole block: a count of threads is refused.
void lower_bar(Decoder& decoder, Statement& statement) {
  if (statement.take("warp")) {
    gather_members(decoder, statement);
    return decoder.emit(synchronise_warp, {}, {});
  }
  statement.take("cta");
  statement.take("aligned");
  if (statement.take("sync") && statement.size() == 1) return decoder.barrier();
  statement.require("red");
  if (statement.size() != 3) statement.reject();
  const Type type = statement.take_type();
  const int reduction = statement.require_one_of({"popc", "and", "or"});
  decoder.emit(cast_votes, {}, std::array{decoder.read(statement[2], kPred)});
  decoder.barrier();
  decoder.write(statement[0], type, decoder.apply({count_votes, false}, {}, reduction));
}

}  // namespace

OpcodeTable collective_opcodes() {
  return {{"shfl", lower_shfl}, {"vote", lower_vote},   {"match", lower_match},
          {"bar", lower_bar},   {"barrier", lower_bar}, {"activemask", lower_activemask}};
}

}  // namespace simulator
