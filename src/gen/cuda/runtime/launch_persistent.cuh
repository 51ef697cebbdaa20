#pragma once

// ---- Launching a persistent kernel ----

static int persistent_blocks(int tiles) {
  int device = 0;
  int multiprocessors = 1;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
  return tiles < multiprocessors ? tiles : multiprocessors;
}
