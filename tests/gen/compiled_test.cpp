// What the real compilers make of generated source.

#include "core/text.h"
#include "gen/run/compilers.h"
#include "record/cupti/cubin_scan.h"
#include "tests/gen/cases.h"

namespace kprof::gen {
namespace {

/// What ptxas objects to: spills, arrays in local memory, and the C75xx notes on wgmma.
std::string complaints_in(std::string_view log) {
  std::string complaints;
  for (const std::string_view line : split(log, '\n')) {
    const bool spills = contains(line, "spill") &&
                        !contains(line, " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads");
    if (spills || contains(line, "C75")) complaints += line;
  }
  return contains(log, "registers") ? complaints : "ptxas told nothing";
}

std::string matrix_instructions_in(std::string_view cubin) {
  std::string found;
  for (const record::ScannedKernel& kernel : record::scan_cubin(cubin)) {
    if (kernel.matrix_instruction != "none") found += kernel.matrix_instruction.value_or("unknown");
  }
  return found;
}

struct Workload {
  const char* text;
  const char* on_mma;  // the matrix instruction that it must use
  const char* on_wgmma;
};

constexpr auto workloads = std::to_array<Workload>({
    {"matmul m=4096,n=4096,k=4096,dtype=bf16", "HMMA", "HGMMA"},
    {"matmul m=4096,n=4096,k=4096,ta=1,bias=1,act=gelu,residual=1,dtype=f16", "HMMA", "HGMMA"},
    {"matmul m=4096,n=4096,k=4096,tb=1,bias=1,act=gelu,dtype=f16", "HMMA", "HGMMA"},
    {"matmul m=4096,n=11008,k=1024,bias=1,act=silu,dtype=bf16", "HMMA", "HGMMA"},
    {"conv2d n=32,h=28,w=28,c=32,f=128,kh=3,kw=3,pad=1,residual=1,act=relu,dtype=f16", "HMMA", "HGMMA"},
    {"scaled_matmul m=4096,n=7168,k=2048", "", "QGMMA"},
    {"matmul m=4096,n=4096,k=4096,tb=1,dtype=tf32", "HMMA", "HGMMA"},
    {"matmul m=4096,n=4096,k=4096,tb=1,dtype=i8", "IMMA", "IGMMA"},
    {"matmul m=4096,n=4096,k=4096", "", ""},
    {"matmul batch=96,m=3137,n=3137,k=64,dtype=bf16", "HMMA", "HGMMA"},
    {"conv2d n=128,h=28,w=28,c=128,f=128,kh=3,kw=3,pad=1,bias=1,act=relu,dtype=f16", "HMMA", "HGMMA"},
    {"conv2d n=128,h=14,w=14,c=256,f=256,kh=3,kw=3,pad=1,weights=hwio,dtype=bf16", "HMMA", "HGMMA"},
    {"swiglu outer=4096,n=14336,k=4096,dtype=bf16", "HMMA", "HGMMA"},
    {"attention batch=2,heads=32,kv_heads=8,queries=4096,d=128,causal=1,dtype=bf16", "HMMA", "HMMA"},
    {"attention batch=64,heads=12,queries=197,d=64,layout=bshd,dtype=f16", "HMMA", "HMMA"},
    {"attention batch=1,heads=8,queries=8192,d=256,causal=1,window=1024,dtype=bf16", "HMMA", "HMMA"},
    {"attention batch=1,heads=32,kv_heads=8,queries=1,keys=8192,d=128,dtype=f16", "HMMA", "HMMA"},
    {"attention batch=8,heads=16,queries=1024,d=128,causal=1", "", ""},
    {"quantized_matmul outer=1,n=8192,k=28672,zeros=1,dtype=f16", "HMMA", "HMMA"},
    {"quantized_matmul outer=2048,n=4096,k=4096,format=nf4,group=64,dtype=bf16", "HMMA", "HMMA"},
    {"softmax outer=256,n=128256", "", ""},
    {"layer_norm outer=8192,n=8192,dtype=bf16", "", ""},
    {"gather shape=50000,1024,count=8192,dtype=f16", "", ""},
    {"elemany shape=1024,512", "", ""},
    {"nc1hwc0_to_nchw n=2,c1=32,h=16,w=512,c0=128", "", ""},
    {"add shape=70000,70000,other=70000,dtype=bf16", "", ""},
});

class Nvrtc : public testing::TestWithParam<const char*> {};

TEST_P(Nvrtc, CompilesDefaultSchedulesCleanlyWithTheirMatrixInstructions) {
  for (const auto& [text, on_mma, on_wgmma] : workloads) {
    const Kernel kernel = kernel_of(text, GetParam());
    const CudaBinary binary = compile_for_gpu(kernel.source(), kernel.target);
    EXPECT_EQ(complaints_in(binary.log), "") << text << ' ' << to_text(kernel.schedule);
    const char* on_tensor_cores = kernel.target.has_wgmma ? on_wgmma : on_mma;
    EXPECT_EQ(matrix_instructions_in(binary.cubin), kernel.target.sm < 80 ? "" : on_tensor_cores)
        << text << ' ' << to_text(kernel.schedule);
  }
}

INSTANTIATE_TEST_SUITE_P(, Nvrtc, testing::Values("sm_75", "sm_80", "sm_90a", "sm_120"));

TEST(Ptxas, TakesEveryOp) {
  for (const Case& each : all_cases()) {
    const Kernel kernel = kernel_of(each.text, "sm_90a");
    EXPECT_TRUE(cached_cubin(kernel.source(), kernel.target).starts_with("\177ELF")) << each;
  }
}

TEST(Ptxas, NotesAMissingWgmmaFence) {
  Kernel kernel = kernel_of("matmul m=4096,n=4096,k=4096,dtype=bf16", "sm_90a");
  kernel.body.erase(kernel.body.find("wgmma_fence();"), std::string_view("wgmma_fence();").size());
  EXPECT_TRUE(contains(complaints_in(compile_for_gpu(kernel.source(), kernel.target).log), "C75"));
}

#ifdef __x86_64__
TEST(HostCompiler, TakesCodeForAnInstructionSetThatThisCpuMayLack) {
  for (const char* text :
       {"conv2d n=1,h=14,w=14,c=64,f=72,kh=3,kw=3,pad=1,act=gelu,dtype=f16",
        "matmul m=100,n=100,k=100,ta=1,dtype=i8", "matmul m=100,n=100,k=100,dtype=bf16",
        "nc1hwc0_to_nchw n=2,c1=32,h=16,w=512,c0=128", "elemany shape=1024,512,dtype=bf16"})
    EXPECT_GT(std::filesystem::file_size(compile_for_cpu(kernel_of(text, "cpu-avx512-bf16"))), 0U) << text;
}
#endif

}  // namespace
}  // namespace kprof::gen
