#pragma once

#include "record/preload/session.h"

namespace kprof::record {

/// Starts recording the GPU's work, or warns why it cannot. Only the first call does anything.
void start_gpu_source(Session& session);

/// Collects what the GPU has finished, and waits a little for the rest.
void flush_gpu_source();

/// For the process's exit. If the GPU was being recorded, this ends the recording.
void finish_gpu_source();

/// Another profiler is about to take CUPTI's records, or change its clock. Collects what is ours and leaves
/// CUPTI to it.
void yield_gpu_source();

}  // namespace kprof::record
