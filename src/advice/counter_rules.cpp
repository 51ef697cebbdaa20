#include <fmt/format.h>

#include <algorithm>

#include "advice/rules.h"
#include "core/units.h"
#include "ops/params.h"

namespace kprof::advice {
namespace {

constexpr Nanoseconds shortest_call = 20'000;  // shorter ones are bound by latency, not by their work
constexpr double least_flops_ratio = 1.5;
constexpr double least_bytes_ratio = 2;
/// Of a call's time, what its measured work takes at the device's peak. Below this, something else limits it.
constexpr double least_busy_share = 0.4;

/// Calls that did much more of one kind of work than they had to.
struct Waste {
  Claim claim;
  Total calls = 0;
  Total counted = 0;
  Total measured = 0;
  std::optional<Example> worst;
  KPROF_FIELDS(claim, calls, counted, measured, worst)
};
using WasteByOp = std::map<std::string, Waste>;

/// Guessed sizes prove no excess, and a call without a roofline cannot be priced.
bool can_be_judged(const Call& call) {
  return call.roofline && call.accuracy() != Accuracy::upper_bound &&
         call.attribution != Attribution::inferred && call.running_time() >= shortest_call;
}

/// `counted_ns` is the time of the counted work at the device's peak. Without the excess, the call is taken
/// to do the rest at the rate that it has now.
void add_if_limiting(const Workload& work, Ledger& ledger, WasteByOp& by_op, const Call& call, Count counted,
                     std::int64_t measured, double counted_ns) {
  const double ratio = share_of(measured, counted.value());
  const auto time = static_cast<double>(call.duration);
  if (ratio * counted_ns < least_busy_share * time || runs_well(call) || !ledger.is_open(call)) return;
  Waste& waste = by_op[work.label(call)];
  const double floor = std::max(least_time(call), time / ratio);
  ledger.claim_call(waste.claim, call, floor);
  ++waste.calls;
  waste.counted += counted.value();
  waste.measured += measured;
  work.offer(waste.worst, call, time - floor);
}

MeasuredWork measured_of(const Workload& work, const Call& call) {
  return work.analysis().measured.of(work.analysis().calls.id_of(call));
}

void gather_flops(const Workload& work, Ledger& ledger, WasteByOp& by_op) {
  if (work.analysis().measured.is_empty()) return;
  for (const Call* call : work.calls()) {
    const Launch& main = work.launch(work.main_launch(*call));
    // Other families' counts are nominal, and transforms trade FLOPs in ways of their own.
    if ((main.family != Family::gemm && main.family != Family::conv) || main.traits.saves_flops ||
        !can_be_judged(*call))
      continue;
    const Count counted = call->cost()->work.flops;
    const std::int64_t measured = measured_of(work, *call).flops;
    if (share_of(measured, counted.value()) >= least_flops_ratio)
      add_if_limiting(work, ledger, by_op, *call, counted, measured, call->roofline->compute_ns);
  }
}

void gather_bytes(const Workload& work, Ledger& ledger, WasteByOp& by_op) {
  if (work.analysis().measured.is_empty()) return;
  for (const Call* call : work.calls()) {
    const Launch& main = work.launch(work.main_launch(*call));
    if (main.family == Family::communication || !can_be_judged(*call)) continue;
    const Count counted = call->cost()->work.bytes;
    const std::int64_t measured = measured_of(work, *call).bytes;
    // A kernel can be charged for writing back what earlier ones left in the cache.
    const double cache = largest_cache_bytes(work.analysis().trace.devices[main.device].architecture);
    if (share_of(measured, counted.value()) >= least_bytes_ratio &&
        static_cast<double>(measured - counted.value()) > cache)
      add_if_limiting(work, ledger, by_op, *call, counted, measured, call->roofline->memory_ns);
  }
}

std::string ratio_of(const Waste& waste) { return three_digits(share_of(waste.measured, waste.counted)); }

std::string evidence_of(const Adviser& adviser, const Waste& waste, std::string (*amount)(Total)) {
  return fmt::format(
      "{} in {}; a call measures {} on average, where {} are counted. The most time is lost at {}",
      adviser.per_step(waste.claim.duration), adviser.count_per_step(waste.calls, "call", "calls"),
      amount(waste.measured / waste.calls), amount(waste.counted / waste.calls),
      params_text(*waste.worst->cost));
}

void tell_flops(const WasteByOp& by_op, Adviser& adviser) {
  for (const auto& [op, waste] : by_op) {
    if (!adviser.is_worth_telling(waste.claim)) continue;
    adviser.report(
        {"excess_flops", op, fmt::format("{} does {} times the FLOPs that it needs", op, ratio_of(waste)),
         evidence_of(adviser, waste, [](Total flops) { return human_flops(flops) + "FLOP"; }),
         "The kernel probably pads its tiles. Merge calls or choose sizes that fill them, such as multiples "
         "of 128, or use a kernel with smaller tiles"},
        waste.claim);
  }
}

void tell_bytes(const WasteByOp& by_op, Adviser& adviser) {
  for (const auto& [op, waste] : by_op) {
    if (!adviser.is_worth_telling(waste.claim)) continue;
    adviser.report(
        {"excess_traffic", op, fmt::format("{} moves {} times the bytes that it needs", op, ratio_of(waste)),
         evidence_of(adviser, waste, human_bytes),
         is_matrix_work(waste.worst->family)
             ? "The kernel probably rereads its operands. Use one with larger tiles, or whose order of "
               "tiles keeps them in the L2 cache"
             : "The kernel probably passes over its data several times, or skips through it. Make its "
               "operands contiguous along the axis that it reads, or use a fused kernel"},
        waste.claim);
  }
}

}  // namespace

const Rule excess_flops = rule_of<WasteByOp, gather_flops, tell_flops>;
const Rule excess_traffic = rule_of<WasteByOp, gather_bytes, tell_bytes>;

}  // namespace kprof::advice
