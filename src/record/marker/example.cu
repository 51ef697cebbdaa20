// A matrix product of one's own, marked so that kprof can count its FLOPs.
//
//   nvcc -arch=native example.cu -o example
//   kprof record -o example.sqlite -- ./example
//   kprof report example.sqlite --by op

#include <cstdio>

#include "kprof_marker.h"

constexpr int m = 1024, n = 512, k = 256;

__global__ void multiply(const float* a, const float* b, float* c) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int i = 0; i < k; ++i) sum += a[row * k + i] * b[i * n + column];
  c[row * n + column] = sum;
}

float* zeros(int count) {
  float* memory = nullptr;
  cudaMalloc(&memory, count * sizeof(float));
  cudaMemset(memory, 0, count * sizeof(float));
  return memory;
}

int main() {
  float *a = zeros(m * k), *b = zeros(k * n), *c = zeros(m * n);

  const int64_t a_shape[] = {m, k}, b_shape[] = {k, n};
  kprof_marker marker;
  kprof_marker_begin(&marker, "aten::mm");
  kprof_marker_tensor(&marker, "f32", 2, a_shape, nullptr);
  kprof_marker_tensor(&marker, "f32", 2, b_shape, nullptr);

  for (int i = 0; i < 10; ++i) {
    kprof_marker_push(&marker);
    multiply<<<dim3(n / 16, m / 16), dim3(16, 16)>>>(a, b, c);
    kprof_marker_pop();
  }

  const cudaError_t status = cudaDeviceSynchronize();
  std::puts(cudaGetErrorString(status));
  return status == cudaSuccess ? 0 : 1;
}
