#include "tests/record/fake/fake_cupti.h"

#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(real_cupti(), #function))

namespace {

struct Queued {
  std::string record;
  int flushes_to_wait;
};

struct State {
  std::mutex mutex;
  CUpti_CallbackFunc subscriber = nullptr;
  void* user_data = nullptr;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks;
  std::set<CUpti_ActivityKind> kinds;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::vector<Queued> queue;
  std::atomic<int> lateness = 1;
  std::atomic<bool> is_finalized = false;
  std::atomic<std::size_t> dropped = 0;
  std::atomic<std::int64_t> clock_offset = 0;
};

State& state = *new State;  // outlives the exit handlers
thread_local bool may_flush = true;

void require(bool condition, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "fake CUPTI: %s\n", rule);
  std::abort();
}

void require_alive() { require(!state.is_finalized, "no call is allowed after a fatal error"); }

const char* setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): the tests do not change it
  return value ? value : otherwise;
}

void* real_cupti() {
  // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the test names the library
  static void* const library = dlopen(setting("FAKE_CUPTI_REAL", "unset"), RTLD_LAZY | RTLD_LOCAL);
  require(library != nullptr, "FAKE_CUPTI_REAL must name a libcupti");
  return library;
}

std::size_t growth() { return std::stoul(setting("FAKE_CUPTI_GROWTH", "0")); }

CUpti_ActivityKind kind_of(std::string_view record) {
  CUpti_ActivityKind kind{};
  record.copy(reinterpret_cast<char*>(&kind), sizeof kind);
  return kind;
}

/// How far the real CUPTI steps over a record of this kind.
std::size_t real_size(CUpti_ActivityKind kind) {
  std::vector<std::uint64_t> probe(256, kind);
  auto* const first = reinterpret_cast<std::uint8_t*>(probe.data());
  auto* record = reinterpret_cast<CUpti_Activity*>(first);
  require(REAL(cuptiActivityGetNextRecord)(first, probe.size() * 8, &record) == CUPTI_SUCCESS,
          "unknown kind");
  return reinterpret_cast<std::uint8_t*>(record) - first;
}

void deliver(std::vector<Queued> records) {
  may_flush = false;
  do {
    std::uint8_t* buffer = nullptr;
    std::size_t size = 0;
    std::size_t max_records = 0;
    state.request(&buffer, &size, &max_records);
    require(buffer != nullptr && reinterpret_cast<std::uintptr_t>(buffer) % 8 == 0,
            "a buffer must be aligned");
    std::size_t filled = 0;
    for (; !records.empty() && filled + records.back().record.size() <= size; records.pop_back())
      filled += records.back().record.copy(reinterpret_cast<char*>(buffer + filled), size);
    state.complete(nullptr, 0, buffer, size, filled);
  } while (!records.empty());
}

}  // namespace

void fake::call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  std::unique_lock lock(state.mutex);
  if (!state.callbacks.contains({domain, id})) return;
  const CUpti_CallbackFunc subscriber = state.subscriber;
  lock.unlock();
  may_flush = domain != CUPTI_CB_DOMAIN_RESOURCE;
  subscriber(state.user_data, domain, id, data);
  may_flush = true;
}

void fake::finalize() { state.is_finalized = true; }

void fake::queue(std::string_view record) {
  std::string padded(record);
  padded.resize(real_size(kind_of(record)) + growth(), '\x5A');
  const std::scoped_lock lock(state.mutex);
  if (state.kinds.contains(kind_of(record))) state.queue.push_back({std::move(padded), state.lateness});
}

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

extern const bool kprof_cupti_is_synthetic = true;

/// How many flushes each record from now on lets pass. A forced flush gets them all.
void fake_set_lateness(int flushes) { state.lateness = flushes; }
void fake_shift_clock(std::int64_t nanoseconds) { state.clock_offset += nanoseconds; }
void fake_drop(int records) { state.dropped += records; }

bool fake_is_tracing() {
  const std::scoped_lock lock(state.mutex);
  return state.kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  *version = std::stoi(setting("FAKE_CUPTI_VERSION", "0"));
  return *version != 0 ? CUPTI_SUCCESS : REAL(cuptiGetVersion)(version);
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  return REAL(cuptiGetResultString)(result, text);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
  return REAL(cuptiGetCallbackName)(domain, id, name);
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t size, CUpti_Activity** record) {
  if (growth() == 0 || !*record) return REAL(cuptiActivityGetNextRecord)(buffer, size, record);
  auto* const next = reinterpret_cast<std::uint8_t*>(*record) + real_size((*record)->kind) + growth();
  if (next >= buffer + size) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(std::uint64_t* time) {
  *time = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count() +
          state.clock_offset;
  return CUPTI_SUCCESS;
}

/// The driver's handles point at their ids.
CUptiResult cuptiGetGraphNodeId(CUgraphNode node, std::uint64_t* id) {
  if (!node) return CUPTI_ERROR_INVALID_PARAMETER;
  *id = *reinterpret_cast<const std::uint64_t*>(node);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* user_data) {
  const std::scoped_lock lock(state.mutex);
  if (state.subscriber) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  state.subscriber = callback;
  state.user_data = user_data;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&state);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
  require_alive();
  require(handle != nullptr, "only the subscriber may unsubscribe");
  const std::scoped_lock lock(state.mutex);
  state.subscriber = nullptr;
  state.callbacks.clear();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(std::uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  require(handle != nullptr, "only the subscriber may enable callbacks");
  const std::scoped_lock lock(state.mutex);
  if (enable != 0) state.callbacks.emplace(domain, id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  state.request = request;
  state.complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  require(kind != CUPTI_ACTIVITY_KIND_KERNEL, "this kind would make kernels run one at a time");
  const std::scoped_lock lock(state.mutex);
  state.kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  require_alive();
  const std::scoped_lock lock(state.mutex);
  state.kinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t flags) {
  require_alive();
  require(may_flush, "no flush is allowed in a buffer or resource callback");
  std::vector<Queued> due;
  {
    const std::scoped_lock lock(state.mutex);
    for (Queued& queued : std::exchange(state.queue, {})) {
      const bool is_due = queued.flushes_to_wait-- <= 0 || flags == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;
      (is_due ? due : state.queue).push_back(std::move(queued));
    }
  }
  if (state.request) std::thread(deliver, std::move(due)).join();
  return static_cast<CUptiResult>(std::stoi(setting("FAKE_CUPTI_FLUSH_RESULT", "0")));
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/,
                                              std::size_t* count) {
  *count = state.dropped.exchange(0);
  return CUPTI_SUCCESS;
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
