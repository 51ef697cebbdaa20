#include "reports/pages/memory_text.h"

#include <fmt/format.h>

#include "core/lists.h"
#include "core/text.h"
#include "reports/printers/human.h"

namespace kprof {
namespace {

using enum MemoryKind;

std::string name_of(const DeviceMemory& device, const Digest& digest) {
  std::string name = device.device == absent ? "the host" : fmt::format("GPU {}", device.device);
  if (digest.files.size() == 1) return name;
  return fmt::format("{} of {}", name, device.rank ? fmt::format("rank {}", *device.rank) : device.file);
}

/// "aten::mm in blocks.0 at model.py:7"
std::string place_of(const Holder& holder) {
  std::string text = holder.op;
  for (const auto& [joint, name] : {std::pair(" in ", holder.module), std::pair(" at ", holder.source)}) {
    if (!name.empty()) text += text.empty() ? name : joint + name;
  }
  return text.empty() ? "the program" : text;
}

/// ", in the backward pass of step 3"
std::string time_of(const MemoryRequest& request) {
  constexpr std::array stages{
      "", "the set-up", "the forward pass", "the backward pass", "a recomputation", "the update"};
  const std::string stage = stages.at(static_cast<std::size_t>(request.stage));
  if (request.level.step == absent) return stage.empty() ? "" : ", in " + stage;
  return fmt::format(", in {}step {}", stage.empty() ? "" : stage + " of ", request.level.step);
}

std::string failure_line(const DeviceMemory& device, const MemoryRequest& failure, const Digest& digest) {
  return fmt::format("{} on {}{}: {} asked for {}, with {} allocated{}",
                     device.ran_out() ? "Out of memory" : "The run went on after a request failed",
                     name_of(device, digest), time_of(failure), place_of(failure.holder),
                     human_bytes(failure.bytes), human_bytes(failure.level.allocated()),
                     failure.level.reserved == absent
                         ? ""
                         : fmt::format(" and {} reserved", human_bytes(failure.level.reserved)));
}

std::string peak_line(const DeviceMemory& device, const Digest& digest) {
  const MemoryRequest& peak = device.peak;
  return fmt::format("The peak is {}{}{} on {}{}{}", device.knows_before_trace ? "" : "at least ",
                     human_bytes(peak.level.allocated()),
                     device.capacity > 0 ? " of the " + human_bytes(device.capacity) : "",
                     name_of(device, digest), time_of(peak),
                     peak.bytes == 0 ? ""
                                     : fmt::format(", when {} allocates {}", place_of(peak.holder),
                                                   human_bytes(peak.bytes)));
}

std::optional<MemoryAdvice> growth_advice(const DeviceMemory& device) {
  constexpr Total steps_to_double = 10'000;
  const Total growth = device.growth().value_or(0);
  const Total peak = device.peak.level.allocated();
  if (growth <= 0 || growth <= peak / steps_to_double) return std::nullopt;
  const std::map<std::int64_t, Total> ends = device.step_ends();
  MemoryAdvice advice{"growth", fmt::format("Memory grows by {} a step", human_bytes(growth))};
  advice.evidence = fmt::format("The steps end with {} at first, and with {} at last",
                                human_bytes(ends.begin()->second), human_bytes(ends.rbegin()->second));
  if (device.capacity > peak)
    advice.evidence += fmt::format("; the device would be full in {}",
                                   counted((device.capacity - peak) / growth + 1, "step", "steps"));
  advice.change =
      "Unless this is a cache that is meant to grow, keep .item() or .detach().cpu() of what you collect";
  if (device.leaks.empty()) return advice;
  const auto& [holder, bytes] = greatest(device.leaks);
  advice.evidence += fmt::format(". Of that, {} is what {} made in many steps", human_bytes(bytes),
                                 place_of({.op = holder.op}));
  std::tie(advice.module, advice.source) = std::tie(holder.module, holder.source);
  return advice;
}

/// What is reserved may be left from a peak before the trace. So it must grow in the trace, or fail a
/// request.
std::optional<MemoryAdvice> fragmentation_advice(const DeviceMemory& device) {
  constexpr Total least_waste = 256'000'000;
  const MemoryRequest* failure = device.ran_out() && device.failure ? &*device.failure : nullptr;
  const MemoryLevel& level = failure ? failure->level : device.peak.level;
  const Total reserved = failure ? level.reserved : device.most_reserved;
  const Total unused = reserved - level.allocated();
  const bool matters = failure ? unused >= failure->bytes
                               : device.reserves_more && unused >= std::max(reserved / 5, least_waste);
  if (!matters || !device.knows_before_trace) return std::nullopt;
  return MemoryAdvice{
      "fragmentation", fmt::format("{} is reserved but not in use", human_bytes(unused)),
      failure ? fmt::format("That is room for the {} that failed, but not in one piece",
                            human_bytes(failure->bytes))
              : fmt::format("The allocator took {} from the driver, for a peak of {}", human_bytes(reserved),
                            human_bytes(level.allocated())),
      "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or keep the batches' sizes alike"};
}

bool is_worth_telling(Total saving, const DeviceMemory& device) {
  return saving > device.peak.level.allocated() / 20;
}

std::optional<MemoryAdvice> checkpoint_advice(const DeviceMemory& device) {
  const Total peak = device.peak.level.allocated();
  if (!device.checkpoint || !is_worth_telling(peak - device.checkpoint->peak, device)) return std::nullopt;
  const Checkpoint& best = *device.checkpoint;
  const std::string calls =
      best.calls == 1 ? "its call" : fmt::format("each of its {} calls", human_count(best.calls));
  MemoryAdvice advice{
      "checkpoint", fmt::format("Checkpointing {} would free most", best.module),
      fmt::format("Activations are {} of the peak, which would fall from {} to about {}",
                  human_share(share_of(device.peak.level[activations], peak)), human_bytes(peak),
                  human_bytes(best.peak)),
      fmt::format("Wrap {} in torch.utils.checkpoint.checkpoint(..., use_reentrant=False)", calls),
      peak - best.peak};
  advice.module = best.module;
  if (best.recomputed_time == 0) return advice;
  advice.cost = best.recomputed_time;
  advice.evidence += fmt::format(". Running it again adds about {} to the {} time",
                                 human_share(share_of(best.recomputed_time, best.step_time)),
                                 device.device == absent ? "CPU" : "GPU");
  return advice;
}

std::optional<MemoryAdvice> optimizer_advice(const DeviceMemory& device) {
  const Total scratch = device.peak.level[temporaries];
  if (device.peak.stage != ProgramStage::update || !is_worth_telling(scratch, device)) return std::nullopt;
  return MemoryAdvice{
      "optimizer", "The peak is in the optimizer's step",
      fmt::format("It holds {} of temporaries then, so checkpointing would not help", human_bytes(scratch)),
      "Give it fused=True if it has that option, as Adam, AdamW and SGD do, or else try foreach=False"};
}

}  // namespace

std::vector<MemoryAdvice> memory_advice(const DeviceMemory& device) {
  std::vector<MemoryAdvice> all;
  for (const auto rule : {growth_advice, fragmentation_advice, checkpoint_advice, optimizer_advice}) {
    if (auto advice = rule(device)) all.push_back(*std::move(advice));
  }
  return all;
}

std::vector<std::string> memory_lines(const Digest& digest) {
  const DeviceMemory& device = digest.memory.fullest();
  std::vector<std::string> lines;
  lines.push_back(peak_line(device, digest));
  if (device.failure)
    lines.insert(device.ran_out() ? lines.begin() : lines.end(),
                 failure_line(device, *device.failure, digest));
  if (const MemoryLevel& peak = device.peak.level; peak.reserved >= peak.allocated() && peak.reserved > 0) {
    lines.push_back(fmt::format(
        "{} is reserved then, of which {} is not in use{}", human_bytes(peak.reserved),
        human_share(1 - share_of(peak.allocated(), peak.reserved)),
        device.most_reserved > peak.reserved ? "; the most is " + human_bytes(device.most_reserved) : ""));
  }
  if (const auto ends = device.step_ends(); ends.size() > 1) {
    const std::optional<Total> growth = device.growth();
    const std::string_view verdict =
        ends.size() < 3 ? "which are too few to tell of growth" : "with no steady growth";
    lines.push_back(
        fmt::format("{} is left at the end of {}, {}", human_bytes(ends.rbegin()->second),
                    counted(ends.size(), "step", "steps"),
                    growth ? fmt::format("and each adds {}", human_bytes(*growth)) : std::string(verdict)));
  }
  if (const auto& found = device.segments) {
    lines.push_back(
        fmt::format("The snapshot found {} reserved in {}, with {} allocated; the largest free block is {}",
                    human_bytes(found->reserved), counted(found->count, "segment", "segments"),
                    human_bytes(found->allocated), human_bytes(found->largest_free_block)));
  }
  return transformed(lines, printable);
}

std::vector<std::string> memory_notes(const Digest& digest) {
  std::set<std::string> notes;
  for (const DeviceMemory& device : digest.memory.devices) {
    if (device.knows_before_trace) continue;
    notes.emplace(
        device.device == absent
            ? "On the CPU, torch.profiler does not count what was allocated before it began, so the peak "
              "lacks "
              "that; kprof record --memory has it."
            : "A snapshot is cut short, so its peak lacks what was allocated before its history began.");
  }
  return {notes.begin(), notes.end()};
}

std::optional<std::string> memory_gate_failure(const Digest& before, const Digest& after, double limit) {
  for (const Digest* run : {&before, &after}) {
    for (const Digest::File& file : run->files) {
      if (file.diagnostics.count(Anomaly::cut_short) > 0)
        return fmt::format("the gate cannot judge: {} is cut short", printable(file.name));
    }
  }
  if (after.memory.fullest().ran_out()) return "the second run ran out of memory";
  const Total was = before.memory.fullest().peak.level.allocated();
  const Total is = after.memory.fullest().peak.level.allocated();
  if (static_cast<double>(is - was) <= limit * static_cast<double>(was)) return std::nullopt;
  return fmt::format("the peak of memory went from {} to {}, which is more than {:g}% higher",
                     human_bytes(was), human_bytes(is), 100 * limit);
}

std::string memory_change_line(const Digest& before, const Digest& after) {
  const Total was = before.memory.fullest().peak.level.allocated();
  const Total is = after.memory.fullest().peak.level.allocated();
  return fmt::format("The peak of memory went from {} to {} ({}).", human_bytes(was), human_bytes(is),
                     human_text(share_of(is - was, was), {.unit = Unit::share_change}));
}

}  // namespace kprof
