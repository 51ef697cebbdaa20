// A kernel for each kind of matrix instruction that an architecture has, and some that only look the part.

#include <cuda_fp16.h>

#include <cstdint>

#define KERNEL(name) extern "C" __global__ void name(uint32_t* r, float* f, uint64_t* l)
#define FOUR_FLOATS "+f"(f[0]), "+f"(f[1]), "+f"(f[2]), "+f"(f[3])
#define FOUR_INTEGERS "+r"(r[8]), "+r"(r[9]), "+r"(r[10]), "+r"(r[11])
#define MMA_4_2(kind, outputs)                                                                   \
  asm volatile("mma.sync.aligned." kind " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : outputs                                                                         \
               : "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]), "r"(r[4]), "r"(r[5]))

KERNEL(tensorop_in_name_only) { f[threadIdx.x] = f[1] * f[2] + static_cast<float>(r[0] * l[0]); }

// On some architectures this is HFMA2.MMA, which uses no tensor core.
KERNEL(half_arithmetic) {
  auto* h = reinterpret_cast<__half2*>(r);
  for (int i = 0; i < 16; ++i) h[i] = __hfma2(h[i + 16], h[i + 32], h[i + 48]);
}

KERNEL(plain_f16) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
               : FOUR_FLOATS
               : "r"(r[0]), "r"(r[1]), "r"(r[2]));
}

KERNEL(plain_i8) {
  asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
               : "+r"(r[2]), "+r"(r[3])
               : "r"(r[0]), "r"(r[1]));
}

#if __CUDA_ARCH__ >= 800
KERNEL(plain_bf16) { MMA_4_2("m16n8k16.row.col.f32.bf16.bf16.f32", FOUR_FLOATS); }
KERNEL(plain_tf32) { MMA_4_2("m16n8k8.row.col.f32.tf32.tf32.f32", FOUR_FLOATS); }
KERNEL(plain_bits) { MMA_4_2("m16n8k256.row.col.s32.b1.b1.s32.and.popc", FOUR_INTEGERS); }

KERNEL(plain_f64) {
  auto* d = reinterpret_cast<double*>(l);
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
               : "+d"(d[2]), "+d"(d[3])
               : "d"(d[0]), "d"(d[1]));
}
#endif

#if __CUDA_ARCH__ >= 890
KERNEL(plain_f8) { MMA_4_2("m16n8k32.row.col.f32.e4m3.e4m3.f32", FOUR_FLOATS); }
#endif

#if __CUDA_ARCH__ == 900
#define WARPGROUP(kind, options, outputs)                                            \
  asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned." kind        \
               " {%0,%1,%2,%3}, %4, %5, 1" options                                   \
               "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" \
               : outputs                                                             \
               : "l"(l[0]), "l"(l[1]))

KERNEL(warpgroup_bf16) { WARPGROUP("m64n8k16.f32.bf16.bf16", ", 1, 1, 0, 0", FOUR_FLOATS); }
KERNEL(warpgroup_f8) { WARPGROUP("m64n8k32.f32.e4m3.e4m3", ", 1, 1", FOUR_FLOATS); }
KERNEL(warpgroup_i8) { WARPGROUP("m64n8k32.s32.s8.s8", "", FOUR_INTEGERS); }
KERNEL(warpgroup_bits) { WARPGROUP("m64n8k256.s32.b1.b1.and.popc", "", FOUR_INTEGERS); }
#endif

#if __CUDA_ARCH__ >= 1000 && __CUDA_ARCH__ < 1200
#define TENSOR_MEMORY(kind, scales)                                                         \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %4, 0; tcgen05.mma.cta_group::1.kind::" kind \
               " [%0], %1, %2, %3, " scales "p; }" ::"r"(r[0]),                             \
               "l"(l[0]), "l"(l[1]), "r"(r[1]), "r"(r[2]))

KERNEL(tensor_memory_f16) { TENSOR_MEMORY("f16", ""); }
KERNEL(tensor_memory_f8) { TENSOR_MEMORY("f8f6f4", ""); }
KERNEL(tensor_memory_f4) { TENSOR_MEMORY("mxf4.block_scale", "[%4], [%4], "); }
#if __CUDA_ARCH__ != 1030
KERNEL(tensor_memory_i8) { TENSOR_MEMORY("i8", ""); }
#endif
#endif

#if __CUDA_ARCH__ >= 1200
#define SCALED(kind)                                                                            \
  asm volatile("mma.sync.aligned." kind                                                         \
               " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3}, %4, {0, 0}, %5, {0, 0};" \
               : FOUR_FLOATS                                                                    \
               : "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]), "r"(r[4]), "r"(r[5]))

KERNEL(scaled_f8) { SCALED("m16n8k32.row.col.kind::mxf8f6f4.block_scale.f32.e4m3.e4m3.f32.ue8m0"); }
KERNEL(scaled_f4) { SCALED("m16n8k64.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0"); }
#endif
