#include <fmt/format.h>

#include <algorithm>
#include <compare>

#include "advice/rules.h"
#include "core/autograd.h"
#include "core/lists.h"
#include "core/text.h"
#include "core/units.h"

namespace kprof::advice {
namespace {

/// Below this, a message's size hardly matters to its time.
constexpr Total small_message_bytes = 1'000'000;
constexpr double least_waiting_share = 0.25;

/// Where in the program a collective is called.
struct Origin {
  Wrapper fsdp = Wrapper::none;
  Direction direction = Direction::none;
  bool accumulates_gradient = false;
  bool is_in_node = false;

  std::strong_ordering operator<=>(const Origin&) const = default;

  /// DDP reduces gradients as they are accumulated. A collective in any other node is the model's own.
  Wrapper wrapper(const Setup& setup) const {
    if (fsdp != Wrapper::none) return fsdp;
    if (accumulates_gradient && !setup.uses_fsdp) return Wrapper::ddp;
    return setup.uses_ddp && direction == Direction::backward && !is_in_node ? Wrapper::ddp : Wrapper::none;
  }
};

/// The calls that send the same message.
struct Repeats {
  Total count = 0;
  Total quickest = INT64_MAX;

  void merge(const Repeats& later) { *this = {count + later.count, std::min(quickest, later.quickest)}; }
};

/// The collectives of one kind.
struct Traffic {
  Claim claim;
  std::optional<Example> first;
  std::map<Origin, Total> time_by_origin;
  // Of those whose message is known:
  std::map<std::pair<Dtype, Collective>, Repeats> repeats;
  Total messages = 0;
  Total bytes = 0;
  Total message_time = 0;
  Accuracy accuracy = Accuracy::exact;
  bool has_narrow_types = false;
  KPROF_FIELDS(claim, first, time_by_origin, repeats, messages, bytes, message_time, accuracy,
               has_narrow_types)

  void add_message(const Call& call, const Collective& message) {
    repeats[{call.cost()->dtype, message}].merge({1, call.duration});
    ++messages;
    bytes += message.bytes;
    message_time += call.duration;
    accuracy = std::max(accuracy, call.accuracy());
    has_narrow_types |= size_of(call.cost()->dtype) <= 2;
  }

  bool has_small_messages() const { return bytes < messages * small_message_bytes; }
  bool could_be_halved() const { return messages > 0 && !has_narrow_types && !has_small_messages(); }

  /// The same message takes longer only if it waits, for other ranks or for the link.
  Total time_beyond_the_quickest() const {
    Total time = message_time;
    for (const auto& [message, same] : repeats) time -= same.count * same.quickest;
    return time;
  }
};
using TrafficByName = std::map<std::string_view, Traffic>;

void gather(const Workload& work, Ledger& ledger, TrafficByName& by_name) {
  for (const Call* call : work.calls()) {
    if (work.family(*call) != Family::communication) continue;
    const auto* message = problem_of<Collective>(call->cost());
    const CollectiveKind kind =
        message ? message->kind : work.launch(work.main_launch(*call)).traits.collective;
    const bool is_start_up = work.activity(call->launches.front()).start < work.analysis().end_of_start_up;
    if ((kind == CollectiveKind::broadcast && is_start_up) || !ledger.is_open(*call)) continue;
    Traffic& traffic = by_name[kind == CollectiveKind::unknown ? "collectives" : name_of(kind)];
    ledger.claim_call(traffic.claim, *call);
    work.offer(traffic.first, *call, 0);
    const std::string_view caller = work.text(call->caller);
    traffic.time_by_origin[{work.fsdp_around(*call), call->context.direction,
                            contains(caller, "AccumulateGrad"), is_autograd_node(caller)}] += call->duration;
    if (message) traffic.add_message(*call, *message);
  }
}

std::string how_to_hide_in_ddp(const Setup& setup, const Traffic& traffic) {
  if (!setup.uses_ddp)
    return "Tune the size of the gradients' buckets (in DDP, bucket_cap_mb), or reduce less often by "
           "accumulating";
  constexpr std::string_view rest = "bucket_cap_mb, or reduce less often by accumulating under no_sync()";
  if (!traffic.could_be_halved()) return fmt::format("Tune DDP's {}", rest);
  return fmt::format("Halve the gradients with DDP's {}_compress_hook, tune {}",
                     traffic.first->features.has_bf16 ? "bf16" : "fp16", rest);
}

/// The two versions of FSDP share none of these options.
std::string how_to_hide_in_fsdp(bool is_fsdp2, std::string_view collective, const Traffic& traffic) {
  if (collective == "all_gather") {
    return is_fsdp2 ? "Gather further ahead with FSDPModule's set_modules_to_*_prefetch methods, gather once "
                      "with reshard_after_forward=False if memory allows, or shard over fewer ranks"
                    : "Start them earlier with FSDP's forward_prefetch and backward_prefetch, or shard over "
                      "fewer ranks";
  }
  std::string change = fmt::format("Reduce less often by accumulating {}",
                                   is_fsdp2 ? "with set_requires_gradient_sync(False)" : "under no_sync()");
  change += " if memory allows";
  if (traffic.could_be_halved())
    change += fmt::format(", or in 16 bits with {}'s reduce_dtype",
                          is_fsdp2 ? "MixedPrecisionPolicy" : "MixedPrecision");
  return collective == "reduce_scatter" ? change + ", or shard over fewer ranks" : change;
}

std::string how_to_hide(const Setup& setup, std::string_view collective, const Traffic& traffic) {
  std::map<std::pair<Wrapper, Direction>, Total> times;
  for (const auto& [origin, time] : traffic.time_by_origin)
    times[{origin.wrapper(setup), origin.direction}] += time;
  const auto [wrapper, direction] = greatest(times).first;
  if (wrapper == Wrapper::fsdp1 || wrapper == Wrapper::fsdp2)
    return how_to_hide_in_fsdp(wrapper == Wrapper::fsdp2, collective, traffic);
  if (wrapper == Wrapper::ddp && collective == "all_reduce") return how_to_hide_in_ddp(setup, traffic);
  if (setup.is_serving_engine()) return "Split each layer over fewer GPUs, and run more replicas";

  const std::string overlap =
      fmt::format("{}, and run independent work before the wait; or send {}",
                  setup.uses_pytorch ? "pass async_op=True" : "put them on a stream of their own",
                  traffic.messages > 0 && !traffic.has_small_messages() ? "less" : "fewer, larger messages");
  if (collective == "broadcast" && setup.uses_ddp)
    return "If these are DDP's buffers, pass broadcast_buffers=False; otherwise " + overlap;
  if (collective == "all_reduce" && direction != Direction::none && !traffic.has_small_messages())
    return "If this is tensor parallelism, split each layer over fewer GPUs; otherwise " + overlap;
  return "To hide them, " + overlap;
}

std::string evidence_of(const Adviser& adviser, const Traffic& traffic) {
  const Total time = traffic.claim.duration;
  std::string text =
      fmt::format("{}, {} of it with no compute beside it", adviser.time_in_launches(traffic.claim),
                  human_share(share_of(traffic.claim.exposed, time)));
  if (traffic.has_small_messages()) {
    return fmt::format("{}. A message averages only {}{}, so that is latency and waiting for other ranks",
                       text, mark_of(traffic.accuracy), human_bytes(traffic.bytes / traffic.messages));
  }
  if (traffic.bytes > 0) {
    text += fmt::format(", at {}{} GB/s", mark_of(traffic.accuracy),
                        three_digits(share_of(traffic.bytes, traffic.message_time)));
  }
  const double waiting = share_of(traffic.time_beyond_the_quickest(), time);
  if (waiting < least_waiting_share) return text + ". That includes waiting for other ranks";
  return fmt::format("{}. By the quickest of each size, {} or more of the time is waiting", text,
                     human_share(waiting));
}

void tell(const TrafficByName& by_name, Adviser& adviser) {
  for (const auto& [name, traffic] : by_name) {
    if (!adviser.is_worth_telling(traffic.claim)) continue;
    adviser.report({"exposed_collectives", std::string(name), fmt::format("Exposed {}", name),
                    evidence_of(adviser, traffic), how_to_hide(adviser.setup(), name, traffic)},
                   traffic.claim);
  }
}

}  // namespace

const Rule exposed_collectives = rule_of<TrafficByName, gather, tell>;

std::string change_for(const Finding& finding, std::string_view straggler, bool has_peers) {
  if (finding.rule != "exposed_collectives") return finding.change;
  if (!straggler.empty())
    return fmt::format("Look first at {}, which the others wait for. {}", straggler, finding.change);
  return finding.change +
         (has_peers ? "" : ". Given all ranks' traces, kprof tells whether one of them is late");
}

}  // namespace kprof::advice
