#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

#include <array>
#include <string>

#include "record/cupti/cupti_search.h"

namespace kprof::record {

// Of CUPTI 13, so the older headers that kprof builds with lack them.
inline constexpr CUpti_CallbackId graph_node_updated = 22;
inline constexpr CUpti_CallbackId graph_node_params_set = 23;

inline constexpr auto graph_callbacks = std::to_array<CUpti_CallbackId>(
    {CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
     CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING, CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED,
     CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_DESTROY_STARTING, graph_node_updated, graph_node_params_set});

/// CUPTI's functions. It is never linked: an older copy, loaded first, would break `import torch`.
/// Making one throws Error.
struct CuptiApi {
  std::string describe(CUptiResult result) const {
    const char* name = "an unknown error";
    get_result_string(result, &name);
    return fmt::format("{} ({})", name, static_cast<int>(result));
  }

  void check(CUptiResult result, std::string_view what) const {
    if (result != CUPTI_SUCCESS) throw Error("CUPTI could not {}: {}", what, describe(result));
  }

  FoundCupti library = find_cupti();

  KPROF_IMPORT(get_version, cuptiGetVersion);
  KPROF_IMPORT(get_result_string, cuptiGetResultString);
  KPROF_IMPORT(get_timestamp, cuptiGetTimestamp);
  KPROF_IMPORT(get_callback_name, cuptiGetCallbackName);
  KPROF_IMPORT(get_graph_node_id, cuptiGetGraphNodeId);
  KPROF_IMPORT(get_stream_id, cuptiGetStreamIdEx);
  KPROF_IMPORT(get_device_id, cuptiGetDeviceId);
  KPROF_IMPORT(set_thread_id_type, cuptiSetThreadIdType);
  KPROF_IMPORT(subscribe, cuptiSubscribe);
  KPROF_IMPORT(unsubscribe, cuptiUnsubscribe);
  KPROF_IMPORT(enable_callback, cuptiEnableCallback);
  KPROF_IMPORT(register_buffers, cuptiActivityRegisterCallbacks);
  KPROF_IMPORT(enable_activity, cuptiActivityEnable);
  KPROF_IMPORT(dump_activity, cuptiActivityEnableAndDump);
  KPROF_IMPORT(disable_activity, cuptiActivityDisable);
  KPROF_IMPORT(flush_all, cuptiActivityFlushAll);
  KPROF_IMPORT(next_record, cuptiActivityGetNextRecord);
  KPROF_IMPORT(count_dropped, cuptiActivityGetNumDroppedRecords);

  /// Zero if it does not tell, as 13.5 does not without a driver.
  std::uint32_t version = [this] {
    std::uint32_t number = 0;
    return get_version(&number) == CUPTI_SUCCESS ? number : 0;
  }();

  // Null before CUPTI 12.5.
  using ApiSwitch = CUptiResult(CUpti_CallbackId, std::uint8_t);
  ApiSwitch* switch_driver_api = find_function<ApiSwitch>(library.handle, "cuptiActivityEnableDriverApi");
  ApiSwitch* switch_runtime_api = find_function<ApiSwitch>(library.handle, "cuptiActivityEnableRuntimeApi");
};

}  // namespace kprof::record
