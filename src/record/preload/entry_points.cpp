// What libkprof.so exports to the CUDA driver and to its own Python hooks. exports.map has the whole list.

#include "record/cupti/gpu_source.h"
#include "record/preload/session.h"
#include "record/torch/attach.h"

using kprof::record::guarded;
using kprof::record::RangeId;
using kprof::record::Session;

extern "C" {

/// The driver calls this while CUDA starts.
int InitializeInjection() {  // NOLINT(readability-identifier-naming)
  guarded([](Session& session) {
    session.resume_in_child();
    kprof::record::attach_to_torch_without_hooks(session);
    kprof::record::start_gpu_source(session);
  });
  return 1;
}

/// Whether this process is being recorded, or may be later.
bool kprof_is_enabled() { return kprof::record::session() != nullptr; }

/// Null if PyTorch's ops are now seen, and otherwise why not.
const char* kprof_attach_to_torch() {
  return guarded([](Session& session) {
    const std::string& failure = kprof::record::attach_to_torch(session);
    return failure.empty() ? nullptr : failure.c_str();
  });
}

RangeId kprof_begin_range(const char* text) {
  return guarded(&Session::begin_range, kprof::record::Strings{text});
}

void kprof_end_range(RangeId id) { guarded(&Session::end_range, id); }

void kprof_set_property(const char* name, const char* value) { guarded(&Session::set_property, name, value); }

void kprof_flush() {
  guarded([](Session& /*session*/) { kprof::record::flush_gpu_source(); });
}

void kprof_discard() { guarded(&Session::discard); }

void kprof_warn(const char* message) {
  guarded([&](Session& /*session*/) { kprof::record::warn(message); });
}
}
