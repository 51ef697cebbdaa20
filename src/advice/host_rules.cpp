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
    const std::string_view name = stall->culprit.empty() ? work.text(stall->source) : stall->culprit;
    if (!name.empty()) culprits[name] += stall->duration;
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

/// What to do about the culprits that have one of the words. The last of a list has none, and takes the rest.
struct Remedy {
  std::string_view words;
  std::string_view change;
};

constexpr auto sync_remedies = std::to_array<Remedy>({
    {"DeviceSynchronize",
     "Remove torch.cuda.synchronize() from the step, unless it is there only to time it"},
    {"is_nonzero",
     "Do not branch on a GPU tensor, as `if mask.any()` does: use torch.where, or do the work regardless"},
    {"index nonzero masked_select unique",
     "Keep indices on the GPU, and replace boolean indexing and nonzero() with torch.where or a mask of "
     "fixed size"},
    {"item _local_scalar_dense", "Add up values on the GPU, and call .item() only every few steps"},
    {"aten::to _to_copy copy_ Memcpy",
     "Copy with non_blocking=True to and from pinned memory, wait for a result only just before you read it, "
     "and create constants on the GPU once"},
    {"EventSynchronize",
     "Queue the next work before you wait for the event, or let a stream wait for it with wait_event"},
    {"Free", "Reuse memory in place of freeing it, and do not call torch.cuda.empty_cache() in the step"},
    {"",
     "Keep values on the GPU: avoid .item(), .cpu(), `if tensor` and boolean indexing, or do them only every "
     "few steps"},
});

constexpr auto host_remedies = std::to_array<Remedy>({
    {"GraphLaunch", "Launch the graph earlier, while the GPU still has other work"},
    {"LaunchKernel",
     "A launch that slow is usually loading its kernel: profile after more warm-up steps, and keep shapes "
     "fixed"},
    {"Malloc Free HostAlloc",
     "Let the allocator keep its memory: avoid torch.cuda.empty_cache(), and try "
     "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"},
    {"Compiled",
     "Compiled code pauses like this when it recompiles or autotunes: check with TORCH_LOGS=recompiles, and "
     "profile later steps"},
    {"::", "Those ops are slow on the host: call them less often, or on fewer tensors"},
    {"", ""},
});

const Remedy& remedy_for(std::string_view culprit, std::span<const Remedy> remedies) {
  const std::string_view call = culprit.substr(0, culprit.find(" in "));
  return *std::ranges::find_if(remedies, [&](const Remedy& remedy) {
    return remedy.words.empty() || std::ranges::any_of(split(remedy.words, ' '), [&](std::string_view word) {
             return contains(call, word);
           });
  });
}

/// The idle time that each change is for.
std::map<std::string_view, Total> time_by_change(const Workload& work, const Claim& claim,
                                                 std::span<const Remedy> remedies) {
  std::map<std::string_view, Total> times;
  for (const Stall* stall : claim.stalls)
    times[remedy_for(stall->culprit, remedies).change] += stall->duration;
  return times;
}

std::string how_to_launch_less(const Workload& work, bool uses_graphs) {
  const Setup& setup = work.setup();
  if (uses_graphs) {
    return setup.is_serving_engine() ? "Part of the step is in CUDA graphs already, and the engine launches "
                                       "the rest: raise the batch size"
                                     : "Part of the step is in CUDA graphs already: capture the rest with "
                                       "it, if that has no syncs, or raise the batch size";
  }
  if (setup.is_serving_engine())
    return "Have the engine capture CUDA graphs for batches of this size, or raise the batch size";
  // FSDP allocates, frees and communicates between the layers, from Python.
  if (setup.uses_fsdp() && setup.can_compile())
    return "Launch fewer kernels by wrapping each layer in torch.compile, or raise the batch size";
  if (setup.can_compile()) {
    return fmt::format(
        R"(Replay the step as a CUDA graph, as torch.compile(mode="reduce-overhead") does{}, or raise the batch size)",
        setup.upgrade_note());
  }
  if (!setup.uses_pytorch())
    return "Replay the launches between syncs as a CUDA graph, or give each more work";
  return fmt::format("Replay the launches between syncs with torch.cuda.graph{}, or raise the batch size",
                     setup.upgrade_note());
}

/// A DataLoader without workers refuses prefetch_factor and persistent_workers, and workers cannot use the
/// GPU.
std::string_view how_to_load_sooner(const Workload& work, const Claim& claim) {
  const auto waits_in = [&](std::string_view iterator) {
    return std::ranges::any_of(claim.stalls,
                               [&](const Stall* stall) { return contains(stall->culprit, iterator); });
  };
  if (waits_in("SingleProcess")) {
    const bool uses_gpu = std::ranges::any_of(work.analysis().calls, [&](const Call& call) {
      return contains(work.text(call.context.range), "SingleProcessDataLoaderIter");
    });
    return uses_gpu ? "Move the GPU work out of the dataset and its collate_fn, and then give the DataLoader "
                      "num_workers above 0"
                    : "Load in the background: give the DataLoader num_workers above 0, and pin_memory=True";
  }
  if (waits_in("MultiProcessing")) {
    return "Load further ahead: raise num_workers and prefetch_factor, set persistent_workers=True, or "
           "decode ahead of training";
  }
  return "Load the next batch in the background, with more workers if it has some, or decode ahead of "
         "training";
}

}  // namespace

void host_syncs(Workload& work) {
  const Claim claim{.stalls = work.stalls(Use::sync)};
  if (!work.is_worth_telling(claim)) return;
  work.report(
      {"host_syncs", "", "The host waits for the GPU, which then runs dry",
       fmt::format("The GPU idles {} at and after syncs{}", work.per_step(idle_time(claim)),
                   main_culprits(work, claim, "for")),
       std::string(work.setup().uses_pytorch() ? greatest(time_by_change(work, claim, sync_remedies)).first
                                               : "Queue more work before each wait, and keep values on the "
                                                 "GPU in place of reading them back")},
      claim);
}

void launch_bound(Workload& work) {
  Claim claim;
  Total waited = 0;
  std::map<bool, Total> time_by_in_graph;
  std::vector<Nanoseconds> durations;
  for (const std::vector<const Call*>& stream : work.streams()) {
    for (const Call* call : stream) {
      for (const Index i : call->launches) {
        const Activity& activity = work.activity(i);
        time_by_in_graph[activity.in_graph || activity.kind == Activity::Kind::graph] += activity.duration;
        if (work.open_wait(i) == 0) continue;
        claim.waits.push_back(i);
        durations.push_back(activity.duration);
        waited += work.open_wait(i);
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
  work.report({"launch_bound", "", "Kernels run faster than the host launches them", evidence,
               how_to_launch_less(work, 2 * time_by_in_graph[true] > time_by_in_graph[false])},
              claim);
}

void data_loading(Workload& work) {
  const Claim claim{.stalls = work.stalls(Use::data)};
  if (!work.is_worth_telling(claim)) return;
  work.report(
      {"data_loading", "", "The GPU waits for data",
       fmt::format("It idles {}{}", work.per_step(idle_time(claim)), main_culprits(work, claim, "in")),
       std::string(how_to_load_sooner(work, claim))},
      claim);
}

/// Slow ops and API calls can be avoided. Of the user's own code, all that is known is that it could overlap
/// the GPU's work, and that hides no more than the GPU has left to do. Without steps, that code may run only
/// once.
void host_work(Workload& work) {
  Claim claim{.stalls = work.stalls(Use::host)};
  std::erase_if(claim.stalls, [&](const Stall* stall) {
    return !work.has_steps() && remedy_for(stall->culprit, host_remedies).change.empty();
  });
  if (!work.is_worth_telling(claim)) return;
  std::map<std::string_view, Total> times = time_by_change(work, claim, host_remedies);
  const Total idle = idle_time(claim);
  const Total own_code = times[""];
  claim.most = idle - own_code + work.busy_time_left();
  std::string change(greatest(times).first);
  const Stall& longest = *std::ranges::max(claim.stalls, {}, &Stall::duration);
  const Nanoseconds first_use = contains(longest.culprit, "::") ? 50'000'000 : 500'000'000;
  if (!change.empty() && longest.duration >= longest.gaps * first_use) {
    change =
        "A pause that long in one call is usually a library starting or kernels being compiled: warm up with "
        "the same shapes before you profile";
  } else if (contains(change, "PYTORCH") && !work.setup().uses_pytorch()) {
    change = "Allocate once and reuse the memory, or take it from a pool with cudaMallocAsync";
  } else if (change.empty()) {
    change = "Overlap it with the GPU's work, in a thread";
    if (work.setup().uses_pytorch() && !work.setup().is_serving_engine())
      change += " or in DataLoader workers";
    if (claim.most < idle)
      change += fmt::format(". That is the saving shown; doing away with the work would save all {}",
                            work.per_step(idle));
    if (work.setup().uses_pytorch() && !has_python_stacks(work.analysis().trace))
      change += ". A profile with with_stack=True shows what it is";
  }
  work.report({"host_work", "", "The GPU waits for other work on the host",
               fmt::format("It idles {}{}", work.per_step(idle), main_culprits(work, claim, "in")), change},
              claim);
}

}  // namespace kprof::advice
