#include "record/cupti/call_tracker.h"

#include <array>

namespace kprof::record {
namespace {

struct OpenCall {
  ApiRole role;
  std::uint32_t id;
  Correlation correlation;
  Nanoseconds start;
  bool is_recorded;
  bool is_captured;
};

/// A runtime call makes driver calls, usually under its own correlation id.
struct CallStack {
  std::array<OpenCall, 4> calls;
  std::size_t depth;

  OpenCall* top() { return depth == 0 ? nullptr : &calls[depth - 1]; }
  /// Is the top call part of one that does the same?
  bool repeats_caller() const { return depth > 1 && calls[depth - 2].role == calls[depth - 1].role; }
  bool shares_callers_id() const { return depth > 1 && calls[depth - 2].id == calls[depth - 1].id; }
};

thread_local CallStack stack{};

bool gives_gpu_work(ApiRole role) {
  return role == ApiRole::kernel || role == ApiRole::graph || role == ApiRole::transfer;
}

bool has_succeeded(const CUpti_CallbackData& call) {
  return call.functionReturnValue == nullptr || *static_cast<const int*>(call.functionReturnValue) == 0;
}

}  // namespace

void CallTracker::on_call(ApiRole role, const CUpti_CallbackData& call) {
  if (call.callbackSite == CUPTI_API_ENTER) {
    if (stack.depth < stack.calls.size()) enter(role, call);
  } else if (const OpenCall* open = stack.top();
             open && open->role == role && open->id == call.correlationId) {
    // The call during which CUDA started has an exit only.
    exit(role, call);
    --stack.depth;
  }
}

void CallTracker::enter(ApiRole role, const CUpti_CallbackData& call) {
  OpenCall& open = stack.calls[stack.depth++];
  open = {.role = role, .id = call.correlationId};
  if (role == ApiRole::start_profiler || role == ApiRole::stop_profiler)
    session_.set_profiler_started(role == ApiRole::start_profiler);
  // Early, because switching tracing on could allocate, which a capture does not allow.
  if (role == ApiRole::begin_capture && !stack.repeats_caller()) count_captures(+1);
  if (!gives_gpu_work(role) && role != ApiRole::stall) return;

  // A process that only allocates, as in finding out whether it has a GPU, gets no file.
  open.is_recorded = role == ApiRole::stall ? session_.is_under_way() : session_.is_recording();
  if (open.is_recorded || role != ApiRole::stall)
    open.correlation = ledger_.call_began(open.id, open.is_recorded);
  open.start = now();
}

void CallTracker::exit(ApiRole role, const CUpti_CallbackData& call) {
  const OpenCall& open = *stack.top();
  const bool ends_capture =
      role == ApiRole::end_capture || (role == ApiRole::begin_capture && !has_succeeded(call));
  if (ends_capture && !stack.repeats_caller() && is_capturing()) count_captures(-1);
  if (!open.is_recorded) return;

  if (!stack.shares_callers_id()) {
    session_.add(event::Call{open.correlation, open.start, now(), this_thread(), gives_gpu_work(role)},
                 {call.functionName ? call.functionName : ""});
  }
  if (!stack.repeats_caller() && !open.is_captured && has_succeeded(call))
    ledger_.expect(role, open.correlation);
}

void CallTracker::count_captures(int change) { session_.set_capturing((captures_ += change) > 0); }

/// Nodes are also created when a graph is instantiated, but then inside no launch.
void CallTracker::on_node_created(const CUpti_GraphData& graph) {
  const OpenCall* call = stack.top();
  if (!call || !gives_gpu_work(call->role)) return;
  for (OpenCall& open : stack.calls) open.is_captured = true;
  if (const std::uint64_t node = id_of(graph.node); node != 0 && call->is_recorded)
    ledger_.node_captured(node, call->correlation);
}

void CallTracker::on_node_cloned(const CUpti_GraphData& graph) {
  if (const std::uint64_t clone = id_of(graph.node); clone != 0)
    ledger_.node_cloned(id_of(graph.originalNode), clone);
}

std::uint64_t CallTracker::id_of(CUgraphNode node) const {
  std::uint64_t id = 0;
  return cupti_.get_graph_node_id(node, &id) == CUPTI_SUCCESS ? id : 0;
}

}  // namespace kprof::record
