#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

#include <string>

#include "core/error.h"
#include "os/libraries.h"
#include "record/cupti/cupti_search.h"

namespace kprof::record {

/// CUPTI's functions. It is never linked: an older copy, loaded first, would break `import torch`.
/// Making one throws Error.
struct CuptiApi {
  template <typename Function>
  Function* require(const char* name) const {
    auto* function = find_function<Function>(library.handle, name);
    if (!function) throw Error("{} has no {}; CUPTI 12 or 13 is needed", library.path.string(), name);
    return function;
  }

  std::string describe(CUptiResult result) const {
    const char* name = "an unknown error";
    get_result_string(result, &name);
    return fmt::format("{} ({})", name, static_cast<int>(result));
  }

  void check(CUptiResult result, std::string_view what) const {
    if (result != CUPTI_SUCCESS) throw Error("CUPTI could not {}: {}", what, describe(result));
  }

  FoundCupti library = find_cupti();

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member
#define KPROF_CUPTI_FUNCTION(member, function) \
  decltype(&(function)) member = require<decltype(function)>(#function)
  KPROF_CUPTI_FUNCTION(get_version, cuptiGetVersion);
  KPROF_CUPTI_FUNCTION(get_result_string, cuptiGetResultString);
  KPROF_CUPTI_FUNCTION(get_timestamp, cuptiGetTimestamp);
  KPROF_CUPTI_FUNCTION(get_callback_name, cuptiGetCallbackName);
  KPROF_CUPTI_FUNCTION(get_graph_node_id, cuptiGetGraphNodeId);
  KPROF_CUPTI_FUNCTION(subscribe, cuptiSubscribe);
  KPROF_CUPTI_FUNCTION(unsubscribe, cuptiUnsubscribe);
  KPROF_CUPTI_FUNCTION(enable_callback, cuptiEnableCallback);
  KPROF_CUPTI_FUNCTION(register_buffers, cuptiActivityRegisterCallbacks);
  KPROF_CUPTI_FUNCTION(enable_activity, cuptiActivityEnable);
  KPROF_CUPTI_FUNCTION(disable_activity, cuptiActivityDisable);
  KPROF_CUPTI_FUNCTION(flush_all, cuptiActivityFlushAll);
  KPROF_CUPTI_FUNCTION(next_record, cuptiActivityGetNextRecord);
  KPROF_CUPTI_FUNCTION(count_dropped, cuptiActivityGetNumDroppedRecords);
#undef KPROF_CUPTI_FUNCTION
  // NOLINTEND(bugprone-macro-parentheses)

  // Null before CUPTI 12.5.
  using ApiSwitch = CUptiResult(CUpti_CallbackId, std::uint8_t);
  ApiSwitch* switch_driver_api = find_function<ApiSwitch>(library.handle, "cuptiActivityEnableDriverApi");
  ApiSwitch* switch_runtime_api = find_function<ApiSwitch>(library.handle, "cuptiActivityEnableRuntimeApi");
};

}  // namespace kprof::record
