#pragma once

// ---- Launching a persistent kernel, which may start while the one before it ends ----

struct Persistent {
  int most_blocks, cluster, threads, shared_bytes;
  int least_registers;  ///< With fewer, as under -maxrregcount, its warps would wait for ever to trade them.
};

template <class... Parameters, class... Arguments>
static cudaError_t launch_persistent(void (*kernel)(Parameters...), Persistent needs, cudaStream_t stream,
                                     const Arguments&... arguments) {
  cudaFuncAttributes compiled{};
  if (const cudaError_t error = cudaFuncGetAttributes(&compiled, kernel); error != cudaSuccess) return error;
  if (compiled.numRegs < needs.least_registers) return cudaErrorLaunchOutOfResources;
  int device = 0;
  int multiprocessors = 1;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
  const int fitting = multiprocessors / needs.cluster * needs.cluster;

  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config{};
  config.gridDim = needs.most_blocks < fitting ? needs.most_blocks : fitting;
  config.blockDim = needs.threads;
  config.dynamicSmemBytes = needs.shared_bytes;
  config.stream = stream;
  config.attrs = &early;
  config.numAttrs = 1;
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}
