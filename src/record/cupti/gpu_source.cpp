#include "record/cupti/gpu_source.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <thread>

#include "os/blocked_signals.h"
#include "record/cupti/activity_reader.h"
#include "record/cupti/call_tracker.h"

// No lock of ours is held during a call into CUPTI, which calls back with its own locks held.

namespace kprof::record {
namespace {

using namespace std::chrono_literals;

// CUPTI withholds a buffer until all its work is done, so a kill loses the finished kernels in one buffer.
// This many kernels of 3 ms each take under a second.
constexpr std::size_t buffer_records = 256;
constexpr std::size_t buffer_bytes = buffer_records * 256;  // a kernel's record has a little over 200
constexpr auto flush_period = 500ms;
constexpr auto exit_patience = 2s;
constexpr auto window_patience = 10s;
constexpr CUpti_CallbackId callback_id_limit = 2048;
constexpr std::uint32_t version_of_cupti_12 = 19;

// The records of API calls are not read, but CUPTI promises correlation ids only while they are on.
constexpr std::array required_kinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                    CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_RUNTIME,
                                    CUPTI_ACTIVITY_KIND_DRIVER};

class GpuSource;
std::atomic<GpuSource*> the_source = nullptr;  // never destroyed: CUPTI may call back at any time
std::atomic<bool> is_taken_over = false;

class GpuSource {
 public:
  explicit GpuSource(Session& session) : session_(session) {}

  /// Throws Error, leaving CUPTI as it was.
  void start();
  void start_tracing();
  void settle(std::chrono::milliseconds patience);
  /// Ends the recording, with all that can be collected within `patience`.
  void finish(std::string_view reason, std::chrono::milliseconds patience);

  /// Makes no more calls into CUPTI, and takes no lock. Says whether this is news.
  bool abandon() { return !is_abandoned_.exchange(true); }

  /// CUDA does not survive a fork, and neither does the thread that flushes.
  bool is_running() const { return state_ == State::running && !is_abandoned_ && getpid() == process_; }

 private:
  enum class State : std::uint8_t { starting, running, stopping, stopped };

  static void on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  static void give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records);
  static void take_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer, std::size_t size,
                          std::size_t filled);

  void describe_cupti();
  void count_failure(CUptiResult result, std::string_view what);
  void enable_callbacks();
  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource);
  void on_fault(CUpti_CallbackId id, const CUpti_StateData& state);
  void end_recording(std::string_view reason);
  void stop_tracing();
  void flush(std::uint32_t flags);
  void keep_flushing();

  Session& session_;
  const pid_t process_ = getpid();
  const CuptiApi cupti_;
  LaunchLedger ledger_;
  CallTracker calls_{cupti_, ledger_, session_};
  ActivityReader activities_{cupti_, ledger_, session_};

  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::array<std::array<ApiRole, callback_id_limit>, 3> roles_{};  // by domain and id
  std::vector<std::pair<CuptiApi::ApiSwitch*, CUpti_CallbackId>> chatter_;
  std::atomic<State> state_ = State::starting;
  std::atomic<bool> is_tracing_ = false;
  std::atomic<bool> is_abandoned_ = false;
  std::atomic<int> periodic_flushes_ = 0;  // in progress
};

void GpuSource::start() {
  describe_cupti();
  const CUptiResult subscription = cupti_.subscribe(&subscriber_, on_callback, this);
  if (subscription == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    throw Error("another profiler or debugger already uses CUPTI");
  cupti_.check(subscription, "attach to the NVIDIA driver, which is missing or too old for it");
  try {
    cupti_.check(cupti_.register_buffers(give_buffer, take_buffer), "take buffers");
    enable_callbacks();
    activities_.compare_clocks();
    cupti_.enable_activity(CUPTI_ACTIVITY_KIND_DEVICE);
    state_ = State::running;
    if (!session_.settings().has_window() || session_.was_recording()) start_tracing();
    const BlockedSignals blocked;  // signals are for the program's own threads
    const auto flusher = [this](Session& /*session*/) { keep_flushing(); };
    std::thread([flusher] { guarded(flusher); }).detach();
  } catch (const std::exception&) {
    state_ = State::stopped;
    stop_tracing();
    cupti_.unsubscribe(subscriber_);
    throw;
  }
}

void GpuSource::describe_cupti() {
  std::uint32_t version = 0;
  cupti_.get_version(&version);
  session_.set_property(recording::property::cupti_path, cupti_.library.path.native());
  session_.set_property(recording::property::cupti_version, std::to_string(version));
  if (version < version_of_cupti_12) {
    throw Error("{} is from before CUDA 12; CUPTI 12 or 13 is needed", cupti_.library.path.string());
  }
  // A stand-in for CUPTI must own up, so that its times are never taken for measurements.
  if (dlsym(cupti_.library.handle, "kprof_cupti_is_synthetic"))
    session_.set_property(recording::property::synthetic, "1");
}

/// For a failure that costs records, and is no reason to stop.
void GpuSource::count_failure(CUptiResult result, std::string_view what) {
  if (result == CUPTI_SUCCESS) return;
  session_.add_problem(recording::problem::cupti_error, 1,
                       fmt::format("{}: {}", what, cupti_.describe(result)));
}

void GpuSource::enable_callbacks() {
  for (const auto domain : {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API}) {
    auto* const api_switch =
        domain == CUPTI_CB_DOMAIN_DRIVER_API ? cupti_.switch_driver_api : cupti_.switch_runtime_api;
    for (CUpti_CallbackId id = 1; id < callback_id_limit; ++id) {
      const char* name = nullptr;
      if (cupti_.get_callback_name(domain, id, &name) != CUPTI_SUCCESS || !name) continue;
      roles_[domain][id] = role_of(name);
      if (roles_[domain][id] != ApiRole::none)
        count_failure(cupti_.enable_callback(1, subscriber_, domain, id), name);
      if (api_switch && is_chatter(name)) chatter_.emplace_back(api_switch, id);
    }
  }
  if (std::ranges::count(roles_[CUPTI_CB_DOMAIN_DRIVER_API], ApiRole::kernel) == 0)
    throw Error("CUPTI does not tell the names of the driver's functions");
  for (const auto id : {CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
                        CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED})
    cupti_.check(cupti_.enable_callback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE, id),
                 "report modules and graphs");
  for (const auto id : {CUPTI_CBID_STATE_FATAL_ERROR, CUPTI_CBID_STATE_ERROR})
    cupti_.enable_callback(1, subscriber_, CUPTI_CB_DOMAIN_STATE, id);
}

void GpuSource::on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  GpuSource& source = *static_cast<GpuSource*>(self);
  guarded([&](Session& session) {
    if (!session.is_active() || source.state_ == State::stopped) return;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
      source.on_resource(id, *static_cast<const CUpti_ResourceData*>(data));
    } else if (domain == CUPTI_CB_DOMAIN_STATE) {
      source.on_fault(id, *static_cast<const CUpti_StateData*>(data));
    } else if (domain < source.roles_.size() && id < callback_id_limit) {
      const ApiRole role = source.roles_[domain][id];
      const auto& call = *static_cast<const CUpti_CallbackData*>(data);
      // A context's records go with it, and by the time of its resource callback it is too late to flush.
      if (role == ApiRole::destroy_context && call.callbackSite == CUPTI_API_ENTER) source.flush(0);
      source.calls_.on_call(role, call);
    }
  });
}

void GpuSource::on_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
  if (!resource.resourceDescriptor) return;
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    const auto& module = *static_cast<const CUpti_ModuleResourceData*>(resource.resourceDescriptor);
    if (module.pCubin) ledger_.scan_module({module.pCubin, module.cubinSize});  // valid only until we return
    return;
  }
  const auto& graph = *static_cast<const CUpti_GraphData*>(resource.resourceDescriptor);
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) calls_.on_node_created(graph);
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) calls_.on_node_cloned(graph);
}

/// After a fatal error CUPTI finalizes itself, and the records that it holds are lost.
void GpuSource::on_fault(CUpti_CallbackId id, const CUpti_StateData& state) {
  const auto& fault = state.notification;
  const std::string message(fault.message ? fault.message : cupti_.describe(fault.result));
  session_.add_problem(recording::problem::cupti_error, 1, message);
  if (id != CUPTI_CBID_STATE_FATAL_ERROR || !abandon()) return;
  warn(fmt::format("CUPTI has failed ({}); the recording ends here", message));
  end_recording(recording::stop_reason::cupti_failed);
}

void GpuSource::give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *buffer = static_cast<std::uint8_t*>(std::malloc(buffer_bytes));
  *size = *buffer ? buffer_bytes : 0;
  *max_records = buffer_records;
}

void GpuSource::take_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer,
                            std::size_t /*size*/, std::size_t filled) {
  guarded([&](Session& session) {
    GpuSource& source = *the_source;
    if (source.is_abandoned_) return;
    source.activities_.read({buffer, filled});
    std::size_t dropped = 0;
    if (source.cupti_.count_dropped(context, stream, &dropped) == CUPTI_SUCCESS && dropped > 0) {
      session.add_problem(recording::problem::dropped_records, static_cast<std::int64_t>(dropped),
                          "CUPTI ran out of buffer space");
    }
  });
  std::free(buffer);
}

void GpuSource::start_tracing() {
  if (!is_running() || is_tracing_.exchange(true)) return;
  for (const auto kind : required_kinds) cupti_.check(cupti_.enable_activity(kind), "trace the GPU");
  cupti_.enable_activity(CUPTI_ACTIVITY_KIND_MEMCPY2);
  for (const auto& [api_switch, id] : chatter_) api_switch(id, 0);
}

void GpuSource::stop_tracing() {
  if (!is_tracing_ || is_abandoned_) return;
  for (const auto kind : required_kinds) cupti_.disable_activity(kind);
  cupti_.disable_activity(CUPTI_ACTIVITY_KIND_MEMCPY2);
  is_tracing_ = false;
}

void GpuSource::flush(std::uint32_t flags) {
  if (is_abandoned_) return;
  activities_.compare_clocks();
  count_failure(cupti_.flush_all(flags), "cuptiActivityFlushAll");
}

/// It polls: to synchronise with the GPU could hang on a collective whose peers are gone.
void GpuSource::settle(std::chrono::milliseconds patience) {
  wait_for(patience, 20ms, [&] {
    flush(0);
    return ledger_.is_settled() || !session_.is_active();
  });
}

/// Between windows, tracing is off, so that the run is at full speed.
void GpuSource::keep_flushing() {
  while (is_running()) {
    std::this_thread::sleep_for(flush_period);
    ++periodic_flushes_;
    if (state_ == State::running && !calls_.is_capturing()) flush(0);
    --periodic_flushes_;

    // Asked first, so that a window that closes just now is not judged by what was due before.
    const bool is_past_window = session_.is_past_window();
    const bool is_paused = session_.settings().has_window() && !session_.was_recording();
    const bool is_done =
        ledger_.is_settled() || std::chrono::nanoseconds(now() - session_.closed_at()) > window_patience;
    if (!session_.is_active() || (is_past_window && is_done)) {
      finish(recording::stop_reason::window, 0ms);
    } else if (is_paused && is_done && is_running()) {
      stop_tracing();
      if (session_.was_recording()) start_tracing();  // it opened again just now
    }
  }
}

void GpuSource::finish(std::string_view reason, std::chrono::milliseconds patience) {
  if (getpid() != process_ || is_abandoned_) return;
  if (State running = State::running; !state_.compare_exchange_strong(running, State::stopping)) {
    wait_for(exit_patience, 1ms, [&] { return state_ == State::stopped; });
    return;
  }
  wait_for(exit_patience, 1ms, [&] { return periodic_flushes_ == 0; });
  settle(patience);
  // At exit CUDA may be half gone, so it is left alone.
  if (reason != recording::stop_reason::exit) stop_tracing();
  flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  if (reason != recording::stop_reason::exit && !is_abandoned_) cupti_.unsubscribe(subscriber_);
  if (!is_abandoned_) end_recording(reason);
}

void GpuSource::end_recording(std::string_view reason) {
  if (const std::int64_t missing = ledger_.missing_kernels(); missing > 0)
    session_.add_problem(recording::problem::missing_kernels, missing, "");
  session_.finish(reason);
  state_ = State::stopped;
}

template <typename Action>
void with_source(Action action) {
  guarded([&](Session& /*session*/) {
    if (GpuSource* source = the_source) action(*source);
  });
}

void start_tracing() { with_source(std::mem_fn(&GpuSource::start_tracing)); }

void at_exit() {
  if (exit_interrupted_recorder()) {
    the_source.load()->abandon();
    session()->abandon();
    return;
  }
  with_source([](GpuSource& source) { source.finish(recording::stop_reason::exit, exit_patience); });
}

}  // namespace

void start_gpu_source(Session& session) try {
  static std::atomic<bool> has_started = false;
  if (!session.is_active() || has_started.exchange(true)) return;
  if (is_taken_over) throw Error("another profiler already uses CUPTI");
  the_source = new GpuSource(session);
  the_source.load()->start();
  session.await_gpu(start_tracing);
  // Another thread may just have opened the window.
  if (session.was_recording()) start_tracing();
  // Registered this late, it runs before CUDA's own handlers.
  std::atexit(at_exit);
} catch (const Error& error) {
  warn(fmt::format("{}; GPU work is not recorded", error.what()));
  session.add_problem(recording::problem::gpu_not_traced, 1, error.what());
}

void flush_gpu_source() {
  with_source([](GpuSource& source) {
    if (source.is_running()) source.settle(exit_patience);
  });
}

void yield_gpu_source() {
  is_taken_over = true;
  with_source([](GpuSource& source) {
    if (!source.is_running()) return;
    warn("another profiler, such as torch.profiler, has taken over CUPTI; the recording ends here");
    source.finish(recording::stop_reason::takeover, exit_patience);
  });
}

}  // namespace kprof::record
