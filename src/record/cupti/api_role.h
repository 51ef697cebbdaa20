#pragma once

#include <cstdint>
#include <string_view>

namespace kprof::record {

/// Why the recorder follows a function of the CUDA runtime or driver.
enum class ApiRole : std::uint8_t {
  none,
  kernel,
  graph,
  transfer,    ///< A copy or a memset.
  allocation,  ///< Or a free. Either can hold up the thread.
  record_event,
  wait_for_event,  ///< A stream does.
  sync_event,
  sync_stream,
  sync_device,
  begin_capture,
  end_capture,
  instantiate_graph,
  update_graph,
  switch_node,  ///< Of an executable graph, on or off.
  destroy_graph,
  start_profiler,
  stop_profiler,
  destroy_context,
};

/// By name ("cudaLaunchKernel_ptsz_v7000"), so that the functions of a newer CUDA are followed too.
ApiRole role_of(std::string_view function);

/// Is it called so often, and to so little effect, that CUPTI should keep no record of it?
bool is_chatter(std::string_view function);

}  // namespace kprof::record
