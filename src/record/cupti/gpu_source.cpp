#include "record/cupti/gpu_source.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <memory>
#include <thread>

#include "os/blocked_signals.h"
#include "record/cupti/activity_buffers.h"
#include "record/cupti/activity_reader.h"
#include "record/cupti/call_tracker.h"

// No lock of ours is held during a call into CUPTI, which calls back with its own locks held.

namespace kprof::record {
namespace {

using namespace std::chrono_literals;

constexpr auto flush_period = 250ms;
constexpr auto exit_patience = 2s;      // for the GPU's work
constexpr auto window_patience = 10s;   // the same, while the program runs on
constexpr auto delivery_patience = 1s;  // for the buffers of a forced flush
constexpr auto cupti_patience = 8s;     // for all of an ending
constexpr CUpti_CallbackId callback_id_limit = 2048;

class GpuSource;
std::atomic<GpuSource*> the_source = nullptr;  // never destroyed: CUPTI may call back at any time
std::atomic<bool> is_taken_over = false;

template <typename Action>
void in_background(Action action) {
  const BlockedSignals blocked;  // signals are for the program's own threads
  std::thread([action] { guarded([&](Session& /*session*/) { action(); }); }).detach();
}

class GpuSource {
 public:
  explicit GpuSource(Session& session) : session_(session) {}

  /// Throws Error, leaving CUPTI as it was.
  void start();
  void start_tracing() {
    if (is_running()) tracing_.turn_on();
  }

  // These two are for the program's threads, which a stuck CUPTI must not hold.
  void settle();
  /// Ends the recording, with all that can be collected in a few seconds.
  void finish(std::string_view reason);

  /// Makes no more calls into CUPTI, and takes no lock. Says whether this is news.
  bool abandon() { return !is_abandoned_.exchange(true); }
  bool is_running() const { return state_ == State::running && !is_abandoned_; }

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

  void flush(std::uint32_t flags);
  bool has_all_from_before(Nanoseconds time) const;
  void ask_for_devices();
  void await_work(std::chrono::milliseconds patience);
  void keep_flushing();
  void collect_and_end(std::string_view reason, std::chrono::milliseconds patience);
  template <typename Action>
  void run_with_patience(Action action);
  void give_up(std::string_view cause);
  void end_recording(std::string_view reason);

  Session& session_;
  const CuptiApi cupti_;
  LaunchLedger ledger_;
  GraphTable graphs_;
  KernelCode code_;
  ActivityBuffers buffers_;
  ActivitySwitch tracing_{cupti_, session_};
  CallTracker calls_{cupti_, ledger_, graphs_, tracing_, session_};
  ActivityReader activities_{cupti_, ledger_, graphs_, code_, session_};

  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::array<std::array<ApiRole, callback_id_limit>, 3> roles_{};  // by domain and id
  std::atomic<State> state_ = State::starting;
  std::atomic<bool> is_abandoned_ = false;
  std::atomic<bool> has_asked_for_devices_ = false;
  std::atomic<int> periodic_flushes_ = 0;  // in progress
};

void GpuSource::start() {
  describe_cupti();
  const CUptiResult subscription = cupti_.subscribe(&subscriber_, on_callback, this);
  if (subscription == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    throw Error("another profiler or debugger already uses CUPTI");
  cupti_.check(subscription, "attach to the NVIDIA driver, which is missing or too old for it");
  try {
    cupti_.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    cupti_.check(cupti_.register_buffers(give_buffer, take_buffer), "take buffers");
    enable_callbacks();
    activities_.compare_clocks();
    cupti_.enable_activity(CUPTI_ACTIVITY_KIND_DEVICE);
    state_ = State::running;
    if (!session_.settings().has_window() || session_.was_recording()) start_tracing();
    in_background([this] { keep_flushing(); });
  } catch (const std::exception&) {
    state_ = State::stopped;
    tracing_.turn_off();
    cupti_.unsubscribe(subscriber_);
    throw;
  }
}

void GpuSource::describe_cupti() {
  const std::uint32_t version = cupti_.version;
  session_.set_property(recording::property::cupti_path, cupti_.library.path.native());
  session_.set_property(recording::property::cupti_version,
                        version == 0 ? "unknown" : std::to_string(version));
  // CUPTI 12.0 and 12.1 answer as 11.8 does, whatever their header says. Their soname tells them apart.
  constexpr std::uint32_t cupti_11_8 = 18;
  if (version != 0 && version <= cupti_11_8 && !cupti_.library.has_soname("libcupti.so.12")) {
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
    for (CUpti_CallbackId id = 1; id < callback_id_limit; ++id) {
      const char* name = nullptr;
      if (cupti_.get_callback_name(domain, id, &name) != CUPTI_SUCCESS || !name) continue;
      roles_[domain][id] = role_of(name);
      if (roles_[domain][id] != ApiRole::none)
        count_failure(cupti_.enable_callback(1, subscriber_, domain, id), name);
      if (is_chatter(name)) tracing_.mute(domain, id);
    }
  }
  if (std::ranges::count(roles_[CUPTI_CB_DOMAIN_DRIVER_API], ApiRole::kernel) == 0)
    throw Error("CUPTI does not tell the names of the driver's functions");
  const auto enable = [&](CUpti_CallbackId id) {
    return cupti_.enable_callback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE, id);
  };
  cupti_.check(enable(CUPTI_CBID_RESOURCE_MODULE_LOADED), "report modules");
  for (const CUpti_CallbackId id : graph_callbacks) {
    if (const CUptiResult result = enable(id); id < graph_node_updated) cupti_.check(result, "report graphs");
  }
  for (const auto id : {CUPTI_CBID_STATE_FATAL_ERROR, CUPTI_CBID_STATE_ERROR})
    cupti_.enable_callback(1, subscriber_, CUPTI_CB_DOMAIN_STATE, id);
}

void GpuSource::on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  GpuSource& source = *static_cast<GpuSource*>(self);
  guarded([&](Session& session) {
    if (!session.is_active() || source.state_ == State::stopped || source.is_abandoned_) return;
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
    if (module.pCubin) code_.scan_module({module.pCubin, module.cubinSize});  // valid only until we return
    return;
  }
  calls_.on_graph(id, *static_cast<const CUpti_GraphData*>(resource.resourceDescriptor));
}

/// After a fatal error CUPTI finalizes itself, and the records that it holds are lost.
void GpuSource::on_fault(CUpti_CallbackId id, const CUpti_StateData& state) {
  const auto& fault = state.notification;
  const std::string message(fault.message ? fault.message : cupti_.describe(fault.result));
  if (id == CUPTI_CBID_STATE_FATAL_ERROR) return give_up(message);
  session_.add_problem(recording::problem::cupti_error, 1, message);
}

void GpuSource::give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  GpuSource& source = *the_source;
  // An old CUPTI goes on tracing kernels after the recording, for nobody. That should cost little.
  constexpr std::size_t records_for_nobody = 4096;
  *max_records = source.state_ == State::stopped ? records_for_nobody : source.buffers_.records_per_buffer();
  *size = *max_records * ActivityBuffers::bytes_per_record;
  *buffer = static_cast<std::uint8_t*>(std::malloc(*size));
  if (!*buffer) *size = 0;
  guarded([&](Session& /*session*/) {
    if (*buffer && !source.is_abandoned_) source.buffers_.lend(*buffer);
  });
}

void GpuSource::take_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer,
                            std::size_t /*size*/, std::size_t filled) {
  guarded([&](Session& session) {
    GpuSource& source = *the_source;
    if (source.is_abandoned_) return;
    if (source.state_ != State::stopped) {
      const auto [records, first_start, last_end] = source.activities_.read({buffer, filled});
      source.buffers_.note_pace(records, last_end - first_start);
      std::size_t dropped = 0;
      if (source.cupti_.count_dropped(context, stream, &dropped) == CUPTI_SUCCESS && dropped > 0) {
        session.add_problem(recording::problem::dropped_records, static_cast<std::int64_t>(dropped),
                            "CUPTI ran out of buffer space");
      }
    }
    source.buffers_.take_back(buffer);
  });
  std::free(buffer);
}

void GpuSource::flush(std::uint32_t flags) {
  if (is_abandoned_) return;
  activities_.compare_clocks();
  count_failure(cupti_.flush_all(flags), "cuptiActivityFlushAll");
}

/// Kernels are counted. Of copies, which may rightly have no record, only the buffers tell.
bool GpuSource::has_all_from_before(Nanoseconds time) const {
  return !ledger_.oldest_debt() && buffers_.out_since(time) == 0;
}

/// It polls: to synchronise with the GPU could hang on a collective whose peers are gone.
void GpuSource::await_work(std::chrono::milliseconds patience) {
  wait_for(patience, 20ms, [&, start = now()] {
    flush(0);
    return has_all_from_before(start) || !session_.is_active() || is_abandoned_;
  });
}

void GpuSource::keep_flushing() {
  // A call and a time. Once the buffers from before that time are in, so are the records of earlier calls.
  std::pair<Correlation, Nanoseconds> checkpoint{0, 0};
  while (is_running()) {
    std::this_thread::sleep_for(flush_period);
    ++periodic_flushes_;
    if (state_ == State::running && !calls_.is_capturing()) {
      flush(0);
      ask_for_devices();
    }
    --periodic_flushes_;
    if (buffers_.out_since(checkpoint.second) == 0) {
      graphs_.forget_destroyed(std::min(checkpoint.first, ledger_.oldest_debt().value_or(INT64_MAX)));
      checkpoint = {ledger_.latest(), now()};
    }

    // Asked first, so that a window that closes just now is not judged by what was due before.
    const bool is_past_window = session_.is_past_window();
    const bool is_paused = session_.settings().has_window() && !session_.was_recording();
    const Nanoseconds closed_at = session_.closed_at();
    const bool is_done =
        has_all_from_before(closed_at) || std::chrono::nanoseconds(now() - closed_at) > window_patience;
    if (!session_.is_active() || (is_past_window && is_done && !calls_.is_capturing())) {
      collect_and_end(recording::stop_reason::window, 0ms);
    } else if (is_paused && is_done && is_running()) {
      tracing_.pause();
    }
  }
}

/// CUPTI describes the devices as the driver starts, which can be before it calls the recorder.
void GpuSource::ask_for_devices() {
  if (ledger_.latest() == 0 || is_abandoned_ || activities_.has_seen_device() ||
      has_asked_for_devices_.exchange(true))
    return;
  cupti_.dump_activity(CUPTI_ACTIVITY_KIND_DEVICE);
}

void GpuSource::collect_and_end(std::string_view reason, std::chrono::milliseconds patience) {
  if (State running = State::running;
      is_abandoned_ || !state_.compare_exchange_strong(running, State::stopping)) {
    wait_for(2 * cupti_patience, 1ms, [&] { return state_ == State::stopped || is_abandoned_; });
    return;
  }
  calls_.stop();
  wait_for(2 * cupti_patience, 1ms, [&] { return periodic_flushes_ == 0; });
  await_work(patience);
  ask_for_devices();
  // At exit CUDA may be half gone, so it is left alone.
  const bool leaves_cupti = reason != recording::stop_reason::exit;
  if (leaves_cupti && !is_abandoned_) tracing_.turn_off();

  // The buffers can arrive just after the flush returns (PyTorch 2.14, torch/profiler/_cupti/monitor.py).
  const Nanoseconds flushed_at = now();
  activities_.expect_unfinished();
  flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  if (!wait_for(delivery_patience, 1ms, [&] { return buffers_.out_since(flushed_at) == 0 || is_abandoned_; }))
    session_.add_problem(recording::problem::cupti_error, 1, "a buffer of records never came back");
  if (leaves_cupti && !is_abandoned_) cupti_.unsubscribe(subscriber_);
  if (!is_abandoned_) end_recording(reason);
}

template <typename Action>
void GpuSource::run_with_patience(Action action) {
  const auto is_done = std::make_shared<std::atomic<bool>>(false);
  in_background([=] {
    action();
    *is_done = true;
  });
  if (!wait_for(cupti_patience, 1ms, [&] { return is_done->load(); })) give_up("it does not answer");
}

void GpuSource::settle() {
  if (is_running()) run_with_patience([this] { await_work(exit_patience); });
}

void GpuSource::finish(std::string_view reason) {
  if (state_ != State::stopped && !is_abandoned_)
    run_with_patience([this, reason] { collect_and_end(reason, exit_patience); });
}

void GpuSource::give_up(std::string_view cause) {
  if (!abandon()) return;
  session_.add_problem(recording::problem::cupti_error, 1, cause);
  warn(fmt::format("CUPTI has failed ({}); the recording ends here", cause));
  end_recording(recording::stop_reason::cupti_failed);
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

}  // namespace

void start_gpu_source(Session& session) try {
  static std::atomic<bool> has_started = false;
  if (!session.is_active() || has_started.exchange(true)) return;
  if (is_taken_over) throw Error("another profiler already uses CUPTI");
  the_source = new GpuSource(session);
  // CUDA does not survive a fork, and neither does the thread that flushes.
  pthread_atfork(nullptr, nullptr, [] { the_source.load()->abandon(); });
  the_source.load()->start();
  session.await_gpu(start_tracing);
  // Another thread may just have opened the window.
  if (session.was_recording()) start_tracing();
  // Registered this late, it runs before CUDA's own handlers.
  std::atexit(finish_gpu_source);
} catch (const Error& error) {
  warn(fmt::format("{}; GPU work is not recorded", error.what()));
  session.add_problem(recording::problem::gpu_not_traced, 1, error.what());
}

void flush_gpu_source() { with_source(std::mem_fn(&GpuSource::settle)); }

void finish_gpu_source() {
  if (!the_source) return;
  if (exit_interrupted_recorder()) {
    the_source.load()->abandon();
    the_session->abandon();
    return;
  }
  with_source([](GpuSource& source) { source.finish(recording::stop_reason::exit); });
}

void yield_gpu_source() {
  is_taken_over = true;
  with_source([](GpuSource& source) {
    if (!source.is_running()) return;
    warn("another profiler, such as torch.profiler, has taken over CUPTI; the recording ends here");
    source.finish(recording::stop_reason::takeover);
  });
}

}  // namespace kprof::record
