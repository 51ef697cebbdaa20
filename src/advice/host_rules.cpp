#include <fmt/format.h>

#include <algorithm>

#include "advice/rules.h"
#include "core/lists.h"
#include "core/text.h"
#include "core/units.h"

namespace kprof::advice {
namespace {

using Kind = ApiCall::Kind;

constexpr double least_culprit_share = 0.1;
constexpr std::size_t culprit_width = 72;
/// Only on its first use does an op, or anything else, pause for this long.
constexpr Nanoseconds first_use_of_op = 50'000'000;
constexpr Nanoseconds first_use_of_other = 500'000'000;

/// Idle time of one cause.
struct Stalls {
  Claim claim;
  Total host_wait = 0;
  TimeByName time_by_culprit;  ///< Idle time, and the host's wait.
  std::map<std::string_view, Total> time_by_change;
  std::optional<std::pair<Total, bool>> longest;  ///< Its duration, and whether it looks like a first use.
  KPROF_FIELDS(claim, host_wait, time_by_culprit, time_by_change, longest)
};

void add_stall(Stalls& stalls, const Stall& stall, std::string_view change) {
  // No two rules want the same stall, so the ledger need not know of it.
  stalls.claim.idle += stall.duration;
  stalls.host_wait += stall.host_wait;
  const Total time = stall.duration + stall.host_wait;
  if (!stall.module.empty()) stalls.claim.modules[stall.module] += time;
  if (!stall.source.empty()) stalls.claim.sources[stall.source] += time;
  const std::string& name = stall.culprit.empty() ? stall.source : stall.culprit;
  if (!name.empty()) stalls.time_by_culprit[name] += time;
  stalls.time_by_change[change] += time;
  const Nanoseconds first_use = contains(stall.culprit, "::") ? first_use_of_op : first_use_of_other;
  merge_into(stalls.longest, {std::pair(stall.duration, stall.duration >= stall.gaps * first_use)});
}

/// ", 80% of it in aten::item and 15% in aten::to"
std::string main_culprits(const Stalls& stalls, std::string_view preposition) {
  std::vector<std::string> parts;
  for (const auto& [name, time] : greatest_first(stalls.time_by_culprit)) {
    const double share = share_of(time, stalls.claim.idle + stalls.host_wait);
    if (share < least_culprit_share || parts.size() == 2) break;
    parts.push_back(fmt::format("{}{} {} {}", human_share(share), parts.empty() ? " of it" : "", preposition,
                                ellipsize(name, culprit_width)));
  }
  return parts.empty() ? "" : ", " + listed(parts);
}

/// Is the culprit an op or a range with one of the words in its name? An API call's range does not count.
bool blames(const Stall& stall, std::string_view words) {
  if (stall.call_kind != Kind::other) return false;
  const std::string_view name = std::string_view(stall.culprit).substr(0, stall.culprit.find(" in "));
  return std::ranges::any_of(split(words, ' '), [&](std::string_view word) { return contains(name, word); });
}

std::string_view remedy_for_sync(const Stall& stall) {
  const Kind call = stall.call_kind;
  if (call == Kind::device_sync)
    return "Remove torch.cuda.synchronize() from the step, unless it is there only to time it";
  if (call == Kind::event_sync)
    return "Queue the next work before you wait for the event, or let a stream wait for it with wait_event";
  if (call == Kind::free)
    return "Reuse memory in place of freeing it, and do not call torch.cuda.empty_cache() in the step";
  if (blames(stall, "is_nonzero"))
    return "Do not branch on a GPU tensor, as `if mask.any()` does: use torch.where, or do the work "
           "regardless";
  if (blames(stall, "index nonzero masked_select unique")) {
    return "Keep indices on the GPU, and replace boolean indexing and nonzero() with torch.where or a mask "
           "of fixed size";
  }
  if (blames(stall, "item _local_scalar_dense"))
    return "Add up values on the GPU, and call .item() only every few steps";
  if (call == Kind::copy || call == Kind::async_copy || blames(stall, "aten::to _to_copy copy_")) {
    return "Copy with non_blocking=True to and from pinned memory, wait for a result only just before you "
           "read it, and create constants on the GPU once";
  }
  return "Keep values on the GPU: avoid .item(), .cpu(), `if tensor` and boolean indexing, or do them only "
         "every few steps";
}

void gather_syncs(const Workload& work, Ledger& /*ledger*/, Stalls& stalls) {
  for (const Stall* stall : work.stalls(Use::sync)) add_stall(stalls, *stall, remedy_for_sync(*stall));
}

/// The code between an engine's steps is not the user's to change.
std::string how_to_overlap_scheduling(Engine engine) {
  constexpr std::array options{"", "", " (--async-scheduling)", " (no --disable-overlap-schedule)"};
  return fmt::format("Have the engine prepare each step while the last one runs{}, or raise the batch size",
                     options[static_cast<std::size_t>(engine)]);
}

std::string how_to_sync_less(const Stalls& stalls, const Setup& setup) {
  if (setup.is_serving_engine()) return how_to_overlap_scheduling(setup.engine);
  if (setup.uses_pytorch) return std::string(greatest(stalls.time_by_change).first);
  return "Queue more work before each wait, and keep values on the GPU in place of reading them back";
}

/// A sync costs the host its lead, and so the GPU may idle long after it, in ways that have other names.
void tell_syncs(const Stalls& stalls, Adviser& adviser) {
  Claim claim = stalls.claim;
  claim.idle += stalls.host_wait;
  const Total idle = adviser.background().time.idle();
  if (!adviser.is_worth_telling(claim) || !adviser.is_worth_telling(idle)) return;
  adviser.report({"host_syncs", "", "The host waits for the GPU, which then runs dry",
                  fmt::format("It waits {}{}, and the GPU idles {}", adviser.per_step(claim.idle),
                              main_culprits(stalls, "for"), adviser.per_step(idle)),
                  how_to_sync_less(stalls, adviser.setup())},
                 claim,
                 {.kind = Remedy::Kind::no_syncs, .is_tentative = !adviser.is_worth_telling(stalls.claim)});
}

struct LateLaunches {
  Claim claim;
  Total count = 0;
  std::map<Nanoseconds, Total> count_by_duration;
  // Of all launches, late or not:
  Total time_in_graphs = 0;
  Total time_outside_graphs = 0;
  KPROF_FIELDS(claim, count, count_by_duration, time_in_graphs, time_outside_graphs)

  /// Of an even number, the greater of the middle two.
  Nanoseconds median_duration() const {
    auto entry = count_by_duration.begin();
    for (Total seen = entry->second; seen <= count / 2; seen += entry->second) ++entry;
    return entry->first;
  }
};

/// One value for all the durations that are shown with the same three digits, so that there are few to count.
/// 12,345 gives 12,300 and 12,351 gives 12,400. 12,350 stays, since it may be shown as either.
Nanoseconds to_three_digits(Nanoseconds duration) {
  Nanoseconds unit = 1;
  while (duration / unit >= 1000) unit *= 10;
  return 2 * (duration % unit) == unit ? duration : (duration + unit / 2) / unit * unit;
}

void gather_late_launches(const Workload& work, Ledger& ledger, LateLaunches& late) {
  for (const Call* call : work.calls()) {
    for (const LaunchId i : call->launches) {
      const Activity& activity = work.activity(i);
      (activity.in_graph ? late.time_in_graphs : late.time_outside_graphs) += activity.duration;
      if (!ledger.has_open_wait(i)) continue;
      ledger.claim_wait(late.claim, i);
      ++late.count;
      ++late.count_by_duration[to_three_digits(activity.duration)];
    }
  }
}

std::string how_to_launch_less(const Setup& setup, bool uses_graphs) {
  if (uses_graphs) {
    return setup.is_serving_engine() ? "Part of the step is in CUDA graphs already, and the engine launches "
                                       "the rest: raise the batch size"
                                     : "Part of the step is in CUDA graphs already: capture the rest with "
                                       "it, if that has no syncs, or raise the batch size";
  }
  if (setup.is_serving_engine()) {
    constexpr std::array options{"", "", " (--max-cudagraph-capture-size, and no --enforce-eager)",
                                 " (--cuda-graph-max-bs, and no --disable-cuda-graph)"};
    return fmt::format(
        "Have the engine capture CUDA graphs for batches of this size{}, or raise the batch size",
        options[static_cast<std::size_t>(setup.engine)]);
  }
  if (setup.engine == Engine::transformers && setup.can_compile())
    return std::string(how_to_compile_generation) + ", or raise the batch size";
  // FSDP allocates, frees and communicates between the layers, from Python.
  if (setup.uses_fsdp && setup.can_compile())
    return "Launch fewer kernels by wrapping each layer in torch.compile, or raise the batch size";
  if (setup.can_compile()) {
    return fmt::format(
        R"(Replay the step as a CUDA graph, as torch.compile(mode="reduce-overhead") does{}, or raise the batch size)",
        setup.upgrade_note());
  }
  if (!setup.uses_pytorch) return "Replay the launches between syncs as a CUDA graph, or give each more work";
  return fmt::format("Replay the launches between syncs with torch.cuda.graph{}, or raise the batch size",
                     setup.upgrade_note());
}

void tell_late_launches(const LateLaunches& late, Adviser& adviser) {
  if (!adviser.is_worth_telling(late.claim)) return;
  std::string evidence =
      fmt::format("The GPU waits {} for {}: {} on average, for a median kernel of {}",
                  adviser.per_step(late.claim.idle), adviser.count_per_step(late.count, "launch", "launches"),
                  human_duration(late.claim.idle / late.count), human_duration(late.median_duration()));
  if (adviser.setup().has_python_stacks)
    evidence += ". Recording stacks slows the host, so check without with_stack";
  adviser.report({"launch_bound", "", "Kernels run faster than the host launches them", evidence,
                  how_to_launch_less(adviser.setup(), 2 * late.time_in_graphs > late.time_outside_graphs)},
                 late.claim, {Remedy::Kind::graphs});
}

bool waits_in(const Stalls& stalls, std::string_view iterator) {
  return std::ranges::any_of(stalls.time_by_culprit,
                             [&](const auto& entry) { return contains(entry.first, iterator); });
}

/// A DataLoader without workers refuses prefetch_factor and persistent_workers, and workers cannot use the
/// GPU.
std::string_view how_to_load_sooner(const Setup& setup, const Stalls& stalls) {
  if (waits_in(stalls, "SingleProcess")) {
    return setup.loader_uses_gpu
               ? "Move the GPU work out of the dataset and its collate_fn, and then give the DataLoader "
                 "num_workers above 0"
               : "Load in the background: give the DataLoader num_workers above 0, and pin_memory=True";
  }
  if (waits_in(stalls, "MultiProcessing")) {
    return "Load further ahead: raise num_workers and prefetch_factor, set persistent_workers=True, or "
           "decode ahead of training";
  }
  return "Load the next batch in the background, with more workers if it has some, or decode ahead of "
         "training";
}

void gather_loading(const Workload& work, Ledger& /*ledger*/, Stalls& stalls) {
  for (const Stall* stall : work.stalls(Use::data)) add_stall(stalls, *stall, "");
}

void tell_loading(const Stalls& stalls, Adviser& adviser) {
  if (!adviser.is_worth_telling(stalls.claim)) return;
  adviser.report(
      {"data_loading", "", "The GPU waits for data",
       fmt::format("It idles {}{}", adviser.per_step(stalls.claim.idle), main_culprits(stalls, "in")),
       std::string(how_to_load_sooner(adviser.setup(), stalls))},
      stalls.claim, {Remedy::Kind::no_loading});
}

constexpr std::string_view keep_memory =
    "Let the allocator keep its memory: avoid torch.cuda.empty_cache(), and try "
    "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True";

/// Empty for the user's own code.
std::string_view remedy_for_host_work(const Stall& stall) {
  const Kind call = stall.call_kind;
  if (call == Kind::graph_launch) return "Launch the graph earlier, while the GPU still has other work";
  if (call == Kind::launch || call == Kind::launch_by_threads) {
    return "A launch that slow is usually loading its kernel: profile after more warm-up steps, and keep "
           "shapes fixed";
  }
  if (call == Kind::allocation || call == Kind::free) return keep_memory;
  if (blames(stall, "Compiled")) {
    return "Compiled code pauses like this when it recompiles or autotunes: check with "
           "TORCH_LOGS=recompiles, and profile later steps";
  }
  return blames(stall, "::") ? "Those ops are slow on the host: call them less often, or on fewer tensors"
                             : "";
}

/// By whether the culprit is the user's own code.
using HostWork = std::map<bool, Stalls>;

void gather_host_work(const Workload& work, Ledger& /*ledger*/, HostWork& by_ownership) {
  for (const Stall* stall : work.stalls(Use::host)) {
    const std::string_view change = remedy_for_host_work(*stall);
    add_stall(by_ownership[change.empty()], *stall, change);
  }
}

/// Slow ops and API calls can be avoided. Of the user's own code, all that is known is that it could overlap
/// the GPU's work. Without steps, that code may run only once.
void tell_host_work(const HostWork& by_ownership, Adviser& adviser) {
  Stalls stalls;
  for (const auto& [is_own_code, part] : by_ownership) {
    if (!is_own_code || adviser.background().has_steps) merge_into(stalls, part);
  }
  if (!adviser.is_worth_telling(stalls.claim)) return;
  const Setup& setup = adviser.setup();
  const Total idle = stalls.claim.idle;
  Remedy remedy{adviser.background().has_steps ? Remedy::Kind::overlap : Remedy::Kind::no_slow_calls};
  std::string change(greatest(stalls.time_by_change).first);
  if (!change.empty() && stalls.longest->second) {
    change =
        "A pause that long in one call is usually a library starting or kernels being compiled: warm up with "
        "the same shapes before you profile";
  } else if (change == keep_memory && !setup.uses_pytorch) {
    change = "Allocate once and reuse the memory, or take it from a pool with cudaMallocAsync";
  } else if (setup.is_serving_engine()) {
    change = how_to_overlap_scheduling(setup.engine);
  } else if (change.empty()) {
    const std::string_view hint = setup.uses_pytorch && !setup.has_python_stacks
                                      ? ". A profile with with_stack=True shows what it is"
                                      : "";
    change = fmt::format("Overlap it with the GPU's work, in a thread{}{}",
                         setup.uses_pytorch ? " or in DataLoader workers" : "", hint);
    remedy.change_without_overlap = fmt::format(
        "Make that work faster, or spread it over several processes; one more thread would hide little of "
        "it{}",
        hint);
  }
  adviser.report({"host_work", "", "The GPU waits for other work on the host",
                  fmt::format("It idles {}{}", adviser.per_step(idle), main_culprits(stalls, "in")), change},
                 stalls.claim, std::move(remedy));
}

}  // namespace

const Rule host_syncs = rule_of<Stalls, gather_syncs, tell_syncs>;
const Rule launch_bound = rule_of<LateLaunches, gather_late_launches, tell_late_launches>;
const Rule data_loading = rule_of<Stalls, gather_loading, tell_loading>;
const Rule host_work = rule_of<HostWork, gather_host_work, tell_host_work>;

}  // namespace kprof::advice
