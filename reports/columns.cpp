#include "reports/columns.h"

#include <algorithm>

#include "core/text.h"
#include "ops/kernels/short_name.h"

namespace kprof {
namespace {

Cell words(std::string_view value) { return value.empty() ? Cell() : value; }
Cell natural(std::int64_t value) { return value == absent ? Cell() : Total{value}; }
Cell triple(const Triple& value) { return value[0] == 0 ? Cell() : value; }
Cell number_if(bool known, Total value) { return known ? value : Cell(); }

Cell ratio(Total part, Total whole) {
  return whole == 0 ? Cell() : static_cast<double>(part) / static_cast<double>(whole);
}

/// Work that has no FLOPs, or no bytes, has no rate of them.
Cell gbytes_per_s(Total bytes, Total ns) { return bytes == 0 ? Cell() : ratio(bytes, ns); }
Cell tflops(Total flops, Total ns) { return flops == 0 ? Cell() : ratio(flops, 1000 * ns); }

/// A call's rate stands on the launches that carry its cost.
Cell call_rate(const LaunchRef& ref, Count Work::* amount, Cell (*rate)(Total, Total)) {
  if (ref.launch().work.*amount == 0) return {};
  return rate((ref.call().cost()->work.*amount).value(), ref.call().duration);
}

Cell reason(const LaunchRef& ref) {
  const Cost* cost = ref.call().cost();
  return words(cost ? cost->caveat : std::get<NoCost>(*ref.call().estimate).reason);
}

Cell start(const LaunchRef& ref) {
  const auto time = ref.activity().start;
  return time && ref.trace().origin ? Total{*time - *ref.trace().origin} : Cell();
}

Cell host_id(const LaunchRef& ref, std::int64_t Thread::* id) {
  const Index thread = ref.call().place.thread;
  return thread == absent ? Cell() : natural(std::max<std::int64_t>(ref.trace().threads[thread].*id, absent));
}

using L = const LaunchRef&;
using T = const Totals&;
using enum Unit;
constexpr bool launches_only = false;

// clang-format off
constexpr auto columns = std::to_array<Column>({
    {{"kind", "Kind", text, "kernel, memcpy, memset, graph (a replay traced whole) or host (an op's own CPU time)"},
     [](L l) { return words(name_of(l.activity().kind)); }},
    {{"kernel", "Kernel", text, "full demangled name; tables shorten it", short_kernel_name},
     [](L l) { return words(l.kernel()); }},
    {{"op", "Op", text, "innermost op around the launch, as the trace spells it"},
     [](L l) { return words(l.op()); }},
    {{"caller", "Caller", text, "outermost op around the launch"},
     [](L l) { return words(l.text(l.call().caller)); }},
    {{"op_class", "Class", text, "one name for all spellings of the op: addmm, conv, layer_norm"},
     [](L l) { return words(l.call().op_class); }},
    {{"family", "Family", text, "the op's family, or the kernel's where the op is unknown"},
     [](L l) { return words(name_of(l.launch().family)); }},
    {{"params", "Params", text, "sizes and type: m=128,n=256,k=64,dtype=f16"},
     [](L l) { return l.call().cost() ? words(l.call().cost()->params) : Cell(); }},
    {{"dtype", "Type", text, "element type of the inputs"},
     [](L l) { return l.call().cost() ? words(name_of(l.call().cost()->dtype)) : Cell(); }},
    {{"direction", "Pass", text, "forward, backward or recompute; empty for the optimizer"},
     [](L l) { return words(name_of(l.call().context.direction)); }},
    {{"module", "Module", text, "module path; a backward op has its forward op's"},
     [](L l) { return words(l.text(l.call().context.module)); }},
    {{"source", "Source", text, "file:line of the innermost frame outside PyTorch"},
     [](L l) { return words(l.text(l.call().context.source)); }},
    {{"range", "Range", text, "innermost user range, steps aside"},
     [](L l) { return words(l.text(l.call().context.range)); }},
    {{"call_id", "Call", id, "shared by the launches of one call of an op"},
     [](L l) { return natural(l.call_id()); }, nullptr, launches_only},
    {{"calls", "Calls", count, "calls of ops; a launch without an op counts as one"},
     nullptr, [](T t, T) { return Cell(t.calls); }},
    {{"launches", "Launches", count, "kernels, copies and memsets"},
     nullptr, [](T t, T) { return Cell(t.launches); }},
    {{"start_ns", "Start", instant, "from the trace's first event"},
     start, nullptr, launches_only},
    {{"duration_ns", "Time", duration, "time on the device, or a host row's self time"},
     [](L l) { return Cell(Total{l.activity().duration}); }, [](T t, T) { return Cell(t.duration); }},
    {{"share", "Share", share, "of all the time in the files, whatever the filters; 0 to 1"},
     nullptr, [](T t, T whole) { return ratio(t.duration, whole.duration); }},
    {{"modelled_share", "Modelled", share, "of the group's time, the part that has a cost"},
     nullptr, [](T t, T) { return ratio(t.modelled_duration, t.duration); }},
    {{"attribution", "Attribution", text, "how the op is known: launch, graph, inferred or none"},
     [](L l) { return words(name_of(l.call().attribution)); }},
    {{"status", "Status", text, "modelled, unmodelled (op known, cost not) or unattributed"},
     [](L l) { return words(name_of(l.call().status())); }},
    {{"reason", "Reason", text, "why there is no cost, or why it is not exact"},
     reason},
    {{"flops", "FLOPs", flops, "a multiply-add is 2"},
     [](L l) { return number_if(l.call().cost() != nullptr, l.launch().work.flops.value()); },
     [](T t, T) { return number_if(t.has_cost, t.flops); }},
    {{"bytes", "Bytes", bytes, "the least memory traffic possible"},
     [](L l) { return number_if(l.call().cost() != nullptr, l.launch().work.bytes.value()); },
     [](T t, T) { return number_if(t.has_cost, t.bytes); }},
    {{"accuracy", "Accuracy", text, "exact, upper_bound or assumed; a group has its weakest"},
     [](L l) { return l.call().cost() ? words(name_of(l.call().cost()->accuracy)) : Cell(); },
     [](T t, T) { return t.has_cost ? words(name_of(t.accuracy)) : Cell(); }},
    {{"tflops", "TFLOP/s", rate, "a call's FLOPs over the time of all its launches"},
     [](L l) { return call_rate(l, &Work::flops, tflops); },
     [](T t, T) { return tflops(t.flops, t.modelled_duration); }},
    {{"gbytes_per_s", "GB/s", rate, "a call's bytes over the time of all its launches"},
     [](L l) { return call_rate(l, &Work::bytes, gbytes_per_s); },
     [](T t, T) { return gbytes_per_s(t.bytes, t.modelled_duration); }},
    {{"tensor_core", "TC", text, "yes, no or unknown; a group is yes if any of its kernels is"},
     [](L l) { return words(name_of(l.launch().tensor_core)); },
     [](T t, T) { return words(name_of(t.tensor_core)); }},
    {{"tensor_core_evidence", "TC evidence", text, "instructions, name or rate"},
     [](L l) { return words(name_of(l.launch().evidence)); }},
    {{"tensor_core_share", "TC time", share, "of the group's time, the part in tensor-core kernels"},
     nullptr, [](T t, T) { return ratio(t.tensor_core_duration, t.duration); }},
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
    {{"rank", "Rank", id, "the rank in a distributed job"},
     [](L l) { return natural(l.trace().rank.value_or(absent)); }},
    {{"step", "Step", id, "the training step that made the launch"},
     [](L l) { return natural(l.call().step); }},
    {{"process", "Process", id, "id of the launching process"},
     [](L l) { return l.activity().process != absent ? natural(l.activity().process) : host_id(l, &Thread::process); }},
    {{"thread", "Thread", id, "id of the launching thread"},
     [](L l) { return host_id(l, &Thread::id); }},
    {{"file", "File", text, "the trace's path"},
     [](L l) { return words(l.source->file); }},
});
// clang-format on

}  // namespace

std::span<const Column> all_columns() { return columns; }

const Column* find_column(std::string_view name) {
  const auto is_named = [&](const Column& column) { return equal_ignoring_case(column.heading.name, name); };
  const auto* found = std::ranges::find_if(columns, is_named);
  return found == columns.end() ? nullptr : found;
}

}  // namespace kprof
