// Which ops can take any number of rows, and that a CPU's kernel for them then does.

#include "core/text.h"
#include "gen/cpu/backend.h"
#include "gen/reference/verify.h"
#include "gen/run/compilers.h"
#include "gen/run/host_device.h"
#include "gen/run/operands.h"
#include "tests/gen/cases.h"

namespace kprof::gen {
namespace {

/// A built-in op or the text of one, whose parameter `size` is given only by its data.
struct Open {
  const char* op;
  const char* size;
  const char* others;

  Source source() const { return contains(op, " ") ? Source{"my.op", op} : find_op(op); }

  Program fixed(std::string_view rows) const {
    return instantiate(source(), parse_assignments(fmt::format("{}={},{}", size, rows, others)));
  }

  Program varying(std::string_view rows = "4") const {
    std::vector<Offer> offers;
    const Program first = fixed(rows);
    for (const int id : first.ids_of(Role::input))
      offers.push_back({"", first.tensors[id].shape, parse_dtype(name_of(first.tensors[id].type))});
    return instantiate(source(), parse_assignments(others), offers, Rows::vary);
  }
};

TEST(VaryingRows, AreAllTheLeadingAxesThatAllowIt) {
  const Program norm = Open{"rms_norm", "outer", "n=8"}.varying("2,1,5");
  EXPECT_EQ(norm.row_axes, 3);
  EXPECT_EQ(transformed(norm.tensors, [](const Tensor& each) { return each.has_rows ? 'y' : 'n'; }),
            (std::vector{'y', 'n', 'y', 'y'}));
  EXPECT_EQ((Open{"attention", "batch", "heads=2,queries=5,d=8"}.varying().row_axes), 1);
}

TEST(VaryingRows, AreRefusedWhereAResultDependsOnTheirNumberOrOnOtherRows) {
  for (const char* value : {"X[i, j] / m", "X[i, j] if m != 7 else 0", "X[0, j]", "X[i, j] + i",
                            "sum(X[r, j] for r in m)", "X[i, j] * same", "X[i, i32(X[0, 0]) & 1]"}) {
    const std::string text = fmt::format(
        "param m, n  input X: f32[m, n]  let same = m  output Y[i in m, j in n]: f32 = {}", value);
    EXPECT_FALSE((Open{text.c_str(), "m", "n=3"}.varying().varies())) << value;
  }
  EXPECT_FALSE((Open{
      "param m  input X: f32[m, 2]  require m % 2 == 0, \"odd\"  output Y[i in m]: f32 = X[i, 1]", "m", ""}
                    .varying()
                    .varies()));
}

/// Prepares once, and then runs for each number of rows, the last of which is beyond the capacity.
void expect_any_rows(const Open& open) {
  const Program program = open.varying();
  ASSERT_TRUE(program.varies()) << open.op;
  const Target target = parse_target("cpu", 2);
  const Kernel kernel = generate(program, target, list_schedules(program, target)[0].schedule);
  std::string arguments;
  for (std::size_t i = 0; i < kernel.argument_count(); ++i) arguments += fmt::format("Any{{all[{}]}}, ", i);
  const std::string caller = fmt::format(
      "struct Any {{ void* p; template <class T> operator T*() const {{ return (T*)p; }} }};\n"
      "extern \"C\" void call(void* const* all, long long rows, void* workspace) {{\n"
      "  {0}_prepare({1}rows, workspace);  {0}({1}rows, workspace); }}",
      kernel.entry_point(), arguments);
  auto* const call = reinterpret_cast<void (*)(void* const*, std::int64_t, void*)>(
      load_function(compile_for_host(kernel.source() + caller, cpu_flags(target)), "call"));

  HostDevice device(target);
  const Memory workspace = device.allocate(kernel.workspace_bytes());
  for (const std::int64_t rows : Shape{0, 1, 2, 3, 5, 11, 17, program.capacity + 7}) {
    const Program fixed = open.fixed(std::to_string(rows));
    const std::vector<Array> inputs = make_inputs(fixed, Data::random, 1);
    Operands operands(device, fixed);
    operands.reset(inputs);
    call(operands.arguments().data(), rows, workspace.get());
    EXPECT_EQ(
        operands.damage(inputs) + Expectation(fixed, inputs, 2'000'000).compare(operands.outputs()).mistake,
        "")
        << open.op << " with " << rows << " rows";
  }
}

TEST(VaryingRows, WorkInMapsAndReductions) {
  expect_any_rows({"gated", "outer", "n=20,dtype=bf16"});
  expect_any_rows(
      {"param m, n  input X: f32[m, n, 9]  output Y[i in m, k in 9, j in n]: f32 = X[i, j, k]", "m", "n=12"});
  expect_any_rows(
      {"param m, n  input X: f32[m, n]  output Y[i in m]: f32 = max(X[i, j] for j in n)", "m", "n=60"});
  expect_any_rows({"layer_norm", "outer", "n=70"});
}

TEST(VaryingRows, WorkInProducts) {
  expect_any_rows({"swiglu", "outer", "n=20,k=33"});
  expect_any_rows({"matmul", "m", "n=50,k=40,dtype=f16"});
  expect_any_rows(
      {"param b  input W: f32[7, 20] @constant  input X: f32[b, 20, 9]  "
       "output Y[i in b, j in 7, c in 9]: f32 = sum(W[j, l] * X[i, l, c] for l in 20)",
       "b", ""});
}

TEST(VaryingRows, WorkInAttentionAndWithLowBitWeights) {
  expect_any_rows({"attention", "batch", "heads=2,queries=3,keys=9,d=8"});
  expect_any_rows({"quantized_matmul", "outer", "n=20,k=128"});
}

}  // namespace
}  // namespace kprof::gen
