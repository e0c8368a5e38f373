// Single instructions at their edges. The expected bits are worked out from PTX's definitions.

#include <random>

#include "tests/harness.h"

namespace simulator::testing {
namespace {

using Instructions = DeviceTest;

struct Case {
  // It leaves its result in `h`, `r` or `d`, which have 16, 32 and 64 bits, or in the predicate
  // `p`.
  const char* code;
  uint64_t expected;
};

void expect_results(const std::vector<Case>& cases) {
  for (const Case& test : cases) {
    const std::string ptx = std::string(R"(.version 8.0
      .target sm_90
      .address_size 64
      .entry k(.param .u64 out) {
        .reg .b16 h, g; .reg .b32 r, s; .reg .b64 d, e; .reg .pred p, q;
        mov.b16 h, 0; mov.b32 r, 0; mov.b64 d, 0; mov.pred p, 0;
      )") + test.code + R"(;
        cvt.u64.u16 e, h; or.b64 d, d, e; cvt.u64.u32 e, r; or.b64 d, d, e;
        @p or.b64 d, d, 1;
        ld.param.u64 e, [out]; st.global.u64 [e], d;
      })";
    const CUdeviceptr out = allocate(8);
    launch(kernel_in(load(ptx), "k"), {}, out);
    const uint64_t result = download<uint64_t>(out, 1)[0];
    EXPECT_EQ(result, test.expected) << test.code << " gives " << std::hex << result;
  }
}

constexpr uint64_t kOnes = ~uint64_t{0};
constexpr uint64_t kTopBit = uint64_t{1} << 63;

TEST_F(Instructions, DoIntegerArithmetic) {
  expect_results({
      {"div.s32 r, -7, 2", 0xfffffffd},
      {"rem.s32 r, -7, 2", 0xffffffff},
      {"div.s32 r, 0x80000000, -1", 0x80000000},
      {"div.s64 d, 0x8000000000000000, -1", kTopBit},
      {"rem.s64 d, 0x8000000000000000, -1", 0},
      {"div.u32 r, 5, 0", 0xffffffff},
      {"div.s16 h, 0xfff8, 2", 0xfffc},
      {"abs.s16 h, 0xfffb", 5},
      {"min.u16 h, 0xffff, 3", 3},
      {"mul.hi.s32 r, -1, 2", 0xffffffff},
      {"mul.hi.u64 d, -1, -1", kOnes - 1},
      {"mul.hi.s16 h, 0x8000, 4", 0xfffe},
      {"mul.wide.s16 r, 0xffff, 3", 0xfffffffd},
      {"mad.wide.u32 d, -1, -1, 1", 0xfffffffe00000002},
      {"add.cc.u32 s, -1, 1; addc.u32 r, 5, 0", 6},
      {"sub.cc.u64 e, 0, 1; subc.cc.u64 e, 0, 0; subc.u64 d, 5, 0", 4},
      {"mad.lo.cc.u32 s, -1, 1, 1; madc.hi.u32 r, -1, 2, 0", 2},
  });
}

TEST_F(Instructions, MoveBits) {
  expect_results({
      {"shl.b32 r, 1, 32", 0},
      {"shr.s32 r, -8, 200", 0xffffffff},
      {"shr.u64 d, -1, 64", 0},
      {"add.u16 g, 0xffff, 0xffff; shr.u16 h, g, 4", 0x0fff},
      {"shf.l.wrap.b32 r, 0x80000000, 1, 33", 3},
      {"shf.r.clamp.b32 r, 1, 2, 40", 2},
      {"bfe.u32 r, 0xabcd, 4, 8", 0xbc},
      {"bfe.s32 r, 0xabcd, 4, 8", 0xffffffbc},
      {"bfe.s32 r, 0x80000000, 28, 8", 0xfffffff8},
      {"bfe.s64 d, -1, 4, 0", 0},
      {"bfi.b32 r, 0xff, 0x1000, 28, 8", 0xf0001000},
      {"prmt.b32 r, 0x33221180, 0x77665544, 0x8741", 0xff774411},
      {"lop3.b32 r, 0xf0, 0xcc, 0xaa, 0x6a", 0x6a},
      {"clz.b64 r, 0", 64},
      {"popc.b64 r, -2", 63},
      {"bfind.u32 r, 0", 0xffffffff},
      {"bfind.shiftamt.u32 r, 4", 29},
      {"brev.b32 r, 6", 0x60000000},
      {"brev.b64 d, 1", kTopBit},
      {"mov.b64 d, {1, 2}", 0x200000001},
      {"mov.b32 {g, h}, 0x12345678", 0x1234},
  });
}

TEST_F(Instructions, Compare) {
  expect_results({
      {"setp.lt.s16 p, 0xffff, 0", 1},
      {"setp.lo.u32 p, -1, 0", 0},
      {"setp.ne.f32 p, 0f7FC00000, 0f00000000", 0},
      {"setp.neu.f32 p, 0f7FC00000, 0f00000000", 1},
      {"setp.ltu.f32 p, 0f3F800000, 0f3F800000", 0},
      {"setp.geu.f32 p, 0f3F800000, 0f3F800000", 1},
      {"setp.eq.ftz.f32 p, 0f00000001, 0f00000000", 1},
      {"setp.eq.s32 q|p, 1, 2", 1},
      {"mov.pred q, 1; setp.eq.and.s32 p, 1, 1, !q", 0},
      {"set.gt.u32.s32 r, 2, 1", 0xffffffff},
      {"testp.finite.f32 p, 0f7F800000", 0},
  });
}

TEST_F(Instructions, RoundInEveryDirection) {
  expect_results({
      {"add.rp.f32 r, 0f3F800000, 0f00000001", 0x3f800001},
      {"add.rn.f32 r, 0f3F800000, 0f00000001", 0x3f800000},
      {"sub.rz.f32 r, 0f3F800000, 0f00000001", 0x3f7fffff},
      {"fma.rm.f32 r, 0fBF800001, 0f3F800001, 0f00000000", 0xbf800003},
      {"div.rp.f64 d, 0d3FF0000000000000, 0d4008000000000000", 0x3fd5555555555556},
      {"mul.ftz.f32 r, 0f00800000, 0fBF000000", 0x80000000},
      {"add.sat.f32 r, 0f7FC00000, 0f00000000", 0},
      {"sub.f32 r, 0f7F800000, 0f7F800000", 0x7fffffff},
      {"min.f32 r, 0f00000000, 0f80000000", 0x80000000},
      {"max.f32 r, 0f3F800000, 0f7FC00000", 0x3f800000},
      {"max.NaN.f32 r, 0f3F800000, 0f7FC00000", 0x7fffffff},
  });
}

TEST_F(Instructions, ConvertIntegers) {
  expect_results({
      {"cvt.s64.s8 d, 0x180", kOnes << 7},
      {"cvt.u64.s32 d, -1", kOnes},
      {"cvt.s8.s32 r, 0x1ff", 0xffffffff},
      {"cvt.sat.u8.s32 r, -5", 0},
      {"cvt.sat.s16.u64 h, -1", 0x7fff},
      {"cvt.rni.s32.f32 r, 0f40200000", 2},
      {"cvt.rmi.s32.f32 r, 0fBF000000", 0xffffffff},
      {"cvt.rzi.s32.f32 r, 0f7F800000", 0x7fffffff},
      {"cvt.rzi.u32.f32 r, 0fBF800000", 0},
      {"cvt.rzi.s8.f32 r, 0fC3800000", 0xffffff80},
      {"cvt.rzi.s64.f64 d, 0d43E0000000000000", kTopBit - 1},
      {"cvt.rzi.u64.f32 d, 0f5F000000", kTopBit},
      {"cvt.rzi.s32.f32 r, 0f7FC00000", 0},
      {"cvt.rzi.s64.f32 d, 0f7FC00000", kTopBit},
      {"cvt.rzi.s32.f64 r, 0d7FF8000000000000", 0x80000000},
      {"cvt.rn.f32.u64 r, -1", 0x5f800000},
      {"cvt.rz.f32.u64 r, -1", 0x5f7fffff},
      {"cvt.rz.f32.u32 r, -1", 0x4f7fffff},
      {"cvt.rm.f32.u32 r, 0", 0},
  });
}

TEST_F(Instructions, ConvertFloats) {
  expect_results({
      {"cvt.rn.f16.f32 h, 0f3F801000", 0x3c00},  // Ties go to even.
      {"cvt.rn.f16.f32 h, 0f3F803000", 0x3c02},
      {"cvt.rn.f16.f64 h, 0d3FF0020000000001", 0x3c01},  // It would tie as a float.
      {"cvt.rn.f16.f32 h, 0f477FF000", 0x7c00},
      {"cvt.rz.f16.f32 h, 0f7F000000", 0x7bff},
      {"cvt.rn.f16.f32 h, 0f33000000", 0},
      {"cvt.rn.f16.f32 h, 0fB3000001", 0x8001},
      {"cvt.rn.f16.f32 h, 0fFFC00000", 0x7fff},
      {"cvt.f32.f16 r, 0x8001", 0xb3800000},
      {"cvt.f32.f16 r, 0xfc00", 0xff800000},
      {"cvt.rn.bf16.f32 h, 0f3F818000", 0x3f82},
      {"cvt.rn.bf16.f32 h, 0f00018000", 0x0002},
      {"cvt.rn.bf16.s64 h, 0x4040000000000001", 0x5e81},  // It would tie as a double.
      {"cvt.f32.bf16 r, 0xbf80", 0xbf800000},
      {"cvt.rn.f16x2.f32 r, 0f3F800000, 0f40000000", 0x3c004000},
      {"cvt.rna.tf32.f32 r, 0fBF801000", 0xbf802000},
      {"cvt.rna.tf32.f32 r, 0f3F800FFF", 0x3f800000},
      {"cvt.rp.f32.f64 r, 0d3FF0000000000001", 0x3f800001},
      {"cvt.rni.f32.f32 r, 0fBE800000", 0x80000000},
  });
}

TEST_F(Instructions, BranchThroughTablesAndOutOfScopes) {
  expect_results({
      {"T: .branchtargets A, B; brx.idx 1, T; A: add.u32 r, r, 1; B: add.u32 r, r, 2", 2},
      {"{ bra A; mov.u32 r, 1; A: bra B; } A: mov.u32 r, 2; B: add.u32 r, r, 4", 4},
  });
}

TEST_F(Instructions, KeepEveryHalfThroughAFloat) {
  const CUdeviceptr out = allocate(2 << 16);
  launch(kernel(R"(KERNEL k(unsigned short* out) {
    const unsigned short half = blockIdx.x * 256 + threadIdx.x;
    asm("{ .reg .f32 f; cvt.f32.f16 f, %1; cvt.rn.f16.f32 %0, f; }" : "=h"(out[half]) : "h"(half));
  })"),
         {256, 256}, out);
  const std::vector<uint16_t> halves = download<uint16_t>(out, 1 << 16);
  for (int i = 0; i < 1 << 16; ++i) ASSERT_EQ(halves[i], (i & 0x7fff) > 0x7c00 ? 0x7fff : i);
}

template <class T>
void check_against_host(const std::string& type) {
  std::mt19937_64 random(sizeof(T));
  std::vector<T> values(2048);
  for (T& value : values) value = static_cast<T>(static_cast<int64_t>(random()) >> random() % 64);
  for (size_t i = 1; i < values.size(); i += 2) {
    if (values[i] == 0 || values[i] == T(-1)) values[i] = 3;
  }
  const CUdeviceptr out = allocate(6 * 1024 * sizeof(T));
  launch(kernel("using T = " + type + R"(; KERNEL k(T* in, T* out) {
    const T a = in[2 * threadIdx.x], b = in[2 * threadIdx.x + 1];
    const T results[] = {T(a / b), T(a % b), T(a / 7), T(a >> (b & 7)), a < b ? a : b, T(a > b)};
    for (int i = 0; i < 6; ++i) out[6 * threadIdx.x + i] = results[i];
  })"),
         {1, 1024}, upload(values), out);
  std::vector<T> expected;
  for (size_t i = 0; i < values.size(); i += 2) {
    const T a = values[i];
    const T b = values[i + 1];
    expected.insert(expected.end(),
                    {T(a / b), T(a % b), T(a / 7), T(a >> (b & 7)), std::min(a, b), T(a > b)});
  }
  EXPECT_TRUE(download<T>(out, expected.size()) == expected) << type;
}

TEST_F(Instructions, AgreeWithTheHostOnIntegersOfEveryWidth) {
  check_against_host<int8_t>("signed char");
  check_against_host<uint16_t>("unsigned short");
  check_against_host<int32_t>("int");
  check_against_host<uint32_t>("unsigned");
  check_against_host<int64_t>("long");
  check_against_host<uint64_t>("unsigned long");
}

}  // namespace
}  // namespace simulator::testing
