// The kernels of the driver's contract, as PTX that every driver from CUDA 11.2 can compile.
#pragma once

namespace contract {

// `step` takes each thread's word x to 2x + `term`, so the result shows the order of launches.
inline constexpr const char* kStepPtx = R"(
.version 7.0
.target sm_75
.address_size 64

.visible .entry step(.param .u64 words, .param .u32 term) {
  .reg .b32 %index, %term, %value;
  .reg .b64 %address;
  ld.param.u64 %address, [words];
  ld.param.u32 %term, [term];
  cvta.to.global.u64 %address, %address;
  mov.u32 %index, %tid.x;
  mad.wide.u32 %address, %index, 4, %address;
  ld.global.u32 %value, [%address];
  mad.lo.u32 %value, %value, 2, %term;
  st.global.u32 [%address], %value;
  ret;
}
)";

// One warp adds A (16 x 8) times B (8 x 8) to C (16 x 8). They lie in that order, row by row.
inline constexpr const char* kProductPtx = R"(
.version 7.0
.target sm_80
.address_size 64

.visible .entry product(.param .u64 matrices) {
  .reg .b32 %lane, %group, %member, %index, %a<4>, %b<2>;
  .reg .f32 %c<4>;
  .reg .b64 %base, %address;
  ld.param.u64 %base, [matrices];
  cvta.to.global.u64 %base, %base;
  mov.u32 %lane, %tid.x;
  shr.u32 %group, %lane, 2;
  and.b32 %member, %lane, 3;

  mad.lo.u32 %index, %group, 8, %member;
  mad.wide.u32 %address, %index, 4, %base;
  ld.global.b32 %a0, [%address];
  ld.global.b32 %a1, [%address+256];
  ld.global.b32 %a2, [%address+16];
  ld.global.b32 %a3, [%address+272];

  mad.lo.u32 %index, %member, 8, %group;
  mad.wide.u32 %address, %index, 4, %base;
  ld.global.b32 %b0, [%address+512];
  ld.global.b32 %b1, [%address+640];

  mad.wide.u32 %address, %lane, 8, %base;
  ld.global.v2.f32 {%c0, %c1}, [%address+768];
  ld.global.v2.f32 {%c2, %c3}, [%address+1024];
  mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32
      {%c0, %c1, %c2, %c3}, {%a0, %a1, %a2, %a3}, {%b0, %b1}, {%c0, %c1, %c2, %c3};
  st.global.v2.f32 [%address+768], {%c0, %c1};
  st.global.v2.f32 [%address+1024], {%c2, %c3};
  ret;
}
)";

}  // namespace contract
