// The PTX interpreter itself: on what Triton compiles, and on what it must refuse.

#include <gmock/gmock.h>

#include <cmath>

#include "tests/gen/ptx/fixtures.h"
#include "tests/gen/ptx/launch.h"
#include "tests/gen/ptx/numbers.h"

namespace kprof::gen {
namespace {

using testing::HasSubstr;

class TritonKernel : public testing::TestWithParam<Fixture> {};

TEST_P(TritonKernel, EqualsTheReference) { EXPECT_EQ(mistake_of(GetParam(), GetParam().module()), ""); }

INSTANTIATE_TEST_SUITE_P(, TritonKernel, testing::ValuesIn(triton_fixtures()),
                         [](const auto& each) { return each.param.name; });

/// Runs two warps, with 64 bytes of shared memory. Gives what thread 0 leaves in %r0.
std::uint32_t result_of(std::string_view statements) {
  const ptx::Module module = ptx::parse(fmt::format(R"(
      .extern .shared .align 16 .b8 shared[];
      .visible .entry test(.param .u64 result) {{
        .reg .b32 %r<4>;  .reg .b64 %out;  .reg .pred %first, %p;
        ld.param.u64 %out, [result];
        setp.eq.u32 %first, %tid.x, 0;
        {}
        @%first st.global.b32 [%out], %r0;
      }})",
                                                    statements));
  std::uint32_t result = 0;
  const ptx::Region region{reinterpret_cast<std::byte*>(&result), sizeof result, true};
  ptx::run(module, {"test", 1, 64, 64, {ptx::argument_of(&result)}, {region}, 1, 10'000});
  return result;
}

void expect_errors(std::initializer_list<std::pair<const char*, const char*>> cases) {
  for (const auto& each : cases)
    EXPECT_THAT(error_of([&] { result_of(each.first); }), HasSubstr(each.second)) << each.first;
}

TEST(PtxInterpreter, RefusesWhatItDoesNotKnowEvenWhereNoThreadGoes) {
  expect_errors({
      {"ret; brev.b32 %r0, %r1;", "line 7, brev.b32: unknown instruction"},
      {"ret; add.sat.s32 %r0, %r1, 1;", "unknown modifier .sat"},
      {"ret; add.rz.f32 %r0, %r1, %r1;", "unknown modifier .rz"},
      {"ret; add.s32 %r0, %r1, 1, 2;", "unknown operand 4"},
      {"ret; add.s32 %r0, %r1;", "operand 3 is missing"},
      {"ret; setp.eq.s32 %p|%first, %r1, 0;", "operand 1 is missing, or of an unknown form"},
      {"ret; ld.global.v4.b32 {%r0, %r1}, [%out];", "must have 4 elements"},
      {"ret; mov.u32 %r0, %smid;", "unknown operand '%smid'"},
      {"ret; mov.f32 %r0, 1.5;", "unknown number"},
      {"ret; .shared .b32 word;", "unknown directive '.shared'"},
      {"{ inner: ret; } bra inner;", "unknown label"},
  });
}

TEST(PtxInterpreter, StopsAtAWrongAccess) {
  expect_errors({
      {"ld.global.b32 %r0, [%out+4];", "out of bounds"},
      {"ld.global.b16 %r0, [%out+1];", "not a multiple of 2"},
      {"st.shared.b32 [shared+64], 0;", "out of bounds"},
      {"st.param.b32 [result], 0;", "only to be read"},
      {"mapa.shared::cluster.u32 %r1, shared, 1; st.shared::cluster.b32 [%r1], 0;", "another block's"},
      {"mbarrier.arrive.shared.b64 _, [shared];", "there is no mbarrier"},
  });
}

TEST(PtxInterpreter, ReportsWhatWouldHang) {
  expect_errors({
      {"bar.sync 1, 96;", "bar.sync: deadlock"},
      {"@%first bra skip; bar.warp.sync -1; skip: bar.sync 0;", "bar.warp.sync: deadlock"},
      {"@%first mbarrier.init.shared.b64 [shared], 1; bar.sync 0;"
       "@%first mbarrier.arrive.expect_tx.shared.b64 _, [shared], 16;"
       "mbarrier.try_wait.parity.shared.b64 %p, [shared], 0;",
       "try_wait.parity.shared.b64: deadlock"},
      {"again: ld.acquire.gpu.global.b32 %r0, [%out]; setp.eq.b32 %p, %r0, 0; @%p bra again;",
       "endless loop"},
  });
}

TEST(PtxInterpreter, JoinsLanesWhosePathsParted) {
  EXPECT_EQ(result_of("mov.b32 %r1, 5; @!%first bra late;"
                      "join: shfl.sync.bfly.b32 %r0, %r1, 3, 31, -1; bra end;"
                      "late: mul.lo.s32 %r1, %tid.x, 7; bra join; end:"),
            21U);
}

// Forms that no kernel of Triton's has, and edges that small data does not reach.
TEST(PtxInterpreter, ComputesAsTheManualDefines) {
  const std::initializer_list<std::pair<const char*, std::uint32_t>> cases{
      {"lop3.b32 %r0, 0xF0, 0xCC, 0xAA, 0x1A;", 0x1A},
      {"prmt.b32 %r0, 0x33221100, 0x77F65544, 0xE507;", 0xFF550077},
      {"bfi.b32 %r0, 0xABC, 0x11111111, 8, 8;", 0x1111BC11},
      {"bfe.s32 %r0, 0xA50, 4, 8;", 0xFFFFFFA5},
      {"dp2a.lo.u32.u32 %r0, 0x00030002, 0x09090705, 100;", 131},
      {"shr.s32 %r0, -5, 40;", 0xFFFFFFFF},
      {"shl.b32 %r0, 1, 32;", 0},
      {"mul.hi.s32 %r0, -2, 0x40000001;", 0xFFFFFFFF},
      {"div.s32 %r0, -7, 2;", 0xFFFFFFFD},
      {"rem.s32 %r0, -7, 2;", 0xFFFFFFFF},
      {"mov.b32 %r0, {1, 2};", 0x00020001},
      {"copysign.f32 %r0, 0fBF800000, 0f40000000;", 0xC0000000},
      {"max.f32 %r0, 0f7FC00000, 0fBF800000;", 0xBF800000},
      {"setp.ltu.f32 %p, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 2, %p;", 1},
      {"setp.ne.f32 %p, 0f7FC00000, 0f00000000; selp.b32 %r0, 1, 2, %p;", 2},
      {"cvt.rzi.s32.f32 %r0, 0f4F800000;", 0x7FFFFFFF},
      {"cvt.rni.s32.f32 %r0, 0f40200000;", 2},
      {"cvt.sat.f32.f32 %r0, 0f7FC00000;", 0},
      {"ex2.approx.ftz.f32 %r0, 0fC3000000;", 0},
      // 1 - 2^-100, downwards; and 1 + 2^-23 + 2^-24 - 2^-70, which f64 would round to a tie.
      {"fma.rm.f32 %r0, 0f8D800000, 0f3F800000, 0f3F800000;", 0x3F7FFFFF},
      {"fma.rn.f32 %r0, 0f33800001, 0f3F7FFFFE, 0f3F800001;", 0x3F800001},
  };
  for (const auto& [statements, expected] : cases) EXPECT_EQ(result_of(statements), expected) << statements;
}

TEST(PtxInterpreter, RoundsNarrowFloatsAsTheReferenceDoes) {
  for (const auto& [name, same] : {std::pair("f16", Type::f16), std::pair("bf16", Type::bf16),
                                   std::pair("e4m3", Type::f8e4m3), std::pair("e5m2", Type::f8e5m2)}) {
    const ptx::Type type = ptx::type_named(name);
    for (ptx::Bits code = 0; code >> type.width == 0; ++code) {
      const double value = type.decode(code);
      if (std::isnan(value)) continue;
      ASSERT_EQ(type.encode(value), code) << name;
      const double halfway = (value + type.decode(code + 1)) / 2;
      for (const double between : {value * 1.3, std::isnan(halfway) ? value : halfway})
        ASSERT_EQ(type.decode(type.encode(between)), convert(between, same)) << name << ' ' << between;
    }
  }
}

}  // namespace
}  // namespace kprof::gen
