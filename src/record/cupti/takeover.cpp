// Recent versions of torch.profiler do not subscribe to CUPTI, and so are not refused. They replace the
// buffer callbacks, and the records would silently go to them. A preloaded library sees that call first.
// Before it they install a clock of their own, by which CUPTI would time the records that it still holds for
// us (pytorch/kineto, libkineto/src/CuptiActivityProfiler.cpp).

#include "os/libraries.h"
#include "record/cupti/gpu_source.h"

namespace {

using namespace kprof;
using namespace kprof::record;

constexpr int cupti_error_unknown = 999;

/// The function that `caller` would have reached without us.
template <typename Function>
Function* real_function(const char* name, const void* caller, Function* ours) {
  if (auto* next = find_function<Function>(RTLD_NEXT, name)) return next;
  // RTLD_NEXT misses what Python has loaded, since that is not global.
  for (const auto& path : {library_at(caller), loaded_library("libcupti").value_or("")}) {
    void* library = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    auto* function = library ? find_function<Function>(library, name) : nullptr;
    if (function && function != ours) return function;
  }
  return nullptr;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): CUPTI's name
extern "C" int cuptiActivityRegisterCallbacks(void* request, void* complete) {
  yield_gpu_source();
  auto* real = real_function(__func__, __builtin_return_address(0), cuptiActivityRegisterCallbacks);
  return real ? real(request, complete) : cupti_error_unknown;
}

// NOLINTNEXTLINE(readability-identifier-naming): CUPTI's name
extern "C" int cuptiActivityRegisterTimestampCallback(void* clock) {
  yield_gpu_source();
  auto* real = real_function(__func__, __builtin_return_address(0), cuptiActivityRegisterTimestampCallback);
  return real ? real(clock) : cupti_error_unknown;
}
