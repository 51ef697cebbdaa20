// The simplification of indices and the proof of their bounds, against brute force.

#include "gen/ir/build.h"
#include "gen/ir/linear.h"
#include "gen/lower/lower.h"
#include "tests/gen/cases.h"

namespace kprof::gen {
namespace {

using Point = std::array<std::int64_t, 2>;
constexpr Point extents{12, 5};

struct Drawn {
  Expr expr;
  std::function<std::int64_t(Point)> value;
};

Drawn draw_index(std::mt19937& random, int depth) {
  const auto number = static_cast<std::int64_t>(random() % 13) - 4;
  if (depth == 0) {
    const int which = static_cast<int>(random() % 3);
    if (which == 2) return {index_constant(number), [=](Point) { return number; }};
    return {axis("i", which, extents[which]), [=](Point at) { return at[which]; }};
  }
  constexpr std::array ops{Op::add,          Op::add,    Op::subtract, Op::multiply,
                           Op::floor_divide, Op::modulo, Op::minimum,  Op::maximum};
  const Op op = ops[random() % ops.size()];
  const Drawn a = draw_index(random, depth - 1);
  const std::int64_t divisor = std::abs(number) + 1;
  const Drawn b = op == Op::floor_divide || op == Op::modulo
                      ? Drawn{index_constant(divisor), [=](Point) { return divisor; }}
                      : draw_index(random, static_cast<int>(random() % depth));
  return {binary(op, a.expr, b.expr), [=](Point at) {
            return static_cast<std::int64_t>(
                apply(op, Type::index, static_cast<double>(a.value(at)), static_cast<double>(b.value(at))));
          }};
}

TEST(Indices, KeepTheirValuesAndStayWithinTheirRanges) {
  const std::vector<std::string> no_tensors;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  for (int i = 0; i < 2000; ++i) {
    const Drawn index = draw_index(random, 3);
    const Drawn limit = draw_index(random, 1);
    const Expr condition = binary(Op::less, index.expr, limit.expr);
    for (Point at{}; at[0] < extents[0];
         at = at[1] + 1 < extents[1] ? Point{at[0], at[1] + 1} : Point{at[0] + 1, 0}) {
      const std::int64_t value = index.value(at);
      ASSERT_EQ(integer_of(substitute(index.expr, {{0, index_constant(at[0])}, {1, index_constant(at[1])}})),
                value);
      ASSERT_TRUE(
          Facts().assuming(condition, value < limit.value(at)).range_of(index.expr).contains({value, value}))
          << to_text(index.expr, no_tensors) << " < " << to_text(limit.expr, no_tensors);
    }
  }
}

std::string patterns_of(const std::string& text) {
  std::string patterns;
  for (const Nest& nest : lower(program_of(text), false).nests) {
    patterns += fmt::format("{}({},{},{},{})", "MTRC"[static_cast<int>(nest.pattern)], extent_of(nest.batch),
                            extent_of(nest.rows), extent_of(nest.columns), extent_of(nest.depth));
  }
  return patterns;
}

TEST(Lowering, FusesEachReferenceOpIntoOneNestOfItsPattern) {
  EXPECT_EQ(patterns_of("conv2d n=2,h=5,w=5,c=8,f=16,kh=3,kw=3,pad=1,bias=1,act=silu,accum=f16"),
            "C(1,50,16,72)");
  EXPECT_EQ(patterns_of("conv2d n=2,h=5,w=5,c=8,f=16,kh=3,kw=3,groups=2"), "C(2,18,8,36)");
  EXPECT_EQ(patterns_of("conv2d n=2,h=5,w=5,c=8,f=8,kh=3,kw=3,groups=8"), "R(1,18,8,9)");
  EXPECT_EQ(patterns_of("matmul batch_a=3,m=4,n=5,k=6"), "C(1,12,5,6)");
  EXPECT_EQ(patterns_of("matmul batch=3,m=4,n=5,k=6"), "C(3,4,5,6)");
  EXPECT_EQ(patterns_of("nc1hwc0_to_nchw n=2,c1=3,h=4,w=5,c0=16"), "T(6,16,20,1)");
  EXPECT_EQ(patterns_of("add shape=2,3,4"), "M(1,1,24,1)");
  EXPECT_EQ(patterns_of("elemany shape=8,9"), "R(1,1,1,72)");
}

TEST(Lowering, StoresAStageThatAsksForIt) {
  const auto with = [](const char* attribute) {
    return fmt::format(
        "input X: f32[9]  stage S[i in 9]: f32 {} = exp(X[i])  output Y[i in 9]: f32 = S[8 - i]\n",
        attribute);
  };
  EXPECT_EQ(patterns_of(with("")), "M(1,1,9,1)");
  EXPECT_EQ(patterns_of(with("@stored")), "M(1,1,9,1)M(1,1,9,1)");
}

}  // namespace
}  // namespace kprof::gen
