#include "reports/tables/columns.h"

#include <algorithm>
#include <numeric>

#include "core/lists.h"
#include "core/text.h"
#include "ops/devices/occupancy.h"
#include "ops/kernels/kernel_name.h"

namespace kprof {
namespace {

using enum Unit;
using L = const LaunchRef&;
using T = const Totals&;  // t["name"] is a sum of aggregate/sums.h
using R = const GroupRow&;
using Both = ReportColumn::OfBoth;

Cell over(double amount, Total ns) { return ns == 0 ? Cell() : amount / static_cast<double>(ns); }

const Message* message_of(L l) {
  return l.carries_cost() && l.cost()->message ? &*l.cost()->message : nullptr;
}

std::string_view explanation_of(Excess excess) {
  constexpr std::array explanations{
      "", "above the device's limit, probably because its data was in the cache",
      "above the device's limit: a Winograd or FFT convolution does fewer FLOPs than are counted",
      "above the device's limit, so its cost, which is assumed or an upper bound, is too high",
      "above the device's limit; its peaks may be wrong, or the trace may lack part of the call"};
  return explanations[static_cast<std::size_t>(excess)];
}

bool is_mostly_rated(T t) { return t.limit_ns.value() > 0 && !t.is_sliver(t.rated_duration()); }

/// Zero if it is too little to give the group a rate.
Total time_with_rates(T group) {
  const Total time = group["modelled_duration"] - group["rateless_duration"];
  return group.is_sliver(time) ? 0 : time - group["rated_overlap"];
}

/// A link's bandwidth is that of the collectives alone, whatever else the group holds.
Total message_time(T group) {
  return 2 * group["message_duration"] < group["communication_duration"] ? 0 : group["message_duration"];
}

Cell utilisation(T group, double compute_ns) {
  const WindowSums& sums = group.windows();
  const bool is_known =
      compute_ns > 0 && !sums.lacks_work && 20 * sums.unrated_matrix_duration <= sums.matrix_duration;
  return is_known ? over(compute_ns, sums.length) : Cell();
}

Cell ratio(Total part, Total whole) { return over(static_cast<double>(part), whole); }
/// Work that has no FLOPs, or no bytes, has no rate of them.
Cell tflops(Total work, Total ns) { return work == 0 ? Cell() : ratio(work, 1000 * ns); }
Cell gbytes_per_s(Total work, Total ns) { return work == 0 ? Cell() : ratio(work, ns); }

// A call's rates stand on the launches that carry its cost.
Cell call_tflops(L ref) {
  return ref.carries_rate() ? tflops(ref.cost()->work.flops.value(), ref.call().running_time()) : Cell();
}

Cell call_gbytes_per_s(L ref) {
  return ref.carries_rate() ? gbytes_per_s(ref.cost()->work.bytes.value(), ref.call().running_time())
                            : Cell();
}

Cell call_efficiency(L l) {
  return l.carries_cost() && l.call().roofline ? over(l.call().roofline->limit_ns(), l.call().running_time())
                                               : Cell();
}

Cell call_message_bytes(L ref) { return message_of(ref) ? Total{message_of(ref)->bytes.value()} : Cell(); }

Cell call_algorithm_bandwidth(L l) {
  return message_of(l) && l.carries_rate() ? ratio(message_of(l)->bytes.value(), l.call().running_time())
                                           : Cell();
}

Cell call_bus_bandwidth(L ref) {
  const Message* message = message_of(ref);
  if (!message || !message->bus_factor || !ref.carries_rate()) return {};
  return over(*message->bus_factor * static_cast<double>(message->bytes.value()), ref.call().running_time());
}

Cell reason(L ref) {
  const Call& call = ref.call();
  if (ref.launch().is_garbled) return "its times are lost or cannot be true, so it has no rates";
  if (!call.is_timed && call.cost()) {
    return ref.activity().kind == Activity::Kind::host
               ? "the op only queued work for a GPU, whose time is not in the trace"
               : "the trace lost a kernel of its call, or that kernel's time, so it has no rates";
  }
  if (call.excess != Excess::none) return explanation_of(call.excess);
  if (!call.cost()) return std::get<NoCost>(*call.estimate).reason;
  if (!call.cost()->caveat.empty()) return call.cost()->caveat;
  return call.attribution == Attribution::inferred
             ? Cell("arguments taken from the same run of kernels elsewhere")
             : Cell();
}

Cell start(L ref) {
  const auto time = ref.activity().start;
  return time && ref.trace().origin ? Total{*time - *ref.trace().origin} : Cell();
}

Cell slack(L ref) {
  ref.source->find_slack();
  return ref.has_slack() ? Total{ref.source->slack[ref.index]} : Cell();
}

Cell occupancy_of(L ref) {
  if (ref.launch().device == absent) return {};
  const Device& device = ref.trace().devices[ref.launch().device];
  const auto& [grid, block, registers, shared_bytes] = ref.activity().geometry;
  const auto threads =
      static_cast<std::int64_t>(std::min<Total>(Total{block[0]} * block[1] * block[2], INT32_MAX));
  const std::optional<double> warps =
      occupancy({threads, registers, shared_bytes}, device.architecture, device.resources);
  return warps ? *warps : Cell();
}

/// A group's rates are those of its calls that have one, unless they are the smaller part of its time.
Cell group_tflops(T t) { return tflops(t["flops"] - t["rateless_flops"], time_with_rates(t)); }

Cell group_gbytes_per_s(T t) { return gbytes_per_s(t["bytes"] - t["rateless_bytes"], time_with_rates(t)); }

Cell group_algorithm_bandwidth(T group) {
  return ratio(group["message_bytes"] - group["rateless_message_bytes"], message_time(group));
}

Cell group_bound(T group) {
  if (!is_mostly_rated(group)) return {};
  const auto& times = group.duration_by_bound;
  return name_of(static_cast<Bound>(std::max_element(times.begin() + 1, times.end()) - times.begin()));
}

Cell group_efficiency(T t) {
  return is_mostly_rated(t) ? over(t.limit_ns.value(), t.rated_duration()) : Cell();
}

Cell group_bus_bandwidth(T group) {
  return group.has_message && group.bus_bytes ? over(group.bus_bytes->value(), message_time(group)) : Cell();
}

/// Means over the group's steps and devices.
Cell wall(T t) { return t.windows().length == 0 ? Cell() : t.windows().length / t.windows().count; }

// Rounding the running sums, and not the parts, keeps the parts adding up to the whole.
template <Use first, Use last = first>
Cell wall_of(T group) {
  const WindowSums& sums = group.windows();
  if (sums.time.total() == 0) return {};
  const auto mean_of_first = [&](std::size_t parts) {
    return std::accumulate(sums.time.parts.begin(), sums.time.parts.begin() + parts, Total{0}) / sums.count;
  };
  return mean_of_first(static_cast<std::size_t>(last) + 1) - mean_of_first(static_cast<std::size_t>(first));
}

Cell exposed(L ref) {
  return ref.activity().start && !ref.launch().is_garbled && ref.activity().kind != Activity::Kind::host
             ? Total{ref.launch().exposed}
             : Cell();
}

/// Empty where the trace lost work, or more than 5% of what may be matrix work has no roofline: they would
/// then be too low.
Cell mfu(T group) { return utilisation(group, group.windows().model_compute_ns.value()); }
Cell hfu(T group) { return utilisation(group, group.windows().hardware_compute_ns.value()); }

Accuracy utilisation_accuracy(T group) {
  const WindowSums& sums = group.windows();
  return sums.unrated_matrix_duration > 0 ? Accuracy::assumed : sums.compute_accuracy;
}

Cell mbu(T group) { return utilisation(group, group.windows().matrix_memory_ns.value()); }

Cell floor_of(T group) {
  const WindowSums& sums = group.windows();
  const double limit_ns = sums.matrix_limit_ns.value();
  return is_empty(utilisation(group, limit_ns)) ? Cell() : sums.mean_of(static_cast<Total>(limit_ns));
}

template <Total WindowSums::* tokens, Total WindowSums::* telling>
Cell mean_tokens(T group) {
  const WindowSums& sums = group.windows();
  return sums.count > 0 && sums.*telling == sums.count ? sums.mean_of(sums.*tokens) : Cell();
}

Cell tokens_per_s(T group) {
  const std::optional<Total> tokens = group.windows().tokens();
  if (!tokens || group.windows().length == 0) return {};
  return over(1e9 * static_cast<double>(*tokens), group.windows().length);
}

Cell natural(std::int64_t value) { return value < 0 ? Cell() : Total{value}; }
Cell triple(const Triple& value) { return value[0] == 0 ? Cell() : value; }
Cell number_if(bool known, Total value) { return known ? value : Cell(); }

Cell host_id(L l, std::int64_t Thread::* part) {
  return l.call().place.thread == absent ? Cell() : natural(l.trace().threads[l.call().place.thread].*part);
}

template <Direction direction>
Cell time_of(T t) {
  return t.duration_by_direction[static_cast<std::size_t>(direction)];
}

template <Direction direction>
Cell flops_of(T t) {
  return number_if(t.has_cost, t.flops_by_direction[static_cast<std::size_t>(direction)]);
}

/// A group has a total only if all its launches are measured, so that it can stand beside the counted one.
Cell measured_total(T group, SumName amount, SumName launches) {
  return number_if(group["measured_duration"] + group[amount] > 0 && group[launches] == group["launches"],
                   group[amount]);
}

Cell measured(L ref, std::int64_t MeasuredWork::* amount) {
  return ref.activity().measurement == absent ? Cell() : natural(ref.measured().*amount);
}

Cell call_ratio(L ref, std::int64_t MeasuredWork::* measured, Count Work::* counted) {
  const std::int64_t of_call = ref.call_measured().*measured;
  return of_call != absent && ref.carries_cost() ? ratio(of_call, (ref.cost()->work.*counted).value())
                                                 : Cell();
}

Cell yes_or_no(bool value) { return value ? "yes" : "no"; }

constexpr std::string_view anywhere;
constexpr std::string_view by_window = "step phase rank timeline";
constexpr std::string_view by_pass = "module range step phase rank timeline";
constexpr auto needs_peaks = ReportColumn::Trait::needs_peaks;
constexpr auto sums_subtree = ReportColumn::Trait::sums_subtree;

// clang-format off
constexpr auto columns = std::to_array<ReportColumn>({
    {{"kind", "Kind", text, "kernel, memcpy, memset, graph (a replay traced whole) or host (an op's own CPU time)"},
     [](L l) { return text_cell(name_of(l.activity().kind)); }},
    {{"kernel", "Kernel", text, "full demangled name; tables shorten it", short_kernel_name},
     [](L l) { return text_cell(l.kernel()); }},
    {{"op", "Op", text, "innermost op around the launch, as the trace spells it; a collective's kind, or a role in --model"},
     [](L l) { return text_cell(l.op()); }},
    {{"caller", "Caller", text, "outermost op around the launch"},
     [](L l) { return text_cell(l.text(l.call().caller)); }},
    {{"op_class", "Class", text, "one name for all spellings of the op: addmm, conv, layer_norm"},
     [](L l) { return text_cell(l.call().op_class); }},
    {{"family", "Family", text, "the op's family, or the kernel's where the op is unknown"},
     [](L l) { return text_cell(name_of(l.launch().family)); }},
    {{"params", "Params", text, "sizes and type: m=128,n=256,k=64,dtype=f16"},
     [](L l) { return l.cost() ? text_cell(l.source->text_of(*l.cost()).params) : Cell(); }},
    {{"dtype", "Type", text, "element type of the inputs; b16 and its like give only the size"},
     [](L l) { return l.cost() ? text_cell(name_of(l.cost()->dtype)) : Cell(); }},
    {{"output", "Output", text, "shape of the first result: [128,256]"},
     [](L l) { return l.cost() ? text_cell(l.source->text_of(*l.cost()).output) : Cell(); }},
    {{"direction", "Pass", text, "forward, backward or recompute; empty for the optimizer"},
     [](L l) { return text_cell(name_of(l.call().context.direction)); }},
    {{"module", "Module", text, "module path; a backward op has its forward op's"},
     [](L l) { return text_cell(l.text(l.call().context.module)); }},
    {{"source", "Source", text, "file:line of the innermost frame outside PyTorch"},
     [](L l) { return text_cell(l.text(l.call().context.source)); }},
    {{"range", "Range", text, "innermost user range, steps aside"},
     [](L l) { return text_cell(l.text(l.call().context.range)); }},
    {always({"call_id", "Call", id, "shared by the launches of one call of an op"}),
     [](L l) { return natural(l.call_id()); }, "launch"},
    {always({"calls", "Calls", count, "calls of ops; a launch without an op counts as one"}),
     [](T t) { return Cell(t.calls); }},
    {always({"launches", "Launches", count, "kernels, copies and memsets"}),
     [](T t) { return Cell(t["launches"]); }},
    {{"start_ns", "Start", instant, "from the trace's first event"},
     start, "launch"},
    {always({"duration_ns", "Time", duration, "time on the device, or a host row's self time; a module's own"}),
     Both{[](L l) { return Cell(l.duration()); }, [](T t) { return Cell(t["duration"]); }}},
    {{"share", "Share", share, "of all the time in the files, whatever the filters; 0 to 1"},
     [](R r) { return ratio(r.totals["duration"], r.whole); }},
    {{"modelled_share", "Modelled", share, "of the group's time, the part that has a cost"},
     [](T t) { return ratio(t["modelled_duration"], t["duration"]); }},
    {{"attribution", "Attribution", text, "how the op is known: launch, graph, inferred or none"},
     [](L l) { return text_cell(name_of(l.call().attribution)); }},
    {{"status", "Status", text, "modelled, unmodelled (op known, cost not) or unattributed"},
     [](L l) { return text_cell(name_of(l.call().status())); }},
    {{"reason", "Reason", text, "why there is no cost, why it is not exact, or why it is above the limit"},
     reason},
    {{"flops", "FLOPs", flops, "a multiply-add is 2"},
     Both{[](L l) { return number_if(l.cost() != nullptr, l.launch().work.flops.value()); },
     [](T t) { return number_if(t.has_cost, t["flops"]); }}},
    {{"bytes", "Bytes", bytes, "of inputs and outputs, each element once"},
     Both{[](L l) { return number_if(l.cost() != nullptr, l.launch().work.bytes.value()); },
     [](T t) { return number_if(t.has_cost, t["bytes"]); }}},
    {{"accuracy", "Accuracy", text, "exact, upper_bound or assumed; a group has its weakest"},
     Both{[](L l) { return l.cost() ? text_cell(name_of(l.call().accuracy())) : Cell(); },
     [](T t) { return t.has_cost ? text_cell(name_of(t.accuracy)) : Cell(); }}},
    {{"tflops", "TFLOP/s", rate, "a call's FLOPs over the time of all its launches"},
     Both{call_tflops, group_tflops}},
    {{"gbytes_per_s", "GB/s", rate, "a call's bytes over the time of all its launches"},
     Both{call_gbytes_per_s, group_gbytes_per_s}},
    {{"bound", "Bound", text, "compute, memory or latency; a group has that of most of its time"},
     Both{[](L l) { return l.call().roofline ? text_cell(name_of(l.call().roofline->bound())) : Cell(); },
     group_bound}, anywhere, needs_peaks},
    {{"efficiency", "Of peak", efficiency, "the least time that the device needs, over the time taken"},
     Both{call_efficiency, group_efficiency}, anywhere, needs_peaks},
    {{"above_limit", "Above limit", text, "likely cause of an efficiency over 1: cache, winograd_or_fft, estimate or peak"},
     Both{[](L l) { return text_cell(name_of(l.call().excess)); }, [](T t) { return text_cell(name_of(t.excess)); }}},
    {{"tensor_core", "TC", text, "yes, no or unknown; a group is yes if any of its kernels is"},
     Both{[](L l) { return text_cell(name_of(l.launch().tensor_core)); },
     [](T t) { return text_cell(name_of(t.tensor_core)); }}},
    {{"tensor_core_evidence", "TC evidence", text, "instructions, name or rate"},
     [](L l) { return text_cell(name_of(l.launch().evidence)); }},
    {{"tensor_core_share", "TC time", share, "of the group's time, the part in tensor-core kernels"},
     [](T t) { return ratio(t["tensor_core_duration"], t["duration"]); }},
    {{"message_bytes", "Message", bytes, "a collective's size, as nccl-tests counts it"},
     Both{call_message_bytes, [](T t) { return number_if(t.has_message, t["message_bytes"]); }}},
    {{"alg_gbytes_per_s", "Alg GB/s", rate, "algorithm bandwidth: the message over the time"},
     Both{call_algorithm_bandwidth, group_algorithm_bandwidth}},
    {{"bus_gbytes_per_s", "Bus GB/s", rate, "bus bandwidth, to set against the link's"},
     Both{call_bus_bandwidth, group_bus_bandwidth}},
    {{"tree_ns", "Total", duration, "time of a module and of those inside it"},
     [](T t) { return Cell(t["duration"]); }, "module", sums_subtree},
    {{"tree_share", "Share", share, "the same, as a share of all the time"},
     [](R r) { return ratio(r.totals["duration"], r.whole); }, "module", sums_subtree},
    {{"tree_efficiency", "Of peak", efficiency, "efficiency of a module and of those inside it"},
     group_efficiency, "module", sums_subtree},
    {{"forward_ns", "Forward", duration, "time of forward ops; for a module, with those inside it"},
     time_of<Direction::forward>, by_pass, sums_subtree},
    {{"backward_ns", "Backward", duration, "the same for backward ops"},
     time_of<Direction::backward>, by_pass, sums_subtree},
    {{"recompute_ns", "Recompute", duration, "the same for recomputed ops"},
     time_of<Direction::recompute>, by_pass, sums_subtree},
    {{"forward_flops", "Fwd FLOPs", flops, "FLOPs of forward ops; for a module, with those inside it"},
     flops_of<Direction::forward>, by_pass, sums_subtree},
    {{"backward_flops", "Bwd FLOPs", flops, "the same for backward ops"},
     flops_of<Direction::backward>, by_pass, sums_subtree},
    {{"wall_ns", "Wall", duration, "how long a step took, as a mean over devices and steady steps"},
     wall, by_window},
    {{"mfu", "MFU", efficiency, "matrix FLOPs without recomputation, over what the device could do in that time"},
     mfu, by_window, needs_peaks},
    {{"hfu", "HFU", efficiency, "the same with recomputation"},
     hfu, by_window, needs_peaks},
    {{"device", "Device", id, "the GPU's number in its process"},
     [](L l) { return natural(l.activity().device); }},
    {{"stream", "Stream", id, "the stream's id"},
     [](L l) { return natural(l.activity().stream); }},
    {{"grid", "Grid", text, "blocks, as x,y,z"},
     [](L l) { return triple(l.activity().geometry.grid); }},
    {{"block", "Block", text, "threads per block, as x,y,z"},
     [](L l) { return triple(l.activity().geometry.block); }},
    {{"registers", "Registers", count, "per thread"},
     [](L l) { return natural(l.activity().geometry.registers); }},
    {{"shared_bytes", "Shared", bytes, "shared memory per block, static plus dynamic"},
     [](L l) { return natural(l.activity().geometry.shared_bytes); }},
    {{"occupancy", "Occupancy", share, "warps that fit on a multiprocessor, by registers, shared memory and block"},
     occupancy_of},
    {{"graph", "Graph", id, "id of the graph that replayed it"},
     [](L l) { return natural(l.activity().graph); }},
    {{"graph_node", "Node", id, "id of its node, the same in every replay"},
     [](L l) { return natural(l.activity().graph_node); }},
    {{"rank", "Rank", id, "the rank in a distributed job"},
     [](L l) { return natural(l.trace().rank.value_or(absent)); }},
    {{"step", "Step", id, "the step that made the launch"},
     [](L l) { return natural(l.call().step); }},
    {{"process", "Process", id, "id of the launching process"},
     [](L l) { return l.activity().process != absent ? natural(l.activity().process) : host_id(l, &Thread::process); }},
    {{"thread", "Thread", id, "id of the launching thread"},
     [](L l) { return host_id(l, &Thread::id); }},
    {{"file", "File", text, "the trace's path"},
     [](L l) { return text_cell(l.source->file); }},
    {{"exposed_ns", "Exposed", duration, "the part of its time that no other launch hides"},
     Both{exposed, [](T t) { return number_if(t.windows().time.total() != 0, t["exposed"]); }}},
    {{"warm_up", "Warm-up", text, "yes for a step that compiles, or a first one that is clearly slower than the later ones"},
     [](T t) { return yes_or_no(t.has_warm_up); }, "step timeline"},
    {{"compute_ns", "Compute", duration, "the part of wall_ns in which a compute kernel runs"},
     wall_of<Use::compute>, by_window},
    {{"communication_ns", "Comm", duration, "the part in which a collective runs, and no compute"},
     wall_of<Use::communication>, by_window},
    {{"copy_ns", "Copies", duration, "the part in which only copies and memsets run"},
     wall_of<Use::copy>, by_window},
    {{"idle_ns", "Idle", duration, "the part in which nothing runs"},
     wall_of<Use::launch, Use::other>, by_window},
    {{"idle_launch_ns", "Launch-bound", duration, "idle because the host launches more slowly than kernels run"},
     wall_of<Use::launch>, by_window},
    {{"idle_sync_ns", "Syncs", duration, "idle because the host stopped to wait for the GPU"},
     wall_of<Use::sync>, by_window},
    {{"idle_data_ns", "Data", duration, "idle while the host loads data"},
     wall_of<Use::data>, by_window},
    {{"idle_host_ns", "Host work", duration, "idle while the host does other work"},
     wall_of<Use::host>, by_window},
    {{"idle_other_ns", "Other idle", duration, "idle with the next work queued, or its launch unknown"},
     wall_of<Use::other>, by_window},
    {{"peak_allocated_bytes", "Peak memory", bytes, "the most that tensors held on one GPU, if the trace has allocations"},
     [](T t) { return natural(t.peak_allocated); }, by_window},
    {{"peak_reserved_bytes", "Peak reserved", bytes, "the most that the allocator held"},
     [](T t) { return natural(t.peak_reserved); }, by_window},
    {{"wait_ns", "Waits", duration, "per step, how much longer its collectives take than those of the last rank to arrive"},
     [](R r) { return r.rank.wait ? Cell(*r.rank.wait) : Cell(); }, "rank"},
    {{"late_ns", "Late by", duration, "per step, how long the median of the other ranks waits for this one"},
     [](R r) { return r.rank.lateness ? Cell(*r.rank.lateness) : Cell(); }, "rank"},
    {{"straggler", "Straggler", text, "yes if the others wait for it again and again; empty if the traces cannot tell"},
     [](R r) { return r.rank.is_straggler ? yes_or_no(*r.rank.is_straggler) : Cell(); }, "rank"},
    {{"phase", "Phase", text, "train, eval, prefill, decode or mixed for a step; eval or start_up for work that is in none"},
     [](L l) { return text_cell(name_of(l.call().phase)); }},
    {always({"slow", "Slow", text, "yes for a step that takes far longer than the median one"}),
     [](T t) { return yes_or_no(t.has_slow_step); }, "step timeline"},
    {always({"whole", "Whole", text, "no if the trace lost part of the step's work, or begins or ends within it"}),
     [](T t) { return yes_or_no(!t.steady.lacks_work && !t.unsteady.lacks_work); }, "step timeline"},
    {{"unknown_ns", "Unknown", duration, "the part of wall_ns in which work may have run that the trace lost"},
     wall_of<Use::unknown>, by_window},
    {{"mfu_accuracy", "MFU accuracy", text, "exact, upper_bound or assumed, for mfu and hfu"},
     [](T t) { return is_empty(hfu(t)) ? Cell() : name_of(utilisation_accuracy(t)); }, by_window},
    {{"mean_call_ns", "Per call", duration, "the group's time over its calls"},
     [](T t) { return t.calls == 0 ? Cell() : t["duration"] / t.calls; }},
    {{"launch_wait_ns", "Waited for", duration, "the launch-bound idle time just before its launches"},
     [](T t) { return number_if(t.knows("launch_wait") && t.windows().time.total() > 0, t["launch_wait"]); }},
    {{"overlap_ns", "Overlap", duration, "the part of its time in which the kernel ahead in its stream still ran; rates leave it out"},
     Both{[](L l) { return Cell(Total{l.launch().overlap}); }, [](T t) { return number_if(t.knows("overlap"), t["overlap"]); }}},
    {{"prefill_tokens", "Prefill", count, "tokens of prompts that a serving step computes, as a mean over steps and devices"},
     mean_tokens<&WindowSums::prefill_tokens, &WindowSums::with_prefill_tokens>, by_window},
    {{"decode_tokens", "Decode", count, "the same for generated tokens"},
     mean_tokens<&WindowSums::decode_tokens, &WindowSums::with_decode_tokens>, by_window},
    {{"tokens_per_s", "Tokens/s", rate, "both kinds of tokens, over wall_ns"},
     tokens_per_s, by_window},
    {{"floor_ns", "Floor", duration, "the least time that the device needs for a step's products and attention"},
     floor_of, by_window, needs_peaks},
    {{"mbu", "MBU", efficiency, "their bytes, mostly weights and cache, over what memory could deliver in wall_ns"},
     mbu, by_window, needs_peaks},
    {{"repeats", "Repeats", count, "the modules that a folded row stands for"},
     [](R r) { return number_if(r.repeats > 1, r.repeats); }, "module", sums_subtree},
    {{"slack_ns", "Slack", duration, "how much longer a launch could take without delaying the next step; of a group, the mean"},
     Both{slack, [](T t) { return t.knows("slack") && t["launches_with_slack"] > 0 ? t["slack"] / t["launches_with_slack"] : Cell(); }}},
    {{"measured_flops", "Meas. FLOPs", flops, "by the GPU's counters; of a group, only if all its launches have them"},
     Both{[](L l) { return measured(l, &MeasuredWork::flops); },
     [](T t) { return measured_total(t, "measured_flops", "with_measured_flops"); }}},
    {{"measured_bytes", "DRAM bytes", bytes, "the same for bytes read from and written to DRAM"},
     Both{[](L l) { return measured(l, &MeasuredWork::bytes); },
     [](T t) { return measured_total(t, "measured_bytes", "with_measured_bytes"); }}},
    {{"flops_ratio", "×FLOPs", rate, "measured over counted FLOPs, of the calls that have both"},
     Both{[](L l) { return call_ratio(l, &MeasuredWork::flops, &Work::flops); },
     [](T t) { return ratio(t["compared_measured_flops"], t["compared_flops"]); }}},
    {{"bytes_ratio", "×Bytes", rate, "the same for bytes"},
     Both{[](L l) { return call_ratio(l, &MeasuredWork::bytes, &Work::bytes); },
     [](T t) { return ratio(t["compared_measured_bytes"], t["compared_bytes"]); }}},
    {{"measured_share", "Measured", share, "of the group's time, the part in kernels that have counters"},
     [](T t) { return t["measured_duration"] == 0 ? Cell() : ratio(t["measured_duration"], t["duration"]); }},
});
// clang-format on

bool rests_on_costs(const Heading& heading) {
  if (heading.name == "measured_flops") return false;
  return heading.unit == flops || (heading.unit == rate && heading.name != "tokens_per_s") ||
         heading.unit == efficiency || heading.name == "bytes" || heading.name == "message_bytes";
}

/// Dividing by a bound gives no upper bound.
Accuracy accuracy_from(Accuracy of_cost, const Heading& heading) {
  if (!rests_on_costs(heading)) return Accuracy::exact;
  return of_cost == Accuracy::upper_bound && heading.name.ends_with("_ratio") ? Accuracy::assumed : of_cost;
}

}  // namespace

Cell ReportColumn::cell(const LaunchRef& ref) const {
  return is_attribute() ? std::get<OfLaunch>(value)(ref) : std::get<OfBoth>(value).launch(ref);
}

Cell ReportColumn::cell(const GroupRow& row) const {
  if (const auto* of_row = std::get_if<OfRow>(&value)) return (*of_row)(row);
  return is_of_launches() ? std::get<OfBoth>(value).totals(row.totals)
                          : std::get<OfTotals>(value)(row.totals);
}

Cell ReportColumn::cell(const Grouping& grouping, const Grouping::Group& group, Total whole,
                        const RankWait& rank) const {
  return is_attribute() ? grouping.cell(group, heading.name) : cell({group.totals, whole, rank});
}

Accuracy ReportColumn::accuracy(const LaunchRef& ref) const {
  return ref.cost() ? accuracy_from(ref.call().accuracy(), heading) : Accuracy::exact;
}

Accuracy ReportColumn::accuracy(const Totals& group) const {
  if (heading.name == "mfu" || heading.name == "hfu") return utilisation_accuracy(group);
  if (heading.name == "mbu" || heading.name == "floor_ns")
    return group.windows().has_routed_bytes && group.windows().unrated_matrix_duration == 0
               ? Accuracy::upper_bound
               : utilisation_accuracy(group);
  return accuracy_from(group.accuracy, heading);
}

std::span<const ReportColumn> all_columns() { return columns; }

std::vector<const Heading*> all_headings() {
  return transformed(columns, [](const ReportColumn& column) { return &column.heading; });
}

const ReportColumn& op_or_kernel_column() {
  static constexpr ReportColumn column{
      {"op_or_kernel", "Op", text, "the op, or else the kernel",
       [](std::string_view name) {
         return consume_prefix(name, "aten::") ? std::string(name) : short_kernel_name(name);
       }},
      [](L l) { return text_cell(l.call().has_own_op() ? l.op() : l.kernel()); }};
  return column;
}

const ReportColumn* find_column(std::string_view name) {
  const auto* found = std::ranges::find_if(
      columns, [&](const ReportColumn& each) { return equal_ignoring_case(each.heading.name, name); });
  return found == columns.end() ? nullptr : found;
}

ReportColumns columns_named(std::string_view names) { return transformed(split(names, ','), find_column); }

GroupBy group_by(const ReportColumns& keys, const ReportColumns& shown) {
  ReportColumns described = keys;
  for (const ReportColumn* column : shown) {
    if (column->is_attribute() && std::ranges::count(described, column) == 0) described.push_back(column);
  }
  GroupBy by{.key_count = keys.size()};
  for (const ReportColumn* column : described)
    by.attributes.push_back({column->heading.name, std::get<ReportColumn::OfLaunch>(column->value)});
  return by;
}

}  // namespace kprof
