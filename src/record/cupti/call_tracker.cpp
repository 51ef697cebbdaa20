#include "record/cupti/call_tracker.h"

#include <algorithm>
#include <span>

#include "core/text.h"
#include "record/cupti/call_parameters.h"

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
  bool is_instantiating() const {
    return std::ranges::count(std::span(calls).first(depth), ApiRole::instantiate_graph, &OpenCall::role) > 0;
  }
};

thread_local CallStack stack{};

bool gives_gpu_work(ApiRole role) {
  return role == ApiRole::kernel || role == ApiRole::graph || role == ApiRole::transfer;
}

std::optional<recording::DependencyKind> dependency_of(ApiRole role) {
  using enum recording::DependencyKind;
  switch (role) {
    case ApiRole::record_event: return event_record;
    case ApiRole::wait_for_event: return stream_wait;
    case ApiRole::sync_event: return event_sync;
    case ApiRole::sync_stream: return stream_sync;
    case ApiRole::sync_device: return device_sync;
    default: return std::nullopt;
  }
}

GraphTable::NodeKind kind_of(CUgraphNodeType type) {
  if (type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
      type == CU_GRAPH_NODE_TYPE_MEMSET)
    return GraphTable::NodeKind::work;
  return type == CU_GRAPH_NODE_TYPE_CONDITIONAL ? GraphTable::NodeKind::conditional
                                                : GraphTable::NodeKind::other;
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

  if (gives_gpu_work(role)) {
    open.is_recorded = !has_stopped_ && session_.is_recording();
    const std::int64_t kernels = role == ApiRole::graph
                                     ? graphs_.launches_in(number_of(handles_of(role, call).exec))
                                     : std::int64_t{role == ApiRole::kernel};
    // The records will have the id of the innermost call.
    if (stack.repeats_caller() && !stack.shares_callers_id())
      ledger_.cancel(stack.calls[stack.depth - 2].correlation);
    open.correlation = ledger_.call_began(open.id, open.is_recorded, kernels);
  } else if (role == ApiRole::allocation || dependency_of(role)) {
    // A process that only allocates, as in finding out whether it has a GPU, gets no file.
    open.is_recorded = !has_stopped_ && session_.is_under_way();
    if (open.is_recorded) open.correlation = ledger_.call_began(open.id, true);
  }
  if (open.is_recorded) open.start = thread_time();
}

void CallTracker::exit(ApiRole role, const CUpti_CallbackData& call) {
  const OpenCall& open = *stack.top();
  const bool is_outermost = !stack.repeats_caller();
  const bool ends_capture =
      role == ApiRole::end_capture || (role == ApiRole::begin_capture && !has_succeeded(call));
  if (ends_capture && is_outermost && is_capturing()) count_captures(-1);
  if (is_outermost) change_graph(role, call);
  if (!open.is_recorded) return;

  if (!stack.shares_callers_id()) {
    session_.add(
        event::Call{open.correlation, open.start, thread_time(), this_thread(), gives_gpu_work(role)},
        {call.functionName ? call.functionName : ""});
    if (is_outermost && has_succeeded(call)) add_dependency(role, call, open.correlation);
  }
  if (gives_gpu_work(role) && (open.is_captured || !has_succeeded(call))) ledger_.cancel(open.correlation);
}

void CallTracker::change_graph(ApiRole role, const CUpti_CallbackData& call) {
  const ExecHandle exec = has_succeeded(call) ? number_of(handles_of(role, call).exec) : 0;
  if (role == ApiRole::update_graph) graphs_.outdate(exec, ledger_.latest());
  if (role == ApiRole::switch_node) graphs_.make_optional(exec);
  if (role == ApiRole::destroy_graph) graphs_.destroy(exec, ledger_.latest());
  if (role != ApiRole::instantiate_graph) return;
  for (const event::GraphEdge& edge : graphs_.instantiate(exec, this_thread())) session_.keep(edge);
}

/// From the call's parameters. CUPTI's own records of events would not tell which one a wait is for before
/// version 12.8.
void CallTracker::add_dependency(ApiRole role, const CUpti_CallbackData& call, Correlation correlation) {
  const auto kind = dependency_of(role);
  if (!kind) return;
  const CallHandles handles = handles_of(role, call);
  event::Dependency dependency{.correlation = correlation,
                               .event = number_of(handles.event),
                               .kind = *kind,
                               .is_captured = is_capturing()};
  if (std::uint32_t device = 0; call.context && cupti_.get_device_id(call.context, &device) == CUPTI_SUCCESS)
    dependency.device = device;
  if (role != ApiRole::sync_event && role != ApiRole::sync_device)
    dependency.stream = stream_of(call, handles.stream);
  session_.add(dependency);
}

std::optional<std::uint32_t> CallTracker::stream_of(const CUpti_CallbackData& call, void* handle) const {
  // The handles of the default streams mean those of the current context. Any other may be of another one.
  const bool is_default = number_of(handle) <= number_of(CU_STREAM_PER_THREAD);
  const bool is_per_thread = call.functionName && contains(call.functionName, "_ptsz");
  std::uint32_t id = 0;
  const CUptiResult result = cupti_.get_stream_id(is_default ? call.context : nullptr,
                                                  static_cast<CUstream>(handle), is_per_thread ? 1 : 0, &id);
  return result == CUPTI_SUCCESS ? std::optional(id) : std::nullopt;
}

void CallTracker::count_captures(int change) {
  tracing_.note_graph();
  session_.set_capturing((captures_ += change) > 0);
}

void CallTracker::on_graph(CUpti_CallbackId id, const CUpti_GraphData& graph) {
  const NodeId node = id_of(graph.node);
  if (node == 0) return;
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) {
    add_node(node, kind_of(graph.nodeType));
  } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
    graphs_.clone_node(id_of(graph.originalNode), node, kind_of(graph.nodeType),
                       stack.is_instantiating() ? this_thread() : 0);
  } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING) {
    graphs_.destroy_node(node);
  } else if (stack.is_instantiating()) {
    return;  // the clones get their originals' edges and parameters
  } else if (id == graph_node_updated || id == graph_node_params_set) {
    if (!is_capturing()) graphs_.outdate_node(node, ledger_.latest());
  } else if (const NodeId other = id_of(graph.dependency); other != 0) {
    // The header leaves open which of the two waits. In a capture it is the newer, and ids count up.
    const auto [from, to] = is_capturing() && other > node ? std::pair(node, other) : std::pair(other, node);
    id == CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED ? graphs_.add_edge(from, to)
                                                           : graphs_.remove_edge(from, to);
  }
}

/// Nodes are also created when a graph is instantiated or built by hand, but then inside no launch.
void CallTracker::add_node(NodeId node, GraphTable::NodeKind kind) {
  tracing_.note_graph();
  const OpenCall* call = stack.top();
  const bool is_captured = call && gives_gpu_work(call->role);
  if (is_captured) {
    for (OpenCall& open : stack.calls) open.is_captured = true;
  }
  graphs_.add_node(node, kind, is_captured && call->is_recorded ? call->correlation : 0);
}

NodeId CallTracker::id_of(CUgraphNode node) const {
  NodeId id = 0;
  return node && cupti_.get_graph_node_id(node, &id) == CUPTI_SUCCESS ? id : 0;
}

}  // namespace kprof::record
