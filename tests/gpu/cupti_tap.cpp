// An injection library that writes down what CUPTI says, for fake_cuda.replay_stream to play back without a
// GPU. It writes to $CUPTI_TAP_OUTPUT, one line of tab-separated fields for each event:
//
//   call    FUNCTION  enter|exit  CORRELATION  RESULT  EVENT  STREAM  GRAPH   (handles, or 0)
//   node    CALLBACK  ID  OTHER  TYPE   (OTHER is a clone's original, an edge's far end, or 0)
//   module  BYTES  KERNELS  HEX   (HEX is empty once a few megabytes of modules have been written)
//   record  HEX  NAME
//
// With CUPTI_TAP_NO_API_RECORDS=1 it leaves the activity kinds RUNTIME and DRIVER off.

#include <fmt/ranges.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "record/common/settings.h"
#include "record/cupti/call_parameters.h"
#include "record/cupti/cubin_scan.h"
#include "record/cupti/cupti_api.h"

namespace {

using namespace kprof;
using namespace kprof::record;

const CuptiApi* cupti = nullptr;
std::FILE* stream = nullptr;
std::atomic<std::int64_t> module_budget = 4 << 20;

std::string hex(const void* bytes, std::size_t size) {
  return fmt::format("{:02x}", fmt::join(std::span(static_cast<const std::uint8_t*>(bytes), size), ""));
}

void on_resource(CUpti_CallbackId id, const void* descriptor) {
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    const auto& module = *static_cast<const CUpti_ModuleResourceData*>(descriptor);
    const auto size = static_cast<std::int64_t>(module.cubinSize);
    const bool fits = size < 1 << 20 && (module_budget -= size) > 0;
    fmt::print(stream, "module\t{}\t{}\t{}\n", size, scan_cubin({module.pCubin, module.cubinSize}).size(),
               hex(module.pCubin, fits ? size : 0));
    return;
  }
  const auto& graph = *static_cast<const CUpti_GraphData*>(descriptor);
  std::uint64_t node = 0;
  std::uint64_t other = 0;
  cupti->get_graph_node_id(graph.node, &node);
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) cupti->get_graph_node_id(graph.originalNode, &other);
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED ||
      id == CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_DESTROY_STARTING)
    cupti->get_graph_node_id(graph.dependency, &other);
  fmt::print(stream, "node\t{}\t{}\t{}\t{}\n", id, node, other, static_cast<int>(graph.nodeType));
}

void on_callback(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    on_resource(id, static_cast<const CUpti_ResourceData*>(data)->resourceDescriptor);
    return;
  }
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  const bool is_exit = call.callbackSite == CUPTI_API_EXIT;
  const char* name = "";
  cupti->get_callback_name(domain, id, &name);
  const CallHandles handles = handles_of(role_of(name), call);
  fmt::print(stream, "call\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", name, is_exit ? "exit" : "enter",
             call.correlationId,
             is_exit && call.functionReturnValue ? *static_cast<const int*>(call.functionReturnValue) : 0,
             number_of(handles.event), number_of(handles.stream), number_of(handles.exec));
}

void write_record(const CUpti_Activity* record, const void* end) {
  if (record->kind == CUPTI_ACTIVITY_KIND_RUNTIME || record->kind == CUPTI_ACTIVITY_KIND_DRIVER) return;
  const char* name = nullptr;
  if (record->kind == CUPTI_ACTIVITY_KIND_DEVICE)
    name = reinterpret_cast<const CUpti_ActivityDevice5*>(record)->name;
  if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
    name = reinterpret_cast<const CUpti_ActivityKernel9*>(record)->name;
  const std::size_t size = static_cast<const char*>(end) - reinterpret_cast<const char*>(record);
  fmt::print(stream, "record\t{}\t{}\n", hex(record, size), name ? name : "");
}

void give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *size = 1 << 20;
  *buffer = static_cast<std::uint8_t*>(std::calloc(*size, 1));
  *max_records = 0;
}

void take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
                 std::size_t filled) {
  const CUpti_Activity* previous = nullptr;
  for (CUpti_Activity* next = nullptr; cupti->next_record(buffer, filled, &next) == CUPTI_SUCCESS;
       previous = next) {
    if (previous) write_record(previous, next);
  }
  if (previous) write_record(previous, buffer + filled);
  std::free(buffer);
}

void start() {
  stream = std::fopen(std::string(environment_value("CUPTI_TAP_OUTPUT")).c_str(), "we");
  if (!stream) throw kprof::Error("cannot write $CUPTI_TAP_OUTPUT");
  cupti = new CuptiApi;
  CUpti_SubscriberHandle subscriber = nullptr;
  cupti->check(cupti->subscribe(&subscriber, on_callback, nullptr), "subscribe");
  cupti->check(cupti->register_buffers(give_buffer, take_buffer), "take buffers");
  for (const auto domain : {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API}) {
    for (CUpti_CallbackId id = 1; id < 2048; ++id) {
      const char* name = nullptr;
      if (cupti->get_callback_name(domain, id, &name) == CUPTI_SUCCESS && name &&
          role_of(name) != ApiRole::none)
        cupti->enable_callback(1, subscriber, domain, id);
    }
  }
  cupti->enable_callback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);
  for (const CUpti_CallbackId id : graph_callbacks)
    cupti->enable_callback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
  for (const auto kind : {CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                          CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET,
                          CUPTI_ACTIVITY_KIND_OVERHEAD, CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API})
    cupti->enable_activity(kind);
  if (environment_value("CUPTI_TAP_NO_API_RECORDS") != "1") {
    cupti->enable_activity(CUPTI_ACTIVITY_KIND_RUNTIME);
    cupti->enable_activity(CUPTI_ACTIVITY_KIND_DRIVER);
  }
  std::atexit([] {
    cupti->flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    std::fflush(stream);
  });
}

}  // namespace

extern "C" int InitializeInjection() try {  // NOLINT(readability-identifier-naming)
  if (!stream) start();
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "cupti_tap: %s\n", error.what());
  return 1;
}
