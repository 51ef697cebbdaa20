#include "bench/suites.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/text.h"

namespace kprof::bench {
namespace {

constexpr std::string_view resnet_layers = R"(
  conv2d h=224,w=224,c=3,f=64,kh=7,kw=7,stride=2,pad=3
  conv2d h=56,w=56,c=64,f=64,kh=3,kw=3,pad=1
  conv2d h=56,w=56,c=64,f=256,kh=1,kw=1
  conv2d h=56,w=56,c=256,f=64,kh=1,kw=1
  conv2d h=56,w=56,c=128,f=128,kh=3,kw=3,stride=2,pad=1
  conv2d h=28,w=28,c=128,f=128,kh=3,kw=3,pad=1
  conv2d h=28,w=28,c=512,f=1024,kh=1,kw=1,stride=2
  conv2d h=14,w=14,c=256,f=256,kh=3,kw=3,pad=1
  conv2d h=14,w=14,c=1024,f=256,kh=1,kw=1
  conv2d h=7,w=7,c=512,f=512,kh=3,kw=3,pad=1
  conv2d h=7,w=7,c=512,f=2048,kh=1,kw=1)";

constexpr std::string_view memory_bound = R"(
  elemany shape=1024,512
  nc1hwc0_to_nchw n=2,c1=32,h=16,w=512,c0=128
  gather shape=50257,768,count=8192
  add shape=4096,4096
  add shape=4096,4096,other=4096,dtype=bf16
  mul shape=4096,4096,other=4096,1,inplace=1,dtype=f16)";

constexpr auto suites = std::to_array<Suite>({
    {"square",
     "Square products",
     {"", R"(
  matmul m=256,n=256,k=256
  matmul m=512,n=512,k=512
  matmul m=1024,n=1024,k=1024
  matmul m=2048,n=2048,k=2048)"},
     {"dtype=bf16", R"(
  matmul m=4096,n=4096,k=4096
  matmul m=8192,n=8192,k=8192)"}},
    {"prefill",
     "A language model's layers on a prompt: GPT-2 on a CPU, Llama 3 8B on a GPU",
     {"m=512,tb=1", R"(
  matmul n=2304,k=768
  matmul n=768,k=3072
  matmul batch=12,n=512,k=64
  matmul batch=12,n=64,k=512,tb=0)"},
     {"m=4096,tb=1,dtype=bf16", R"(
  matmul n=6144,k=4096
  matmul n=4096,k=4096
  matmul n=28672,k=4096
  matmul n=4096,k=14336)"}},
    {"decode",
     "Such layers on a few tokens at a time",
     {"tb=1", R"(
  matmul m=1,n=4096,k=4096
  matmul m=4,n=2304,k=768
  matmul m=8,n=768,k=3072
  matmul m=16,n=4096,k=4096
  matmul m=32,n=3072,k=768)"},
     {"tb=1,dtype=bf16", R"(
  matmul m=1,n=6144,k=4096
  matmul m=8,n=4096,k=4096
  matmul m=32,n=28672,k=4096
  matmul m=64,n=4096,k=14336)"}},
    {"resnet", "Layers of ResNet-50", {"n=1", resnet_layers}, {"n=128,dtype=f16", resnet_layers}},
    {"fused",
     "Products with an epilogue",
     {"bias=1", R"(
  matmul m=512,n=3072,k=768,tb=1,act=gelu
  matmul m=512,n=768,k=768,tb=1,residual=1
  matmul m=128,n=2048,k=512,tb=1,act=silu
  conv2d n=1,h=28,w=28,c=128,f=512,kh=1,kw=1,act=relu,residual=1)"},
     {"bias=1,dtype=bf16", R"(
  matmul m=8192,n=3072,k=768,tb=1,act=gelu_tanh
  matmul m=8192,n=768,k=3072,tb=1,residual=1
  matmul m=4096,n=14336,k=4096,tb=1,act=silu
  conv2d n=128,h=28,w=28,c=128,f=512,kh=1,kw=1,act=relu,residual=1)"}},
    {"fp8",
     "Products in fp8: DeepSeek-V3's with block scales, and Llama 3 8B's without; smaller on a CPU",
     {"dtype=f8e4m3,out=bf16", R"(
  scaled_matmul m=16,n=1792,k=512
  scaled_matmul m=256,n=1024,k=1792
  matmul m=256,n=1536,k=1024,tb=1)"},
     {"dtype=f8e4m3,out=bf16", R"(
  scaled_matmul m=4096,n=7168,k=2048
  scaled_matmul m=4096,n=4096,k=7168
  scaled_matmul m=4096,n=24576,k=1536
  scaled_matmul m=128,n=7168,k=16384
  matmul m=4096,n=6144,k=4096,tb=1
  matmul m=4096,n=4096,k=14336,tb=1)"}},
    {"memory", "The memory-bound ops", {"", memory_bound}, {"", memory_bound}},
    {"rows",
     "Softmax, norms and gates of language and vision models",
     {"", R"(
  softmax outer=12,197,n=197
  softmax outer=16,n=50257
  softmax outer=8,512,n=512,dtype=bf16
  rms_norm outer=512,n=4096
  rms_norm outer=512,n=2048,dtype=bf16
  layer_norm outer=8,197,n=768
  layer_norm outer=1024,n=1024,dtype=bf16
  gated outer=128,n=11008)"},
     {"dtype=bf16", R"(
  softmax outer=64,12,197,n=197
  softmax outer=256,n=128256,dtype=f32
  softmax outer=32,1024,n=1024
  rms_norm outer=16384,n=4096
  layer_norm outer=256,197,n=768
  layer_norm outer=8192,n=8192
  gated outer=4096,n=14336)"}},
    {"swiglu",
     "A language model's gated pair of products",
     {"", R"(
  swiglu outer=1,n=8192,k=2048
  swiglu outer=8,n=4864,k=896
  swiglu outer=32,n=5632,k=2048
  swiglu outer=128,n=1536,k=576
  swiglu outer=512,n=2048,k=768)"},
     {"n=14336,k=4096,dtype=bf16", R"(
  swiglu outer=1
  swiglu outer=32
  swiglu outer=512
  swiglu outer=4096)"}},
    {"attention",
     "Attention: plain, causal, windowed, with grouped queries, and on one token",
     {"batch=1", R"(
  attention batch=4,heads=12,queries=197,d=64
  attention heads=12,queries=512,d=64,causal=1
  attention heads=4,queries=2048,d=64,causal=1
  attention heads=8,queries=1024,d=64,causal=1,window=256
  attention heads=8,kv_heads=2,queries=1024,d=128,causal=1
  attention heads=32,kv_heads=8,queries=1,keys=2048,d=128)"},
     {"dtype=bf16", R"(
  attention batch=64,heads=12,queries=197,d=64
  attention batch=8,heads=16,queries=2048,d=64,causal=1
  attention batch=2,heads=32,kv_heads=8,queries=4096,d=128,causal=1
  attention batch=1,heads=32,kv_heads=8,queries=8192,d=128,causal=1,window=1024
  attention batch=32,heads=32,kv_heads=8,queries=1,keys=4096,d=128)"}},
    {"low_bit",
     "Products of 1 to 16 rows with 4-bit weights",
     {"", R"(
  quantized_matmul outer=1,n=4096,k=4096
  quantized_matmul outer=1,n=11008,k=4096,zeros=1
  quantized_matmul outer=2,n=4096,k=4096
  quantized_matmul outer=4,n=2048,k=8192
  quantized_matmul outer=8,n=4096,k=4096
  quantized_matmul outer=16,n=4096,k=4096)"},
     {"dtype=f16", R"(
  quantized_matmul outer=1,n=28672,k=4096
  quantized_matmul outer=1,n=8192,k=28672,zeros=1
  quantized_matmul outer=2,n=8192,k=8192
  quantized_matmul outer=4,n=4096,k=14336
  quantized_matmul outer=8,n=28672,k=4096
  quantized_matmul outer=16,n=8192,k=8192)"}},
});

}  // namespace

std::span<const Suite> all_suites() { return suites; }

std::vector<Job> jobs_of_suite(std::string_view name, bool is_gpu, const gen::Assignments& changes) {
  const auto* suite = std::ranges::find(suites, name, &Suite::name);
  if (suite == suites.end()) {
    const auto names = transformed(suites, &Suite::name);
    throw UnknownName(name, names, "there is no suite {}; give one of {}", name, fmt::join(names, ", "));
  }
  const auto& [shared, lines] = is_gpu ? suite->on_gpu : suite->on_cpu;
  std::vector<Job> jobs;
  for (std::string_view line : split(lines, '\n')) {
    line = trim(line);
    Job job{gen::find_op(line.substr(0, line.find(' '))), gen::parse_assignments(shared)};
    for (const gen::Assignments& list : {gen::parse_assignments(line.substr(line.find(' '))), changes}) {
      for (const auto& [parameter, value] : list) job = job.with(parameter, value);
    }
    jobs.push_back(job);
  }
  return jobs;
}

}  // namespace kprof::bench
