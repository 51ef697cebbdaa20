#include "tests/gen/hopper_cases.h"

#include <fmt/format.h>

namespace kprof::gen {
namespace {

constexpr const char* scaled_columns = R"(
param m, n, k
input A: f8e5m2[m, k]  input B: f8e5m2[k, n] @constant  input S: f32[(k + 127) // 128, n // 32] @constant
output Y[i in m, j in n]: f32 = sum(A[i, l] * B[l, j] * S[l // 128, j // 32] for l in k)
m=70,n=96,k=272)";

constexpr const char* dilated_sequence = R"(
param n
input X: bf16[2, n, 64]  input W: bf16[72, 3, 64] @constant
output Y[b in 2, t in n, f in 72]: bf16 =
    sum((X[b, t - 4 * r, c] if t >= 4 * r else 0) * W[f, r, c] for r in 3, c in 64)
n=90)";

}  // namespace

std::vector<HopperCase> hopper_cases() {
  const std::string tall = "matmul m=650,n=136,k=200,tb=1,bias=1,";
  const std::string deep = "matmul m=150,n=200,k=712,";
  const std::string image = "conv2d n=2,h=11,w=9,";
  return {
      {"staged", tall + "act=gelu,dtype=f16",
       "tile_m=128,tile_n=192,ping_pong=0,split=0,stream_k=0,cluster=0", "evaluate_pair(float"},
      {"boxes_reused", "matmul m=300,n=264,k=64,act=silu,dtype=bf16",
       "tile_m=128,tile_n=256,stages=4,stream_k=0,cluster=0", "staged_boxes = 2"},
      {"staged_addend", tall + "act=relu,residual=1,batch=2,dtype=bf16",
       "tile_m=256,tile_n=64,stages=4,ping_pong=0,split=0,stream_k=0,cluster=0", "stages_addend = true"},
      {"addend_in_place", "sliced_matmul m=160,n=160,k=160,box=8,80,16,146,8,88,dtype=f16",
       "tile_n=64,split=0,stages=3", "stages_addend = true"},
      {"ping_pong", tall + "act=gelu_tanh,residual=1,dtype=bf16",
       "ping_pong=1,tile_m=128,tile_n=128,stages=3,stream_k=0,cluster=0", "stages_addend = true"},
      {"ping_pong_unstaged", "matmul m=330,n=130,k=144,tb=1,dtype=i8",
       "ping_pong=1,tile_m=64,tile_n=128,stream_k=0,cluster=0", "staged_boxes = 0"},
      {"ping_pong_gathers", "conv2d n=4,h=11,w=9,c=24,f=64,kh=3,kw=3,pad=1,dtype=f16",
       "ping_pong=1,tile_n=64,tile_m=128,stream_k=0", "Loader::cp_async;"},
      {"stream_k", deep + "bias=1,residual=1,dtype=f16",
       "tile_m=128,tile_n=128,ping_pong=0,stream_k=4,cluster=0", "stream_k = 4"},
      {"stream_k_and_whole_tiles", deep + "tb=1,dtype=i8", "tile_m=64,tile_n=64,pack=1,stream_k=2,cluster=0",
       "stream_k = 2"},
      {"stream_k_few_rows", "matmul m=5,n=100,k=1600,tb=1,dtype=bf16",
       "tile_n=64,tile_m=64,stages=12,stream_k=8", "lines = 8;"},
      {"cluster_shares_b", "matmul m=330,n=264,k=136,dtype=f16",
       "tile_m=128,tile_n=128,ping_pong=0,stream_k=0,cluster=2,stages=3", "cluster_m = 2"},
      {"cluster_shares_a", "matmul m=256,n=192,k=136,ta=1,tb=1,bias=1,out=f32,dtype=bf16",
       "tile_m=128,tile_n=64,ping_pong=0,stream_k=0,cluster=2", "cluster_n = 2"},
      {"all_together", "matmul m=330,n=264,k=328,tb=1,residual=1,dtype=bf16",
       "ping_pong=1,tile_m=64,tile_n=128,stream_k=2,cluster=2,stages=4", "stages_addend = true"},
      {"im2col", image + "c=64,f=72,kh=3,kw=3,pad=1,dtype=f16", "tile_m=128,split=0,cluster=0",
       "Loader::im2col;"},
      {"im2col_strided", image + "c=64,f=136,kh=3,kw=2,pad=2,1,stride=1,2,dilation=2,1,dtype=bf16",
       "tile_m=128,tile_n=64,cluster=2", "Loader::im2col;"},
      {"im2col_one_tap", image + "c=40,f=64,kh=1,kw=1,stride=2,dtype=f16", "split=0", "Loader::im2col;"},
      {"im2col_tf32", image + "c=32,f=40,kh=2,kw=3,pad=1,dtype=tf32", "split=0", "Loader::im2col;"},
      {"im2col_gradient", "conv2d_grad n=1,h=9,w=8,c=64,f=64,kh=3,kw=3,pad=1,of=input,dtype=f16",
       "split=0,pack=0", "Loader::im2col;"},
      {"im2col_sequence", dilated_sequence, "split=0", "Loader::im2col;"},
      {"stem", "conv2d n=2,h=20,w=18,c=3,f=64,kh=7,kw=7,stride=2,pad=3,bias=1,dtype=f16", "pack=2",
       "Loader::im2col;"},
      {"fp8", "matmul m=140,n=200,k=400,tb=1,dtype=f8e4m3,out=bf16", "tile_m=128,tile_n=192,split=0",
       "promotes = true"},
      {"fp8_block_scales", "scaled_matmul m=270,n=328,k=384", "tile_m=256,tile_n=128,cluster=2,stream_k=0",
       "scale_columns = 128"},
      {"fp8_ragged_scales", "scaled_matmul m=70,n=392,k=400", "tile_m=128,tile_n=192,split=0",
       "scale_columns = 64"},
      {"fp8_stream_k", "scaled_matmul m=1,n=136,k=640", "tile_m=64,tile_n=128,stream_k=2", "promotes = true"},
      {"fp8_packed_scales", scaled_columns, "pack=1,tile_n=64,split=2", "scale_columns = 32"},
  };
}

Kernel draw_hopper_kernel(std::mt19937& random) {
  const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  const auto one_of = [&](std::initializer_list<const char*> words) {
    return words.begin()[random() % words.size()];
  };
  std::string text = one_of({"matmul ", "matmul ", "matmul ", "conv2d ", "conv2d ", "scaled_matmul "});
  const auto add = [&](const char* name, const auto& value) { text += fmt::format("{}={},", name, value); };
  if (text == "conv2d ") {
    for (const char* name : {"h", "w"}) add(name, between(6, 13));
    for (const char* name : {"kh", "kw"}) add(name, between(1, 3));
    for (const char* name : {"n", "stride", "dilation"}) add(name, between(1, 2));
    add("pad", one_of({"0", "1", "2,0", "0,3"}));
    add("c", one_of({"3", "32", "64", "64"}));
    add("f", 8 * between(1, 20));
  } else {
    add("m", between(0, 3) == 0 ? between(1, 60) : 8 * between(1, 40));
    add("n", 8 * between(1, 36));
    add("k", 16 * between(1, 32));
  }
  if (text.starts_with("matmul")) add(one_of({"ta", "tb", "tb"}), between(0, 1));
  if (!text.starts_with("scaled")) {
    for (const char* name : {"bias", "residual"}) add(name, between(0, 1));
    const char* type = one_of({"f16", "f16", "bf16", "bf16", "tf32", "i8", "f8e4m3"});
    add("act", *type == 'i' ? "relu" : one_of({"none", "gelu", "gelu_tanh", "silu"}));
    add("dtype", type);
  }
  text.pop_back();
  const Program program = program_of(text);
  const Target target = parse_target("sm_90a");
  const Candidates all = matching_schedules(list_schedules(program, target), "loop=wgmma");
  return generate(program, target, all[random() % all.size()].schedule);
}

}  // namespace kprof::gen
