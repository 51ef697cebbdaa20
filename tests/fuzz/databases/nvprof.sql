-- A made-up nvprof file, with one table of each kind that kprof reads.
CREATE TABLE StringTable (_id_, value);
INSERT INTO StringTable VALUES
  (0, '-- null --'), (1, '_Z4gemmPf'), (2, 'aten::mm, seq = 1, sizes = [[10, 10], [10, 10]]'), (3, 'Some GPU');
CREATE TABLE CUPTI_ACTIVITY_KIND_DEVICE (
  id, name, computeCapabilityMajor, computeCapabilityMinor, numMultiprocessors, coreClockRate,
  globalMemoryBandwidth, globalMemorySize, maxWarpsPerMultiprocessor, maxBlocksPerMultiprocessor,
  maxRegistersPerMultiprocessor, maxSharedMemoryPerMultiprocessor);
INSERT INTO CUPTI_ACTIVITY_KIND_DEVICE VALUES (0, 3, 7, 0, 80, 1e6, 1e9, 1e10, 64, 32, 65536, 65536);
CREATE TABLE CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL (
  start, end, deviceId, streamId, correlationId, name, gridX, gridY, gridZ, blockX, blockY, blockZ,
  registersPerThread, staticSharedMemory, dynamicSharedMemory);
INSERT INTO CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL VALUES
  (500, 9000, 0, 7, 1, 1, 4, 1, 1, 128, 1, 1, 32, 0, 1024), (20000, 21000, 0, 7, 2, 1, 4, 1, 1, 64, 1, 1, 32, 0, 0);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (
  start, end, deviceId, streamId, correlationId, bytes, copyKind, srcKind, dstKind);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (22000, 23000, 0, 8, 3, 64, 1, 1, 3);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET (start, end, deviceId, streamId, correlationId, bytes);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMSET VALUES (22500, 23500, 0, 7, 4, 64);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, correlationId, processId, threadId, cbid);
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES
  (110, 120, 1, 1, 2, 211), (300, 9100, 5, 1, 2, 165), (19000, 19010, 2, 1, 2, 211);
CREATE TABLE CUPTI_ACTIVITY_KIND_MARKER (flags, timestamp, id, objectId, name);
INSERT INTO CUPTI_ACTIVITY_KIND_MARKER VALUES
  (2, 100, 1, x'010000000200000000000000', 2), (4, 200, 1, x'010000000200000000000000', 0);
