#include <fmt/format.h>

#include "advice/rules.h"
#include "core/statistics.h"
#include "core/text.h"
#include "core/units.h"

namespace kprof::advice {
namespace {

Total idle_time(const Claim& claim) {
  Total sum = 0;
  for (const Stall* stall : claim.stalls) sum += stall->duration;
  return sum;
}

/// ", 80% of it in aten::item and 15% in aten::to"
std::string main_culprits(const Workload& work, const Claim& claim, std::string_view preposition) {
  std::map<std::string_view, Total> culprits;
  for (const Stall* stall : claim.stalls) {
    const StringId name = stall->culprit != StringId::empty ? stall->culprit : stall->source;
    if (name != StringId::empty) culprits[work.text(name)] += stall->duration;
  }
  std::string text;
  for (const std::string_view joint : {", ", " and "}) {
    if (culprits.empty()) break;
    const auto [name, time] = greatest(culprits);
    const double share = share_of(time, idle_time(claim));
    if (share < 0.1) break;
    text += fmt::format("{}{}{} {} {}", joint, human_share(share), text.empty() ? " of it" : "", preposition,
                        ellipsize(name, 72));
    culprits.erase(name);
  }
  return text;
}

bool has_python_stacks(const Trace& trace) {
  return trace.format == "PyTorch profiler" &&
         std::ranges::count(trace.spans, Span::Kind::frame, &Span::kind) > 0;
}

}  // namespace

void host_syncs(Workload& work) {
  const Claim claim{.stalls = work.stalls(Use::sync)};
  if (!work.is_worth_telling(claim)) return;
  std::map<bool, Total> time_by_is_copy;
  for (const Stall* stall : claim.stalls) {
    const std::string_view op = work.text(stall->culprit);
    time_by_is_copy[op == "aten::to" || op == "aten::copy_" || contains(op, "Memcpy")] += stall->duration;
  }
  work.report(
      {"host_syncs", "", "The host waits for the GPU, which then runs dry",
       fmt::format("The GPU idles {} at and after syncs{}", work.per_step(idle_time(claim)),
                   main_culprits(work, claim, "for")),
       greatest(time_by_is_copy).first
           ? "Copy with non_blocking=True to and from pinned memory, and create constants on the GPU once"
           : "Keep values on the GPU: avoid .item(), torch.cuda.synchronize(), `if tensor` and boolean "
             "indexing, "
             "or do them only every few steps"},
      claim);
}

void launch_bound(Workload& work) {
  Claim claim;
  Total waited = 0;
  Total waited_for_graphs = 0;
  std::vector<Nanoseconds> durations;
  for (const std::vector<const Call*>& stream : work.streams()) {
    for (const Call* call : stream) {
      for (const Index i : call->launches) {
        if (work.open_wait(i) == 0) continue;
        claim.waits.push_back(i);
        durations.push_back(work.activity(i).duration);
        waited += work.open_wait(i);
        if (work.activity(i).in_graph) waited_for_graphs += work.open_wait(i);
      }
    }
  }
  if (!work.is_worth_telling(claim)) return;
  const Total count = std::ssize(claim.waits);
  std::string evidence = fmt::format("The GPU waits {} for {}: {} on average, for a median kernel of {}",
                                     work.per_step(waited), work.count_per_step(count, "launch", "launches"),
                                     human_duration(waited / count), human_duration(median(durations)));
  if (has_python_stacks(work.analysis().trace))
    evidence += ". Recording stacks slows the host, so check without with_stack";
  work.report(
      {"launch_bound", "", "Kernels run faster than the host launches them", evidence,
       2 * waited_for_graphs > waited ? "Capture more of the step in each CUDA graph, or raise the batch size"
                                      : "Replay the step as a CUDA graph, with "
                                        "torch.compile(mode=\"reduce-overhead\"), or raise the batch size"},
      claim);
}

void data_loading(Workload& work) {
  const Claim claim{.stalls = work.stalls(Use::data)};
  if (!work.is_worth_telling(claim)) return;
  const auto has_no_workers = [&](const Stall* stall) {
    return contains(work.text(stall->culprit), "SingleProcess");
  };
  work.report(
      {"data_loading", "", "The GPU waits for data",
       fmt::format("It idles {}{}", work.per_step(idle_time(claim)), main_culprits(work, claim, "in")),
       std::ranges::any_of(claim.stalls, has_no_workers)
           ? "Load in the background: give the DataLoader num_workers above 0, and pin_memory=True"
           : "Load further ahead: raise num_workers and prefetch_factor, set persistent_workers=True, or "
             "decode "
             "ahead of training"},
      claim);
}

/// Overlap hides no more host work than there is GPU work to hide it behind.
void host_work(Workload& work) {
  const Claim claim{.stalls = work.stalls(Use::host), .most = work.busy_time_left()};
  if (!work.has_steps() || !work.is_worth_telling(claim)) return;
  const std::string culprits = main_culprits(work, claim, "in");
  std::string evidence = fmt::format("It idles {}{}", work.per_step(idle_time(claim)), culprits);
  if (claim.most < idle_time(claim))
    evidence += ". Overlap can hide only as much of that as the GPU has work left";
  std::string change = "Move that work to a thread or to DataLoader workers, or out of the step";
  if (culprits.empty()) change += "; a profile with with_stack=True shows what it is";
  if (contains(culprits.substr(0, culprits.find(" and ")), " aten::"))
    change = "Those ops are slow on the host: call them less often, or on fewer tensors";
  work.report({"host_work", "", "The GPU waits for other work on the host", evidence, change}, claim);
}

}  // namespace kprof::advice
