// Another user of CUPTI, linked to it as PyTorch is.

#include <cupti_activity.h>
#include <cupti_callbacks.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>

namespace {

int kernels_seen = 0;

void give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *size = 1 << 16;
  *buffer = static_cast<std::uint8_t*>(std::malloc(*size));
  *max_records = 0;
}

void count_kernels(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                   std::size_t /*size*/, std::size_t filled) {
  for (CUpti_Activity* record = nullptr;
       cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS;)
    kernels_seen += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? 1 : 0;
  std::free(buffer);
}

}  // namespace

extern "C" {

int rival_subscribe() {
  CUpti_SubscriberHandle handle = nullptr;
  return cuptiSubscribe(&handle, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr);
}

int rival_start() {
  const CUptiResult result = cuptiActivityRegisterCallbacks(give_buffer, count_kernels);
  return result != CUPTI_SUCCESS ? result : cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

/// As Kineto installs the processor's counter, before it takes the buffers.
int rival_set_clock() {
  return cuptiActivityRegisterTimestampCallback([]() -> std::uint64_t {
    return 3 * std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  });
}

int rival_kernels() {
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return kernels_seen;
}
}
