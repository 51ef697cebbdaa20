#include "tests/record/fake/fake_cupti.h"

#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <ranges>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/record/fake/fake_buffers.h"

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(real_cupti(), #function))

namespace {

using fake::require;
using Buffer = fake::Buffers::Buffer;

struct State {
  std::mutex mutex;
  CUpti_CallbackFunc subscriber = nullptr;
  void* user_data = nullptr;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks;
  std::set<CUpti_ActivityKind> kinds;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::atomic<CUpti_TimestampCallbackFunc> clock = nullptr;
  fake::Buffers buffers;
  std::vector<std::string> devices;
  int api_cycles = 0;                        // how often the records of API calls have been switched off
  std::map<std::uint64_t, int> node_cycles;  // the count when each node was captured
  std::atomic<bool> is_stuck = false;
  std::atomic<int> lateness = 1;
  std::atomic<bool> is_finalized = false;
  std::atomic<std::size_t> dropped = 0;
  std::atomic<std::int64_t> clock_offset = 0;
};

State& state = *new State;  // outlives the exit handlers
thread_local bool may_flush = true;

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

std::uint64_t own_time() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count() +
         state.clock_offset;
}

/// Calls `visit` with the record as its own type, if it is of GPU work.
template <typename Visit>
void visit_work(std::string& bytes, Visit visit) {
  const auto as = [&]<typename Record>(Record record) {
    std::memcpy(&record, bytes.data(), std::min(sizeof record, bytes.size()));
    visit(record);
    std::memcpy(bytes.data(), &record, std::min(sizeof record, bytes.size()));
  };
  switch (kind_of(bytes)) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return as(CUpti_ActivityKernel9{});
    case CUPTI_ACTIVITY_KIND_MEMCPY: return as(CUpti_ActivityMemcpy5{});
    case CUPTI_ACTIVITY_KIND_MEMCPY2: return as(CUpti_ActivityMemcpyPtoP4{});
    case CUPTI_ACTIVITY_KIND_MEMSET: return as(CUpti_ActivityMemset4{});
    default: return;
  }
}

/// Work that has not ended has no times. The GPU's times are put on the client's clock only now, whichever
/// that was at the launch (cupti_activity.h, cuptiActivityRegisterTimestampCallback).
void settle_times(std::vector<Buffer>& buffers, std::uint64_t now) {
  const CUpti_TimestampCallbackFunc clock = state.clock;
  const std::uint64_t rate = clock ? (clock() + own_time() / 2) / own_time() : 1;
  for (Buffer& buffer : buffers) {
    for (auto& record : buffer.records) {
      visit_work(record.bytes, [&](auto& work) {
        work.start = record.complete_at <= now ? work.start * rate : 0;
        work.end = record.complete_at <= now ? work.end * rate : 0;
      });
    }
  }
}

void deliver(const std::vector<Buffer>& buffers, CUpti_BuffersCallbackCompleteFunc complete, int delay_ms) {
  may_flush = false;
  std::this_thread::sleep_for(std::chrono::milliseconds(delay_ms));
  for (const Buffer& buffer : std::views::reverse(buffers)) {
    char* next = reinterpret_cast<char*>(buffer.memory);
    for (const auto& record : std::views::reverse(buffer.records))
      next += record.bytes.copy(next, record.bytes.size());
    complete(nullptr, 0, buffer.memory, buffer.size, buffer.filled);
  }
}

}  // namespace

void fake::require(bool condition, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "fake CUPTI: %s\n", rule);
  std::abort();
}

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
  fake::Buffers::Record queued{std::string(record), 0, state.lateness};
  queued.bytes.resize(real_size(kind_of(record)) + growth(), '\x5A');
  std::uint64_t node = 0;
  visit_work(queued.bytes, [&](const auto& work) {
    queued.complete_at = work.end;
    node = work.graphNodeId;
  });
  std::unique_lock lock(state.mutex);
  if (kind_of(record) == CUPTI_ACTIVITY_KIND_DEVICE) state.devices.emplace_back(record);
  // A graph has no more records of its nodes once the kinds RUNTIME and DRIVER have been off (PyTorch 2.14,
  // torch/profiler/_cupti/monitor.py, _reconfigure).
  const bool is_lost = state.node_cycles.contains(node) && state.node_cycles.at(node) != state.api_cycles;
  const CUpti_BuffersCallbackRequestFunc request = state.request;
  if (!state.kinds.contains(kind_of(record)) || is_lost || !request) return;
  lock.unlock();
  state.buffers.add(std::move(queued), request);
}

void fake::add_node(std::uint64_t node, std::uint64_t original) {
  const std::scoped_lock lock(state.mutex);
  state.node_cycles[node] =
      state.node_cycles.contains(original) ? state.node_cycles.at(original) : state.api_cycles;
}

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

extern const bool kprof_cupti_is_synthetic = true;

/// How many flushes each record from now on lets pass. A forced flush gets them all.
void fake_set_lateness(int flushes) { state.lateness = flushes; }
void fake_shift_clock(std::int64_t nanoseconds) { state.clock_offset += nanoseconds; }
void fake_own_time(std::uint64_t* time) { *time = own_time(); }
void fake_get_stuck() { state.is_stuck = true; }
void fake_drop(int records) { state.dropped += records; }

bool fake_is_tracing() {
  const std::scoped_lock lock(state.mutex);
  return state.kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  const int chosen = std::stoi(setting("FAKE_CUPTI_VERSION", "0"));
  if (chosen < 0) return CUPTI_ERROR_UNKNOWN;  // as 13.5.76 does without a driver
  *version = chosen;
  return chosen != 0 ? CUPTI_SUCCESS : REAL(cuptiGetVersion)(version);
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
  const CUpti_TimestampCallbackFunc clock = state.clock;
  *time = clock ? clock() : own_time();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  state.clock = clock;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType /*type*/) { return CUPTI_SUCCESS; }

/// A stream's handle is its id. The default stream is that of a context (cupti_activity.h).
CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, std::uint8_t is_per_thread,
                               std::uint32_t* id) {
  if (!stream && !context) return CUPTI_ERROR_INVALID_STREAM;
  *id = stream ? static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(stream)) : 7 + is_per_thread;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext /*context*/, std::uint32_t* id) {
  *id = 0;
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
  const std::scoped_lock lock(state.mutex);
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

/// It also tells of the devices that the driver had set up before (cupti_activity.h).
CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) {
  cuptiActivityEnable(kind);
  std::unique_lock lock(state.mutex);
  const std::vector<std::string> devices =
      kind == CUPTI_ACTIVITY_KIND_DEVICE ? std::exchange(state.devices, {}) : std::vector<std::string>();
  lock.unlock();
  for (const std::string& device : devices) fake::queue(device);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  require_alive();
  std::uint32_t version = 0;
  cuptiGetVersion(&version);
  // The notes of CUPTI 13.0 Update 1 list the fix.
  require(kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || version >= 130001,
          "disabling kernels can deadlock in this version");
  const std::scoped_lock lock(state.mutex);
  const bool is_api = kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER;
  if (state.kinds.erase(kind) > 0 && is_api) ++state.api_cycles;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t flags) {
  require_alive();
  require(may_flush, "no flush is allowed in a buffer or resource callback");
  while (state.is_stuck) std::this_thread::sleep_for(std::chrono::seconds(1));
  const std::uint64_t now = own_time();
  std::vector<Buffer> due = state.buffers.flush(now, flags == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  settle_times(due, now);
  std::unique_lock lock(state.mutex);
  const CUpti_BuffersCallbackCompleteFunc complete = state.complete;
  lock.unlock();
  // The header calls this blocking, but PyTorch 2.14 has seen buffers come after it (monitor.py, flush).
  const int delay_ms = std::stoi(setting("FAKE_CUPTI_DELAY_MS", "0"));
  std::thread delivery(deliver, std::move(due), complete, delay_ms);
  delay_ms > 0 ? delivery.detach() : delivery.join();
  return static_cast<CUptiResult>(std::stoi(setting("FAKE_CUPTI_FLUSH_RESULT", "0")));
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/,
                                              std::size_t* count) {
  *count = state.dropped.exchange(0);
  return CUPTI_SUCCESS;
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
