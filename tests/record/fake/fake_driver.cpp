// The driver's side of the fake: single callbacks and records, which fake_cuda.py puts together.

#include "tests/record/fake/fake_driver.h"

#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

#include "tests/record/fake/fake_cupti.h"

namespace {

using fake::Work;

template <typename Record>
void queue(const Record& record) {
  fake::queue({reinterpret_cast<const char*>(&record), sizeof record});
}

template <typename Record>
Record record_of(CUpti_ActivityKind kind, const Work& work) {
  Record record{};
  record.kind = kind;
  record.start = work.start;
  record.end = work.end;
  record.correlationId = work.correlation;
  record.deviceId = work.device;
  record.streamId = work.stream;
  record.graphId = work.graph;
  record.graphNodeId = work.node;
  return record;
}

/// CUPTI's names live for ever.
const char* keep(const char* name) { return name ? (new std::string(name))->c_str() : nullptr; }

std::pair<CUpti_CallbackDomain, CUpti_CallbackId> callback_named(const std::string& name) {
  static const auto& callbacks = *new auto([] {  // threads may outlive the exit handlers
    std::map<std::string, std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> all;
    for (const auto domain : {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API}) {
      for (CUpti_CallbackId id = 1; id < 2048; ++id) {
        const char* known = nullptr;
        if (cuptiGetCallbackName(domain, id, &known) == CUPTI_SUCCESS && known) all[known] = {domain, id};
      }
    }
    return all;
  }());
  return callbacks.at(name);
}

void resource_callback(CUpti_CallbackId id, void* descriptor) {
  const CUpti_ResourceData resource{.resourceDescriptor = descriptor};
  fake::call_back(CUPTI_CB_DOMAIN_RESOURCE, id, &resource);
}

}  // namespace

extern "C" {

void fake_inject() {
  callback_named("cuLaunchKernel");  // fills its table now: ThreadSanitizer cannot see that guard
  const char* path =
      std::getenv("CUDA_INJECTION64_PATH");  // NOLINT(concurrency-mt-unsafe): as the driver does
  // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): as the driver does
  void* tool = path ? dlopen(path, RTLD_NOW) : nullptr;
  if (tool) reinterpret_cast<int (*)()>(dlsym(tool, "InitializeInjection"))();
}

/// `function` is as cuptiGetCallbackName spells it, which adds a version to the runtime's names.
/// `parameters` are its first two, or null.
void fake_call(const char* function, bool is_exit, std::uint32_t correlation, int result,
               const std::uint64_t* parameters) {
  const std::string name = function;
  const auto [domain, id] = callback_named(name);
  const std::string bare = domain == CUPTI_CB_DOMAIN_RUNTIME_API ? name.substr(0, name.rfind("_v")) : name;
  const CUpti_CallbackData data{.callbackSite = is_exit ? CUPTI_API_EXIT : CUPTI_API_ENTER,
                                .functionName = bare.c_str(),
                                .functionParams = parameters,
                                .functionReturnValue = &result,
                                .context = reinterpret_cast<CUcontext>(&result),
                                .correlationId = correlation};
  fake::call_back(domain, id, &data);
}

/// `other` is the original of a clone, the far end of an edge, or zero.
void fake_node(std::uint32_t callback, std::uint64_t node, std::uint64_t other, int type) {
  const bool is_clone = callback == fake::cloned;
  if (is_clone || callback == fake::created) fake::add_node(node, other);
  CUpti_GraphData graph{.node = reinterpret_cast<CUgraphNode>(&node),
                        .nodeType = static_cast<CUgraphNodeType>(type)};
  if (other != 0) (is_clone ? graph.originalNode : graph.dependency) = reinterpret_cast<CUgraphNode>(&other);
  resource_callback(callback, &graph);
}

void fake_module(char* cubin, std::size_t size) {
  CUpti_ModuleResourceData module{.cubinSize = size, .pCubin = cubin};
  resource_callback(CUPTI_CBID_RESOURCE_MODULE_LOADED, &module);
  std::fill_n(cubin, size, '\xFF');
}

void fake_fault(const char* message, bool is_fatal) {
  CUpti_StateData fault{};
  fault.notification = {CUPTI_ERROR_UNKNOWN, message};
  fake::call_back(CUPTI_CB_DOMAIN_STATE, is_fatal ? CUPTI_CBID_STATE_FATAL_ERROR : CUPTI_CBID_STATE_ERROR,
                  &fault);
  if (is_fatal) fake::finalize();
}

void fake_device(std::uint32_t id, std::uint32_t major) {
  queue(CUpti_ActivityDevice5{.kind = CUPTI_ACTIVITY_KIND_DEVICE,
                              .globalMemoryBandwidth = 2'000'000'000,
                              .globalMemorySize = 80ULL << 30,
                              .numThreadsPerWarp = 32,
                              .coreClockRate = 1'500'000,
                              .numMultiprocessors = 100,
                              .maxWarpsPerMultiprocessor = 64,
                              .maxBlocksPerMultiprocessor = 24,
                              .maxSharedMemoryPerMultiprocessor = 200 << 10,
                              .maxRegistersPerMultiprocessor = 1 << 16,
                              .computeCapabilityMajor = major,
                              .id = id,
                              .name = "Fake GPU"});
}

void fake_kernel(const Work* work, const char* name) {
  auto kernel = record_of<CUpti_ActivityKernel9>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, *work);
  kernel.name = keep(name);
  kernel.gridX = 4, kernel.gridY = 3, kernel.gridZ = 2;
  kernel.blockX = 128, kernel.blockY = 2, kernel.blockZ = 1;
  kernel.registersPerThread = 40;
  kernel.staticSharedMemory = 1024;
  kernel.dynamicSharedMemory = 4096;
  queue(kernel);
}

void fake_copy_to_device(const Work* work) {
  auto copy = record_of<CUpti_ActivityMemcpy5>(CUPTI_ACTIVITY_KIND_MEMCPY, *work);
  copy.bytes = work->bytes;
  copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
  copy.srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
  copy.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  queue(copy);
}

void fake_copy_to_peer(const Work* work) {
  auto copy = record_of<CUpti_ActivityMemcpyPtoP4>(CUPTI_ACTIVITY_KIND_MEMCPY2, *work);
  copy.bytes = work->bytes;
  copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
  copy.srcKind = copy.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  queue(copy);
}

void fake_memset(const Work* work) {
  auto memset = record_of<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET, *work);
  memset.bytes = work->bytes;
  queue(memset);
}

/// A launch that the driver makes outside any call (cupti_activity.h, INTERNAL_LAUNCH_API).
void fake_internal_launch(const Work* work) {
  queue(CUpti_ActivityAPI{.kind = CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API,
                          .start = work->start - 1000,
                          .end = work->start - 900,
                          .threadId = static_cast<std::uint32_t>(syscall(SYS_gettid)),
                          .correlationId = work->correlation});
}

/// From CUPTI 12.4 on, it ends in a pointer to details, which the client frees.
void fake_overhead(const Work* work, int kind) {
  struct {
    CUpti_ActivityOverhead2 record;
    void* details;
  } const overhead{{.kind = CUPTI_ACTIVITY_KIND_OVERHEAD,
                    .overheadKind = static_cast<CUpti_ActivityOverheadKind>(kind),
                    .start = work->start,
                    .end = work->end,
                    .correlationId = work->correlation},
                   kind == 6 << 16 ? std::calloc(3, 4) : nullptr};
  queue(overhead);
}

void fake_api_record() { queue(CUpti_ActivityAPI{.kind = CUPTI_ACTIVITY_KIND_RUNTIME}); }

/// A record that a real CUPTI wrote, whose pointers were into another process.
void fake_replay(char* record, std::size_t size, const char* name) {
  const CUpti_ActivityKind kind = reinterpret_cast<CUpti_Activity*>(record)->kind;
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
    reinterpret_cast<CUpti_ActivityKernel9*>(record)->name = keep(name);
  if (kind == CUPTI_ACTIVITY_KIND_DEVICE) reinterpret_cast<CUpti_ActivityDevice5*>(record)->name = keep(name);
  if (kind == CUPTI_ACTIVITY_KIND_OVERHEAD && size > sizeof(CUpti_ActivityOverhead2))
    std::memset(record + sizeof(CUpti_ActivityOverhead2), 0, size - sizeof(CUpti_ActivityOverhead2));
  fake::queue({record, size});
}

void fake_push(const char* text) { nvtxRangePushA(text); }
void fake_pop() { nvtxRangePop(); }
}
