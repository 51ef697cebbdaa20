#include "tests/gen/cases.h"

namespace kprof::gen {
namespace {

void expect_errors(std::initializer_list<std::pair<std::string, const char*>> cases) {
  for (const auto& [text, message] : cases)
    EXPECT_EQ(error_of([&text = text] { program_of(text); }), message) << text;
}

std::string after_x(const std::string& line) { return "input X: f32[4, 4]\n" + line + "\n"; }

TEST(Language, SyntaxErrorsHaveALineAndAColumn) {
  expect_errors({
      {after_x("output Y[i in 4]: f32 = X[i, 0"),
       "my.op:2:31: expected ',' or ']', but found the end of the file"},
      {after_x("output Y[i 4]: f32 = 1"), "my.op:2:12: expected 'in', but found '4'"},
      {after_x("output Y[i in 4]: f32 = 2 ** 3"), "my.op:2:28: expected a value, but found '*'"},
      {after_x("output Y[i in 4]: f32 = 3x"), "my.op:2:25: 3x is no number"},
      {after_x("let a = 1 \xE2\x88\x92 2"), "my.op:2:11: '\xE2\x88\x92' has no meaning here"},
      {after_x("require 1, \"open"), "my.op:2:12: this quote is not closed"},
      {"# note\r\n\r\n  ouput\n",
       "my.op:3:3: expected op, param, let, def, require, input, stage, output, update or alias, but found "
       "'ouput'"},
      {"\n", "my.op:1:1: the op has no output"},
  });
}

TEST(Language, TypeErrorsHaveALineAndAColumn) {
  expect_errors({
      {after_x("output Y[i in 4]: f32 = Z[i]"), "my.op:2:25: Z is not defined"},
      {after_x("output Y[i in 4]: f32 = X[i]"), "my.op:2:25: X is [4,4], so it takes 2 indices and not 1"},
      {after_x("output Y[i in 4]: f32 = X[i, X[i, i]]"),
       "my.op:2:25: an index of X is f32, and not a whole number"},
      {after_x("output Y[i in 4]: f32 = 1 + X"),
       "my.op:2:27: a number is needed here, and not a tensor without its indices"},
      {after_x("output Y[i in 4]: i32 = X[i, i]"),
       "my.op:2:25: Y is i32, but its value is f32; i32(...) cuts it off"},
      {after_x("output Y[i in 4]: f64 = 1"), "my.op:2:19: f64 is not defined"},
      {after_x("output Y[i in 4]: f32 = 1 if X[i, i] else 0"),
       "my.op:2:27: a condition is needed here, such as x != 0, and not a number"},
      {after_x("output Y[i in 4]: f32 = X[i, 3 // i]"),
       "my.op:2:32: // and % divide by a positive constant only"},
      {after_x("output Y[i in 4]: f32 = sum(X[i, j] for j in i)"),
       "my.op:2:41: this must be known before the kernel runs, and it depends on an axis or data"},
      {after_x("output Y[i in 4]: f32 = sum(X[i, j] for j in 4) + max(X[i, j] for j in 4)"),
       "my.op:2:8: Y has more than one reduction; give each a stage of its own"},
      {after_x("output Y[i in 4]: f32 = X[i, i] & 1"), "my.op:2:33: & takes whole numbers"},
      {after_x("output Y[i in 4]: f32 = [1, 2, 3][i]"),
       "my.op:2:25: a list of 3 is read at an index that can be 3; limit it with & or %"},
      {after_x("output Y[i in 4]: f32 = [1, X[0, 0]][i % 2]"),
       "my.op:2:25: a list whose index depends on an axis or data can hold only constants"},
      {after_x("output X[i in 4]: f32 = 1"), "my.op:2:8: X is already defined, on line 1"},
  });
}

TEST(Language, BitOperationsBindAsInPython) {
  for (const auto& [text, value] : {std::pair("1 | 6 ^ 3 & 5 << 1 + 1", 7),
                                    {"~0x1e+1 >> 2", -8},
                                    {"i32(12 & 4 == 4)", 1},
                                    {"i32(1) << 32", 0},
                                    {"i32(-5) >> 40", -1},
                                    {"i32(u32(-1) >> 28)", 15},
                                    {"u8(300)", 44}})
    EXPECT_EQ(program_of(fmt::format("output Y[i in 1]: i32 = {}\n", text)).tensors[0].value->value, value)
        << text;
}

TEST(Language, BoundsAreProvedRefutedOrGuarded) {
  const auto guards = [](const char* value) {
    return program_of(after_x(fmt::format("output Y[i in 4]: f32 = {}", value))).guards.size();
  };
  EXPECT_EQ(guards("X[3 - i, (i + 5) % 4] + X[min(i + 1, 3), i // 2]"), 0U);
  EXPECT_EQ(guards("X[i + 1, 0] if i < 3 else X[i - 3, 0]"), 0U);
  EXPECT_EQ(guards("1 if i > 0 and X[i - 1, 0] > 0 else 0"), 0U);
  EXPECT_EQ(guards("X[i + 1, 0] if i != 3 else 0"), 1U);
  EXPECT_EQ(guards("X[i32(X[i, i]), 0]"), 1U);
  EXPECT_EQ(guards("X[i32(X[i, i]) & 3, i >> 1]"), 0U);
  expect_errors({{after_x("output Y[i in 4]: f32 = X[i, i + 1]"),
                  "my.op:2:25: index 4 is out of range for axis 1 of X, which has size 4"}});
}

TEST(Language, UnsafeAliasesAreRefused) {
  expect_errors({
      {"add shape=3,other=2,3,inplace=1",
       "add: Y cannot be written in place of A: their shapes are [2,3] and [3]"},
      {"mul shape=3,dtype=f16,other_dtype=f32,inplace=1",
       "mul: Y cannot be written in place of A: their types are f32 and f16"},
      {after_x("update X[i in 4, j in 4] = X[j, i]"),
       "my.op:2:8: X cannot be written in place of X: it reads other elements than the one that it writes; "
       "copy them to a stage first"},
      {after_x("output Y[i in 4, j in 4]: f32 = 1  output Z[i in 4]: f32 = X[i, i]  alias Y = X"),
       "my.op:2:75: Z reads X after Y has been written in its place"},
      {after_x("output Y[i in 4, j in 4]: f32 = 1  alias Y = X  output Z[i in 4]: f32 = X[i, i]"),
       "my.op:2:56: Z reads X after Y has been written in its place"},
      {after_x("update X[i in 2..5, j in 4] = 0"), "my.op:2:8: the range 2..5 is outside X, which is [4,4]"},
  });
}

TEST(Language, ReferenceOpsNameWhatIsWrong) {
  expect_errors({
      {"add shape=2,3,other=4", "add: the shapes [2,3] and [4] do not broadcast"},
      {"add shape=0,other=2", "add: the shapes [0] and [2] do not broadcast"},
      {"addmm m=2,n=3,k=4,c_shape=2,2,3,beta=0", "addmm: C is [2,2,3], which does not broadcast to [2,3]"},
      {"sliced_matmul m=16,n=16,k=16,box=0,8,0,17,0,8",
       "sliced_matmul: the box [0,8,0,17,0,8] is outside its matrix: top <= bottom <= 16 must hold"},
      {"conv2d n=1,h=2,w=9,c=1,f=1,kh=3,kw=3",
       "conv2d: the output is empty: the filter spans [3,3], and the padded image only [2,9]"},
      {"conv2d weights=oihw", "weights=oihw is not supported: weights takes one of ohwi, hwio"},
      {"gather shape=2,3,count=1,axis=-3", "gather: axis=-3 is out of range for the shape [2,3]"},
      {"matmul m=1,n=1", "matmul needs a value for k"},
      {"matmul m=-1", "m=-1 is not supported: m takes a whole number from 0 up"},
      {"elemany size=4", "elemany has no parameter size; it has: shape, dtype"},
      {"elemany shape=4,shape=5", "shape is given twice"},
  });
  EXPECT_EQ(program_of("add shape=0,3,other=1,3").tensors.back().shape, (Shape{0, 3}));
}

TEST(Language, HasLimits) {
  std::string doubling = "def g0(x) = x + x";
  for (int i = 1; i < 60; ++i) doubling += fmt::format(" def g{}(x) = g{}(g{}(x))", i, i - 1, i - 1);
  for (const auto& [text, message] : std::initializer_list<std::pair<std::string, const char*>>{
           {"let a = " + std::string(100000, '(') + "\n", "levels deep"},
           {"let a = " + std::string(100000, '-') + "\n", "levels deep"},
           {"def f(x) = f(x)  let a = f(1)\n", "uses itself"},
           {"param a = a  let b = a\n", "uses itself"},
           {after_x(doubling + " let a = g59(0.0)"), "steps to expand"},
           {after_x(doubling + " output Y[i in 4]: f32 = g59(X[i, i])"), "levels"},
           {"add shape=1000000000,1000000000,1000000000", "64 bits"},
       }) {
    const std::string error = error_of([&text = text] { program_of(text); });
    EXPECT_TRUE(error.ends_with(message)) << error;
  }
}

TEST(Language, ParamsAreWrittenAsInAReport) {
  EXPECT_EQ(program_of("bmm k=64 n=8 m=9 batch=96 tb=0 dtype=torch.bfloat16").params,
            "batch=96,m=9,n=8,k=64,dtype=bf16");
  const std::string conv = "n=1,h=8,w=8,c=3,f=4,kh=3,kw=1,stride=2,1,pad=1,dtype=f32";
  EXPECT_EQ(program_of("conv " + conv).params, conv);
}

TEST(Language, InputsGiveShapesAndTypes) {
  const auto infer = [](const char* op, const char* arguments, std::vector<Offer> offers) {
    std::string params;
    const std::string error =
        error_of([&] { params = instantiate(find_op(op), parse_assignments(arguments), offers).params; });
    return params.empty() ? error : params;
  };
  const Offer a{"a", {5, 2, 3}, Dtype::f16};
  EXPECT_EQ(infer("matmul", "tb=1", {a, {"b", {4, 3}, Dtype::f16}}), "batch_a=5,m=2,n=4,k=3,tb=1,dtype=f16");
  EXPECT_EQ(infer("matmul", "", {a, {"b", {4, 3}, Dtype::f16}}), "matmul: B must be [3,3], but b is [4,3]");
  EXPECT_EQ(infer("matmul", "", {a, {"b", {3, 4}, Dtype::f32}}), "matmul: B must be f16, but b holds f32");
  EXPECT_EQ(infer("matmul", "", {a, {"b", {3}, Dtype::f16}}), "matmul: b is [3], which has too few axes");
  EXPECT_EQ(infer("matmul", "", {a}), "matmul needs another --input, for B");
  EXPECT_EQ(infer("elemany", "", {a, a}), "with these parameters elemany takes 1 inputs (X), and not 2");
  EXPECT_EQ(infer("add", "dtype=bf16", {a, {"b", {3}, Dtype::f64}}), "shape=5,2,3,other=3,dtype=bf16");
  EXPECT_EQ(infer("elemany", "", {{"x", {3}, Dtype::f64}}),
            "elemany: x holds f64, and the types are f32, tf32, f16, bf16, f8e4m3, f8e5m2, i8, i32, u8, u16, "
            "u32; dtype=f32 converts it");
  EXPECT_EQ(infer("gather", "", {a, {"i", {3}, Dtype::f32}}), "gather: Indices must be i32, but i holds f32");
}

}  // namespace
}  // namespace kprof::gen
