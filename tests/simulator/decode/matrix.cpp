// The tensor cores' products, and the load of their fragments from shared memory.

#include <algorithm>
#include <cmath>

#include "decode/addressing.h"
#include "decode/halves.h"
#include "decode/opcodes.h"
#include "fault.h"

namespace simulator {
namespace {

void require_whole_warp(const Warp& warp) {
  if (warp.active() == kAllLanes) return;
  fail(FaultKind::kMissingLanes, "a matrix instruction needs 32 lanes, and has {:#010x}",
       warp.active());
}

// The tensor cores ignore the low 13 bits of a TF32 factor.
float tf32_in(uint32_t word, int /*half*/) { return std::bit_cast<float>(word & ~0x1fffU); }

// D (16 x 8) = A (16 x 8) B (8 x 8) + C. Operands: four of D, four of A, two of B, four of C.
//
// With g = lane / 4 and t = lane % 4, a lane holds
//   of A, rows and columns (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4);
//   of B, (t, g) and (t + 4, g);
//   of C and D, (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1).
//
// In m16n8k16 each word has two neighbours along the depth. So it is two such products: that of the
// words' low halves, and that of their high halves.
template <float (*factor_in)(uint32_t, int), int kHalf>
void multiply_m16n8k8(Warp& warp, const Instruction& instruction) {
  require_whole_warp(warp);
  const auto& operands = instruction.operands;
  Lanes<float> factors[6];
  for (int i = 0; i < 6; ++i) {
    const Lanes<uint32_t>& bits = warp.at<uint32_t>(operands[4 + i]);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      factors[i][lane] = factor_in(bits[lane], kHalf);
    }
  }
  // The even columns come first, then the odd, as a row of C lies in two registers.
  alignas(32) float b[8][8];
  for (int k = 0; k < 8; ++k) {
    for (int n = 0; n < 8; ++n) b[k][n % 2 * 4 + n / 2] = factors[4 + k / 4][n * 4 + k % 4];
  }
  using Row [[gnu::vector_size(32)]] = float;
  Lanes<float> d[4];
  for (int half = 0; half < 2; ++half) {
    const Lanes<float>& even = warp.at<float>(operands[10 + 2 * half]);
    const Lanes<float>& odd = warp.at<float>(operands[11 + 2 * half]);
    for (int lane = 0; lane < kWarpSize; lane += 4) {
      Row row = {even[lane], even[lane + 1], even[lane + 2], even[lane + 3],
                 odd[lane],  odd[lane + 1],  odd[lane + 2],  odd[lane + 3]};
      // A product of two such factors is exact in a float.
      for (int k = 0; k < 8; ++k) {
        row += factors[half + k / 4 * 2][lane + k % 4] * std::bit_cast<Row>(b[k]);
      }
      for (int t = 0; t < 4; ++t) {
        d[2 * half][lane + t] = row[t];
        d[2 * half + 1][lane + t] = row[4 + t];
      }
    }
  }
  for (int i = 0; i < 4; ++i) warp.set(operands[i], d[i]);
}

void lower_mma(Decoder& decoder, Statement& statement) {
  constexpr const char* kTypes[] = {"tf32", "bf16", "f16"};
  constexpr Handler kHandlers[][2] = {{multiply_m16n8k8<tf32_in, 0>, nullptr},
                                      {multiply_m16n8k8<bf16_in, 0>, multiply_m16n8k8<bf16_in, 1>},
                                      {multiply_m16n8k8<f16_in, 0>, multiply_m16n8k8<f16_in, 1>}};
  const int type = statement.require_one_of({kTypes[0], kTypes[1], kTypes[2]});
  for (const char* modifier : {"sync", "aligned", type == 0 ? "m16n8k8" : "m16n8k16", "row", "col",
                               "f32", kTypes[type], "f32"}) {
    statement.require(modifier);
  }
  decoder.require_target(80, statement);
  decoder.converge(decoder.constant(kAllLanes));
  std::vector<Value> inputs;
  for (const auto& [index, count] : {std::pair(1, 4), std::pair(2, 2), std::pair(3, 4)}) {
    for (int i = 0; i < count; ++i) {
      inputs.push_back(decoder.read(statement.item(index, i, count), kB32));
    }
  }
  std::array<Value, 4> outputs;
  for (const Handler handler : kHandlers[type]) {
    if (handler == nullptr) continue;
    for (Value& output : outputs) output = decoder.temporary(false);
    decoder.emit(handler, outputs, inputs);
    std::ranges::copy(outputs, inputs.end() - 4);
  }
  for (int i = 0; i < 4; ++i) decoder.write(statement.item(0, i, 4), kB32, outputs[i]);
}

// Lanes 8i to 8i + 7 give the addresses of the 16-byte rows of matrix i, and four lanes in a row
// receive each. So the rows, laid end to end, are the registers.
template <int kMatrices>
void load_matrices(Warp& warp, const Instruction& instruction) {
  require_whole_warp(warp);
  const AccessMode mode = AccessMode::of(instruction);
  Lanes<uint32_t> matrices[4];
  if constexpr (kMatrices == 4) {
    load<16>(warp, mode, &instruction.operands[kMatrices], matrices);
  } else {
    Access access;
    prepare_access(access, warp, mode, &instruction.operands[kMatrices], matrices);
    access.lanes = kAllLanes >> (kWarpSize - 8 * kMatrices);
    warp.access(mode.space, access);
  }
  for (int i = 0; i < kMatrices; ++i) warp.set(instruction.operands[i], matrices[i]);
}

void lower_ldmatrix(Decoder& decoder, Statement& statement) {
  for (const char* modifier : {"sync", "aligned", "m8n8", "b16"}) statement.require(modifier);
  constexpr Handler kHandlers[] = {load_matrices<1>, load_matrices<2>, load_matrices<4>};
  const int choice = statement.require_one_of({"x1", "x2", "x4"});
  const int count = 1 << choice;
  decoder.converge(decoder.constant(kAllLanes));
  const Address address = decoder.address(statement[1], statement.take_space());
  std::vector<Value> outputs(count);
  for (Value& output : outputs) output = decoder.temporary(false);
  decoder.emit(kHandlers[choice], outputs,
               std::array{address.base, decoder.constant(address.offset)},
               AccessMode::encode(address, AccessKind::kLoad, 16));
  for (int i = 0; i < count; ++i) decoder.write(statement.item(0, i, count), kB32, outputs[i]);
}

}  // namespace

OpcodeTable matrix_opcodes() { return {{"mma", lower_mma}, {"ldmatrix", lower_ldmatrix}}; }

}  // namespace simulator
