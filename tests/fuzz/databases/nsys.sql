-- A made-up Nsight Systems export, with every table and column that kprof reads.
CREATE TABLE StringIds (id, value);
INSERT INTO StringIds VALUES
  (1, 'ampere_sgemm_32x32_nn'), (2, '_Z4reluPf'), (3, 'cudaLaunchKernel_v7000'), (4, 'ProfilerStep#1');
CREATE TABLE TARGET_INFO_GPU (
  id, cuDevice, name, computeMajor, computeMinor, smCount, clockRate, memoryBandwidth, totalMemory,
  maxWarpsPerSm, maxBlocksPerSm, maxRegistersPerSm, maxShmemPerSm);
INSERT INTO TARGET_INFO_GPU VALUES (0, 0, 'Some GPU', 8, 0, 100, 1e9, 1e12, 1e10, 64, 32, 65536, 65536);
CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid);
INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (0, 0, 1);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (
  start, end, deviceId, streamId, correlationId, globalPid, demangledName, mangledName, gridX, gridY, gridZ,
  blockX, blockY, blockZ, registersPerThread, staticSharedMemory, dynamicSharedMemory, graphNodeId);
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
  (500, 9000, 0, 7, 1, 0x1000000, 1, NULL, 4, 1, 1, 128, 1, 1, 32, 0, 1024, NULL),
  (20000, 21000, 0, 7, 2, 0x1000000, NULL, 2, 4, 1, 1, 128, 1, 1, 32, 0, 0, NULL);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (
  start, end, deviceId, streamId, correlationId, globalPid, bytes, copyKind, srcKind, dstKind);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (22000, 23000, 0, 8, 3, 0x1000000, 64, 1, 0, 2);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET (start, end, deviceId, streamId, correlationId, globalPid, bytes);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMSET VALUES (22500, 23500, 0, 7, 4, 0x1000000, 64);
CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end, deviceId, streamId, globalPid, graphId);
INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (24000, 25000, 0, 7, 0x1000000, 2);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, correlationId, globalTid, nameId);
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (110, 120, 1, 0x1000001, 3), (19000, 19010, 2, 0x1000001, 3);
CREATE TABLE NVTX_EVENTS (start, end, eventType, globalTid, domainId, text, textId);
INSERT INTO NVTX_EVENTS VALUES
  (10, NULL, 59, 0x1000001, 0, NULL, 4),
  (100, 200, 59, 0x1000001, 0, 'aten::mm, seq = 1, sizes = [[10, 10], [10, 10]]', NULL),
  (18900, 19100, 59, 0x1000001, 0, 'MmBackward0, seq = 1', NULL);
