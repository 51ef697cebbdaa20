#include "tests/gen/cases.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "gen/reference/verify.h"
#include "gen/run/operands.h"
#include "os/environment.h"

namespace kprof::gen {
namespace {

const bool has_own_cache = [] {
  if (environment_value("KPROF_CACHE_DIR").empty()) set_environment("KPROF_CACHE_DIR", KPROF_TEST_CACHE);
  return true;
}();

std::string mistake_on(Device& device, const Kernel& kernel, Data data,
                       const std::vector<std::function<void()>>& settings) {
  const std::vector<Array> inputs = make_inputs(kernel.program, data, 1);
  const Expectation expectation(kernel.program, inputs, 20'000'000);
  for (const auto& set : settings) {
    set();
    const Comparison comparison = expectation.compare(evaluate(device, kernel, inputs));
    if (!comparison.passed()) return comparison.mistake;
  }
  return {};
}

/// Draws an op and its parameters.
class Drawer {
 public:
  explicit Drawer(std::mt19937& random) : random_(random) {}

  std::string text() {
    const std::string op = one_of({"matmul", "matmul", "addmm", "conv2d", "conv2d", "conv2d_grad",
                                   "sliced_matmul", "add", "gather", "nc1hwc0_to_nchw", "elemany"});
    const std::string dtype = one_of({"f32", "tf32", "f16", "f16", "bf16", "bf16", "i8", "u8", "f8e4m3"});
    add("dtype", dtype);
    if (op == "matmul" || op == "addmm") add_product();
    if (op == "matmul") add("batch", one_of({"", "", "2"}));
    if (op.starts_with("conv2d")) add_convolution();
    if (op == "conv2d") add("weights", one_of({"ohwi", "hwio"}));
    if (op == "conv2d_grad") add("of", one_of({"input", "weights"}));
    if (op == "matmul" || op == "conv2d") add_epilogue(dtype.size() == 2);
    if (op == "sliced_matmul") add_box();
    if (op == "nc1hwc0_to_nchw") add_blocked_image();
    if (op == "add" || op == "gather" || op == "elemany") add_shape(op == "add");
    if (op == "gather") add("axis", between(-3, 2));
    if (op == "gather") add("count", size(40));
    return fmt::format("{} {}", op, fmt::join(parts_, ","));
  }

 private:
  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  const char* one_of(std::initializer_list<const char*> words) {
    return words.begin()[random_() % words.size()];
  }
  /// Half of the sizes suit the vector loaders.
  int size(int most) {
    return between(0, 1) == 0 ? between(1, most) : 16 * between(1, std::max(most / 16, 1));
  }
  void add(const char* name, const auto& value) { parts_.push_back(fmt::format("{}={}", name, value)); }

  void add_product() {
    for (const char* name : {"m", "n"}) add(name, size(150));
    add("k", size(280));
    for (const char* name : {"ta", "tb"}) add(name, between(0, 1));
  }

  void add_convolution() {
    const int groups = between(0, 3) == 0 ? 2 : 1;
    for (const char* name : {"h", "w"}) add(name, between(5, 11));
    for (const char* name : {"c", "f"}) add(name, groups * size(40));
    for (const char* name : {"kh", "kw"}) add(name, between(1, 3));
    for (const char* name : {"n", "stride", "dilation"}) add(name, between(1, 2));
    add("pad", one_of({"0", "1", "2,0"}));
    add("groups", groups);
  }

  void add_epilogue(bool is_integer) {
    for (const char* name : {"bias", "residual"}) add(name, between(0, 1));
    add("act", is_integer ? one_of({"none", "relu"}) : one_of({"none", "relu", "gelu", "silu"}));
  }

  void add_box() {
    parts_.emplace_back("m=96,n=96,k=96,box=");
    for (int i = 0; i < 6; ++i) parts_.push_back(std::to_string(size(48) + i % 2 * 48));
  }

  void add_blocked_image() {
    for (const char* name : {"n", "c1", "h"}) add(name, between(1, 3));
    for (const char* name : {"w", "c0"}) add(name, size(70));
  }

  void add_shape(bool has_other) {
    std::array sizes{size(40), size(200)};
    add("shape", fmt::format("3,{}", fmt::join(sizes, ",")));
    if (!has_other) return;
    for (int& each : sizes) each = between(0, 1) == 0 ? each : 1;
    add("other", fmt::format("{},{}", sizes[0], sizes[1]));
    add("inplace", between(0, 1));
  }

  std::mt19937& random_;
  std::vector<std::string> parts_;
};

}  // namespace

Program program_of(const std::string& text) {
  const std::size_t last_line = text.rfind('\n');
  if (last_line != std::string::npos)
    return instantiate({"my.op", text.substr(0, last_line)}, parse_assignments(text.substr(last_line)));
  return instantiate(find_op(text.substr(0, text.find(' '))),
                     parse_assignments(text.substr(std::min(text.find(' '), text.size()))));
}

Kernel kernel_of(const std::string& text, std::string_view target, std::string_view schedule) {
  const Program program = program_of(text);
  const Target chosen = parse_target(target, 2);
  return generate(program, chosen,
                  matching_schedules(list_schedules(program, chosen), schedule).front().schedule);
}

Kernel for_this_cpu(Kernel kernel) {
  if (!kernel.target.is_gpu() && !runs_here(kernel.target))
    kernel.target = {.processors = kernel.target.processors};
  return kernel;
}

std::string error_of(const std::function<void()>& work) try {
  work();
  return "no error";
} catch (const Error& error) {
  return error.what();
}

std::string mistake_of(Device& device, const Kernel& kernel) {
  return mistake_on(device, kernel, Data::small_integers, {[] {}}) +
         mistake_on(device, kernel, Data::random, {[] {}});
}

std::string mistake_of(const Kernel& kernel) {
  if (!kernel.target.is_gpu()) return mistake_of(*open_device(kernel.target), kernel);
  Emulator emulator;
  if (kernel.schedule.stream_k) emulator.multiprocessors = kernel.schedule.cluster ? 10 : 7;
  const auto with = [&](Timing timing, bool reverses) {
    return [&emulator, timing, reverses] {
      std::tie(emulator.timing, emulator.reverses_warps) = std::pair(timing, reverses);
    };
  };
  std::string mistake = mistake_on(emulator, kernel, Data::small_integers,
                                   {with(Timing::early, false), with(Timing::late, true)});
  mistake += mistake_on(emulator, kernel, Data::random, {with(Timing::mixed, false)});
  return emulator.banks.conflicts() == 0 ? mistake : mistake + "bank conflicts";
}

std::vector<Case> all_cases() {
  return {
      {"matmul_f32", "matmul m=67,n=45,k=91"},
      {"matmul_tf32_transposed", "matmul m=70,n=72,k=100,ta=1,tb=1,dtype=tf32"},
      {"matmul_f16", "matmul m=150,n=136,k=200,dtype=f16"},
      {"matmul_bf16_gelu_residual", "matmul m=136,n=67,k=72,ta=1,tb=1,bias=1,act=gelu,residual=1,dtype=bf16"},
      {"matmul_i8", "matmul m=33,n=40,k=272,tb=1,dtype=i8"},
      {"matmul_broadcast_batches", "matmul batch_a=2,1,batch_b=3,m=9,n=24,k=17,dtype=f16"},
      {"matmul_skinny", "matmul m=1,n=72,k=2056,tb=1,act=silu,dtype=bf16"},
      {"matmul_by_a_vector", "matmul m=70,n=1,k=333"},
      {"matmul_without_depth", "matmul m=3,n=5,k=0,bias=1"},
      {"addmm", "addmm m=37,n=48,k=64,c_shape=37,1,alpha=0.5,beta=-2,act=relu,dtype=f16"},
      {"sliced_matmul", "sliced_matmul m=16,n=16,k=16,box=0,8,0,8,0,8"},
      {"sliced_matmul_inside", "sliced_matmul m=40,n=48,k=96,box=8,45,3,29,16,83,dtype=bf16"},
      {"conv_ohwi", "conv2d n=2,h=9,w=10,c=32,f=40,kh=3,kw=3,pad=1,bias=1,act=relu,dtype=f16"},
      {"conv_hwio",
       "conv2d n=1,h=12,w=11,c=16,f=24,kh=3,kw=2,stride=2,pad=2,dilation=2,weights=hwio,out=f32,dtype=bf16"},
      {"conv_f32", "conv2d n=2,h=8,w=7,c=20,f=19,kh=3,kw=3,pad=1,0,stride=1,2"},
      {"conv_stem", "conv2d n=1,h=18,w=18,c=3,f=16,kh=7,kw=7,stride=2,pad=3,accum=f16,out=f32,dtype=f16"},
      {"conv_i8_grouped", "conv2d n=1,h=6,w=6,c=32,f=16,kh=3,kw=3,pad=1,groups=2,dtype=i8"},
      {"conv_depthwise", "conv2d n=2,h=7,w=7,c=24,f=24,kh=3,kw=3,pad=1,groups=24,dtype=f16"},
      {"conv_input_gradient", "conv2d_grad n=2,h=8,w=9,c=16,f=24,kh=3,kw=3,stride=2,pad=1,dtype=f16"},
      {"conv_weight_gradient",
       "conv2d_grad of=weights,n=2,h=8,w=9,c=16,f=24,kh=3,kw=2,stride=2,1,pad=1,dtype=bf16"},
      {"gather_rows", "gather shape=5,30,72,count=11,axis=1,dtype=f16"},
      {"gather_last_axis", "gather shape=7,33,count=50,axis=-1,dtype=i8"},
      {"elemany", "elemany shape=1024,512"},
      {"nc1hwc0_to_nchw", "nc1hwc0_to_nchw n=2,c1=3,h=5,w=15,c0=20"},
      {"nc1hwc0_to_nchw_f16", "nc1hwc0_to_nchw n=1,c1=2,h=8,w=9,c0=16,dtype=f16"},
      {"add_broadcast", "add shape=5,1,67,other=9,1,other_dtype=f16"},
      {"mul_in_place", "mul shape=40,other=13,40,inplace=2,dtype=bf16"},
      {"add_empty", "add shape=0,3,other=1,3"},
      {"softmax", R"(
         input X: f16[37, 300]
         stage Most[i in 37]: f32 = max(X[i, j] for j in 300)
         stage Total[i in 37]: f32 = sum(exp(X[i, j] - Most[i]) for j in 300)
         output Y[i in 37, j in 300]: f16 = exp(X[i, j] - Most[i]) / Total[i]
         )"},
      {"several_updates", R"(
         input P: f32[100]  input M: f32[100]  input G: bf16[100]
         update M[i in 100] = 0.9 * M[i] + 0.1 * G[i]
         update P[i in 10..90] = P[i] - tanh(M[i]) / sqrt(abs(G[i]) + 1) + log(2 + G[i] * G[i])
         )"},
      {"transposed_in_place", R"(
         input X: i32[33, 33]
         stage T[i in 33, j in 33]: i32 = X[j, i] // 3 + X[j, i] % 5 * (i - j)
         update X[i in 33, j in 33] = T[i, j]
         )"},
      {"quantised_weights", R"(
         input X: f16[20, 96]  input W: i8[40, 96] @constant  input Scale: f32[40] @constant  input Rows: i32[24]
         stage Real[j in 40, l in 96]: f16 = W[j, l] * Scale[j] / 16
         output Y[i in 24, j in 40]: f32 = sum(X[Rows[i], l] * Real[j, l] for l in 96)
         )"},
      {"zero_points", R"(
         input X: f16[20, 37]  input W: f16[24, 37]
         output Y[i in 20, j in 24]: f32 = sum((X[i, l] - 1) * (W[j, l] + 2) for l in 37)
         )"},
      {"reduction_as_index", R"(
         input X: f32[9]  input Flags: i8[33, 8]
         output Y[i in 33]: f32 = X[sum(1 if Flags[i, j] > 0 else 0 for j in 8)]
         )"},
      {"large_integers", R"(
         input X: i32[70]
         output Y[i in 70]: i32 = (X[i] * 1000000007 * 65537 + 2147483647) // 3 + i * 100000000
         )"},
      {"like_terms", R"(
         input X: f32[3, 20000]
         output Y[i in 3]: f32 = sum(0.1 + X[i, j] * 0 for j in 20000)
         )"},
      {"offset_rows", R"(
         input X: f32[40, 5]  input First: i32[30]  input Back: i8[30]
         output Y[i in 30, k in 4, j in 5]: f32 = X[2 * First[i] + k + 3, j] - X[k - Back[i], j]
         )"},
      {"bit_operations", R"(
         input X: i32[70]  input U: u32[70]  input B: u8[70]  input H: u16[70]
         output Y[i in 70]: i32 = (X[i] >> B[i] % 40 - 3 ^ ~H[i] << i % 35) + (X[i] & 0xF0 | i & 5) + [3, -1, 4, 1][B[i] >> 6]
         output Z[i in 70]: u32 = max(U[i] * 2654435761 >> B[i] % 34, U[i] // 7 - 5) ^ -U[i] % 1000 + X[i]
         output F[i in 70]: f32 = U[i] if U[i] & 1 == 1 or U[i] > 0x80000000 else i32(U[i]) + u16(X[i]) + u8(X[i])
         )"},
      {"matmul_fp8", "matmul m=20,n=24,k=70,tb=1,dtype=f8e4m3,out=f8e5m2"},
      {"matmul_u8", "matmul m=20,n=24,k=70,dtype=u8"},
      {"pooling", R"(
         input X: bf16[9, 9, 24]
         output Y[y in 5, x in 5, c in 24]: i8 = i8(40 * min(
             X[2 * y + r, 2 * x + s, c] if 0 <= 2 * y + r < 9 and not (2 * x + s < 0 or 2 * x + s > 8) else inf
             for r in -1..2, s in -1..2))
         )"},
  };
}

Kernel draw_kernel(std::mt19937& random, std::string_view target) {
  const Program program = program_of(Drawer(random).text());
  const Target chosen = parse_target(target, 1 + static_cast<int>(random() % 3));
  Candidates candidates = list_schedules(program, chosen);
  const auto is_mma = [](const Candidate& each) { return each.schedule.main_loop() == Loop::mma; };
  if (chosen.has_wgmma) std::erase_if(candidates, is_mma);
  return generate(program, chosen, candidates[random() % candidates.size()].schedule);
}

}  // namespace kprof::gen
