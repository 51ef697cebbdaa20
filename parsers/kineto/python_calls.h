#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "trace/trace.h"

// With `with_stack=True` the profiler records every Python call. Only modules and the user's own code are
// kept.

namespace kprof {

/// "Linear_3" for "nn.Module: Linear_3".
std::optional<std::string_view> module_called(std::string_view event_name);

/// "model.py:40" for "model.py(40): forward", unless that is PyTorch's or Python's own code.
bool is_user_function(std::string_view event_name);

/// Is it the function in which vLLM or SGLang runs one step? Such a call is kept as a range.
bool runs_serving_step(std::string_view event_name);
/// "model_runner.py: forward_decode"
std::string file_and_function(std::string_view event_name);
std::string source_of_function(std::string_view event_name);

/// Renames module spans from "Linear_3" to "Net_0.Block_1.Linear_3".
void name_modules_by_path(Trace& trace);

}  // namespace kprof
