// The checks themselves must be able to fail. The interpreter is compared with PyTorch in
// test_eval_command.py.

#include <cmath>

#include "gen/reference/interpreter.h"
#include "gen/reference/verify.h"
#include "tests/gen/cases.h"

namespace kprof::gen {
namespace {

TEST(Types, RoundToTheNearestAndToEven) {
  EXPECT_EQ(convert(2049, Type::f16), 2048);
  EXPECT_EQ(convert(2051, Type::f16), 2052);
  EXPECT_EQ(convert(65519, Type::f16), 65504);
  EXPECT_EQ(convert(-65520, Type::f16), -INFINITY);
  EXPECT_EQ(convert(0x1.8p-25, Type::f16), 0x1p-24);
  EXPECT_EQ(convert(257, Type::bf16), 256);
  EXPECT_EQ(convert(-1e20, Type::i32), INT32_MIN);
  EXPECT_EQ(convert(200.9, Type::i8), -56);
  EXPECT_EQ(convert(17, Type::f8e4m3), 16);
  EXPECT_EQ(convert(-INFINITY, Type::f8e4m3), -448);
  EXPECT_EQ(convert(0x1.8p-10, Type::f8e4m3), 0x1p-9);
  EXPECT_EQ(convert(61440, Type::f8e5m2), INFINITY);
  EXPECT_EQ(convert(-3, Type::u32), 0);
  EXPECT_EQ(convert(1e10, Type::u32), UINT32_MAX);
}

class Checked {
 public:
  Checked(const char* text, Data data) : program_(program_of(text)), inputs_(make_inputs(program_, data, 1)) {
    Interpreter interpreter(program_, inputs_);
    const int id = program_.ids_of(Role::output).front();
    Array& output = outputs_.emplace_back(program_.tensors[id].type, program_.tensors[id].shape);
    for (std::int64_t i = 0; i < output.size(); ++i) output.set(i, interpreter.element(id, i).value);
  }

  Array& output() { return outputs_.front(); }
  std::string mistake(std::int64_t max_steps = INT32_MAX) const {
    return Expectation(program_, inputs_, max_steps).compare(outputs_).mistake;
  }

 private:
  Program program_;
  std::vector<Array> inputs_;
  std::vector<Array> outputs_;
};

TEST(Verification, DemandsEqualityOnSmallIntegers) {
  Checked checked("matmul m=3,n=4,k=900,dtype=tf32", Data::small_integers);
  EXPECT_EQ(checked.mistake(), "");
  checked.output().set(6, std::nextafter(static_cast<float>(checked.output().get(6)), INFINITY));
  EXPECT_TRUE(checked.mistake().starts_with("Y[1,2] is "));
}

TEST(Verification, TellsTf32FromF32OnRandomData) {
  for (const std::string type : {"f32", "tf32"}) {
    Checked checked(("matmul m=3,n=4,k=64,dtype=" + type).c_str(), Data::random);
    EXPECT_EQ(checked.mistake(), "");
    checked.output().set(0, checked.output().get(0) + 1e-3);
    EXPECT_EQ(checked.mistake().empty(), type == "tf32");
  }
}

TEST(Verification, FindsAnElementThatWasNotWrittenOutsideItsSample) {
  Checked checked("add shape=100000", Data::random);
  std::fill_n(checked.output().bytes.begin() + 28, 4, unwritten);
  EXPECT_EQ(checked.mistake(0), "Y[7] was not written");
}

TEST(Verification, AsksAnyForBothAnswers) {
  EXPECT_EQ(Checked("elemany shape=50,50", Data::small_integers).output().get(0), 0);
  EXPECT_EQ(Checked("elemany shape=50,50", Data::random).output().get(0), 1);
}

}  // namespace
}  // namespace kprof::gen
