// A kernel that was compiled for many rows, and is given fewer.

#include "core/text.h"
#include "gen/reference/verify.h"
#include "gen/run/operands.h"
#include "tests/gen/cases.h"

namespace kprof::gen {
namespace {

constexpr std::int64_t few_rows = 17;  // which leaves tiles of 8 and of 16 one row

/// Its parameter `size` is the number of rows.
struct Varying {
  const char* name;
  const char* op;
  const char* size;
  const char* others;
  const char* schedule = "";

  Source source() const { return contains(op, " ") ? Source{"my.op", op} : find_op(op); }

  Program with_rows(std::int64_t rows) const {
    return instantiate(source(), parse_assignments(fmt::format("{}={},{}", size, rows, others)));
  }

  Kernel kernel() const {
    std::vector<Offer> offers;
    const Program fixed = with_rows(few_rows);
    for (const int id : fixed.ids_of(Role::input)) {
      const Tensor& input = fixed.tensors[id];
      offers.push_back({input.name, input.shape, parse_dtype(name_of(input.type))});
    }
    const Program program = instantiate(source(), parse_assignments(others), offers, Rows::vary);
    const Target target = parse_target("sm_90a");
    return generate(program, target,
                    matching_schedules(list_schedules(program, target), schedule)[0].schedule);
  }
};
std::ostream& operator<<(std::ostream& out, const Varying& each) { return out << each.name; }

constexpr auto cases = std::to_array<Varying>({
    {"map", "gated", "outer", "n=20,dtype=f16"},
    {"transpose", "param m, n  input X: f32[m, n, 9]  output Y[i in m, k in 9, j in n]: f32 = X[i, j, k]",
     "m", "n=12"},
    {"reduction_along_depth",
     "param m, n  input X: f32[m, n]  output Y[i in m]: f32 = max(X[i, j] for j in n)", "m", "n=600",
     "split=3"},
    {"reduction_of_runs",
     "param m, n  input X: f32[m, 5, n]  output Y[i in m, j in n]: f32 = sum(X[i, l, j] for l in 5)", "m",
     "n=12"},
    {"rows", "layer_norm", "outer", "n=40", "tile_n=16"},
    {"rows_of_several_warps", "softmax", "outer", "n=256", "tile_n=256"},
    {"fma", "swiglu", "outer", "n=20,k=33", "loop=fma"},
    {"mma", "swiglu", "outer", "n=24,k=136,dtype=f16", "loop=mma,split=2"},
    {"repacked_rows", "swiglu", "outer", "n=24,k=35,dtype=f16", "loop=mma,pack=1"},
    {"wgmma", "swiglu", "outer", "n=72,k=64,dtype=bf16", "loop=wgmma,tile_m=64,tile_n=64,pack=1"},
    {"batches_by_wgmma",
     "param b, k  input A: f16[b, 8, k]  input B: f16[b, 8, k]  "
     "output Y[h in b, i in 8, j in 8]: f32 = sum(A[h, i, l] * B[h, j, l] for l in k)",
     "b", "k=16", "loop=wgmma,tile_m=64,tile_n=32"},
    {"decode", "quantized_matmul", "outer", "n=20,k=128", "loop=decode,tile_m=8"},
    {"decode_mma", "quantized_matmul", "outer", "n=20,k=128,dtype=f16", "loop=decode_mma,tile_m=16"},
    {"attention", "attention", "batch", "heads=1,queries=3,keys=9,d=8", "loop=attention"},
    {"attention_mma", "attention", "batch", "heads=1,queries=3,keys=9,d=8,dtype=f16",
     "loop=attention_mma,tile_m=16"},
});

class CudaVaryingRows : public testing::TestWithParam<Varying> {};

/// The emulator stops at an access beyond the rows that it is told of.
TEST_P(CudaVaryingRows, EqualTheInterpreterAndTouchNoOthers) {
  const Kernel kernel = GetParam().kernel();
  ASSERT_GT(kernel.program.capacity, few_rows);
  const Program few = GetParam().with_rows(few_rows);
  const std::vector<Array> inputs = make_inputs(few, Data::random, 1);
  Emulator emulator;
  emulator.rows = few_rows;
  Operands operands(emulator, few);
  operands.reset(inputs);
  emulator.load(kernel)(operands.arguments())();
  EXPECT_EQ(Expectation(few, inputs, INT32_MAX).compare(operands.outputs()).mistake, "");
}

INSTANTIATE_TEST_SUITE_P(, CudaVaryingRows, testing::ValuesIn(cases), testing::PrintToStringParamName());

}  // namespace
}  // namespace kprof::gen
