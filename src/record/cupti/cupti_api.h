#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

#include <string>

#include "record/cupti/cupti_search.h"

namespace kprof::record {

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
  KPROF_IMPORT(subscribe, cuptiSubscribe);
  KPROF_IMPORT(unsubscribe, cuptiUnsubscribe);
  KPROF_IMPORT(enable_callback, cuptiEnableCallback);
  KPROF_IMPORT(register_buffers, cuptiActivityRegisterCallbacks);
  KPROF_IMPORT(enable_activity, cuptiActivityEnable);
  KPROF_IMPORT(disable_activity, cuptiActivityDisable);
  KPROF_IMPORT(flush_all, cuptiActivityFlushAll);
  KPROF_IMPORT(next_record, cuptiActivityGetNextRecord);
  KPROF_IMPORT(count_dropped, cuptiActivityGetNumDroppedRecords);

  // Null before CUPTI 12.5.
  using ApiSwitch = CUptiResult(CUpti_CallbackId, std::uint8_t);
  ApiSwitch* switch_driver_api = find_function<ApiSwitch>(library.handle, "cuptiActivityEnableDriverApi");
  ApiSwitch* switch_runtime_api = find_function<ApiSwitch>(library.handle, "cuptiActivityEnableRuntimeApi");
};

}  // namespace kprof::record
