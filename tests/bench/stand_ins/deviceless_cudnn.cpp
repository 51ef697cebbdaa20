// Passes kprof's calls on to the real cuDNN, which then plans for an H100 without any GPU. Only the handle
// is made up, and the device is described in place of being asked. Nothing can run.

#include <cudnn.h>
#include <dlfcn.h>

#include <string_view>

namespace {

/// In the form that cuDNN stores device properties in. The figures are those of NVIDIA's H100 SXM.
constexpr std::string_view h100 = R"({
  "deviceName": "H100", "deviceVer": 900, "driverVer": 13000, "cudaDeviceId": 0, "pciDeviceId": 0,
  "isTccDriver": 0, "supportCoopLaunch": 1,
  "multiProcessorCount": 132, "smClockRateKHz": 1980000, "memClockRateKHz": 2619000,
  "totalGlobalMem": 85899345920, "l2CacheSize": 52428800,
  "warpSize": 32, "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "maxCtasPerSM": 32,
  "oneMaxClusterSize": 8, "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535],
  "regsPerBlock": 65536, "maxRegistersPerSM": 65536,
  "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024
})";

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = nullptr;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnDestroy(cudnnHandle_t) { return CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnSetStream(cudnnHandle_t, cudaStream_t) { return CUDNN_STATUS_SUCCESS; }

cudnnStatus_t cudnnBackendSetAttribute(void* descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void* values) {
  static const auto real = reinterpret_cast<decltype(&cudnnBackendSetAttribute)>(
      dlsym(dlopen(KPROF_REAL_CUDNN, RTLD_LAZY), "cudnnBackendSetAttribute"));
  if (name != CUDNN_ATTR_DEVICEPROP_DEVICE_ID) return real(descriptor, name, type, count, values);
  if (const cudnnStatus_t status = real(descriptor, name, type, count, values);
      status == CUDNN_STATUS_BAD_PARAM)
    return status;
  return real(descriptor, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(h100) + 1,
              h100.data());  // NOLINT(bugprone-suspicious-stringview-data-usage): it wants the closing zero
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
