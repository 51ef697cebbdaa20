// What libkprof.so exports to the CUDA driver and to its own Python hooks. exports.map has the whole list.

#include "record/cupti/gpu_source.h"
#include "record/preload/session.h"
#include "record/torch/attach.h"
#include "record/torch/python_builtins.h"

using kprof::record::guarded;
using kprof::record::Session;

extern "C" {

/// The driver calls this while CUDA starts.
int InitializeInjection() {  // NOLINT(readability-identifier-naming)
  guarded([](Session& session) {
    session.become_worker();
    kprof::record::attach_to_torch_without_hooks(session);
    kprof::record::start_gpu_source(session);
  });
  return 1;
}

/// Whether this process is being recorded, or may be later.
bool kprof_is_enabled() { return kprof::record::the_session != nullptr; }

/// Null if PyTorch's ops are now seen, and otherwise why not.
const char* kprof_attach_to_torch() {
  return guarded([](Session& session) {
    const std::string& failure = kprof::record::attach_to_torch(session);
    return failure.empty() ? nullptr : failure.c_str();
  });
}

kprof::record::Intake kprof_intake() { return guarded(kprof::record::intake_of); }

/// The Python function "begin_range" or "end_range".
void* kprof_builtin(const char* name) { return kprof::record::make_builtin(name); }

void kprof_set_property(const char* name, const char* value) { guarded(&Session::set_property, name, value); }

void kprof_flush() {
  guarded([](Session& /*session*/) { kprof::record::flush_gpu_source(); });
}

void kprof_join(std::int64_t rank, std::int64_t world_size, bool is_guess) {
  guarded(&Session::join, kprof::record::Rank{rank, world_size}, is_guess);
}

/// For a process that is about to end without its exit handlers.
void kprof_finish() { kprof::record::finish_at_exit(); }

void kprof_discard() { guarded(&Session::discard); }

void kprof_warn(const char* message) {
  guarded([&](Session& /*session*/) { kprof::record::warn(message); });
}
}
