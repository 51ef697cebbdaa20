// Stands in for gpu_source.cpp in a build without the CUDA headers, which records CPU ops only.

#include "record/common/messages.h"
#include "record/cupti/gpu_source.h"

namespace kprof::record {

void start_gpu_source(Session& session) {
  constexpr std::string_view reason = "this kprof was built without the CUPTI headers";
  warn(std::string(reason) + ", so GPU work is not recorded");
  session.add_problem(recording::problem::gpu_not_traced, 1, reason);
}

void flush_gpu_source() {}

void finish_gpu_source() {}

void yield_gpu_source() {}

}  // namespace kprof::record
