#include <fmt/format.h>

#include "advice/rules.h"
#include "analysis/start_up.h"
#include "core/text.h"
#include "core/units.h"
#include "ops/params.h"
#include "ops/transfers.h"

namespace kprof::advice {
namespace {

std::string_view collective_of(const Workload& work, const Call& call) {
  if (call.cost() && call.cost()->message) return param_value(call.cost()->params, "collective");
  constexpr auto names = std::to_array<std::array<std::string_view, 2>>({{"allreduce", "all_reduce"},
                                                                         {"allgather", "all_gather"},
                                                                         {"reducescatter", "reduce_scatter"},
                                                                         {"broadcast", "broadcast"},
                                                                         {"sendrecv", "send_recv"}});
  std::string kernel = to_lower(work.text(work.activity(work.main_launch(call)).name));
  std::erase(kernel, '_');
  const auto* found =
      std::ranges::find_if(names, [&](const auto& name) { return contains(kernel, name[0]); });
  return found == names.end() ? "collectives" : (*found)[1];
}

/// The collectives of one kind.
struct Traffic {
  Claim claim;
  std::map<Direction, Total> time_by_direction;
  std::map<std::string_view, std::vector<Total>> times_by_params;
  Total messages = 0;
  Total bytes = 0;
  bool has_narrow_types = false;

  void add(const Call& call) {
    claim.add(call, 0);
    time_by_direction[call.context.direction] += call.duration;
    if (!call.cost() || !call.cost()->message) return;
    times_by_params[call.cost()->params].push_back(call.duration);
    ++messages;
    bytes += call.cost()->message->bytes.value();
    has_narrow_types |= size_of(call.cost()->dtype) <= 2;
  }

  /// Below about a megabyte, a message's size hardly matters to its time.
  bool has_small_messages() const { return bytes < messages * 1'000'000; }

  /// The same message takes longer only if it waits, for other ranks or for the link.
  Total time_beyond_the_quickest() const {
    Total sum = 0;
    for (const auto& [params, times] : times_by_params) {
      const Total quickest = std::ranges::min(times);
      for (const Total time : times) sum += time - quickest;
    }
    return sum;
  }
};

std::string_view how_to_hide(std::string_view collective, const Traffic& traffic) {
  const Direction direction = greatest(traffic.time_by_direction).first;
  if (collective == "all_reduce" && direction == Direction::backward) {
    return traffic.has_narrow_types || traffic.has_small_messages()
               ? "Tune DDP's bucket_cap_mb, or reduce less often by accumulating under no_sync()"
               : "Halve the gradients with DDP's bf16_compress_hook, tune bucket_cap_mb, or reduce less "
                 "often by accumulating under no_sync()";
  }
  if (collective == "all_reduce" && direction == Direction::forward)
    return "If this is tensor parallelism, split each layer over fewer GPUs; otherwise pass async_op=True, "
           "and run independent work before the wait";
  if (collective == "broadcast")
    return "If these are DDP's buffers, pass broadcast_buffers=False; otherwise send fewer, larger messages";
  if ((collective == "all_gather" || collective == "reduce_scatter") && direction != Direction::none)
    return "Start them earlier, as FSDP's forward_prefetch and backward_prefetch do, or shard over fewer "
           "ranks";
  return traffic.messages > 0 && !traffic.has_small_messages()
             ? "Pass async_op=True, and run independent work before the wait; or send less"
             : "Pass async_op=True, and run independent work before the wait; or send fewer, larger messages";
}

std::string evidence_of(const Workload& work, const Traffic& traffic) {
  const std::vector<Index>& launches = traffic.claim.launches;
  const Total time = work.duration(launches);
  std::string text = fmt::format("{} in {}, {} of it with no compute beside it", work.per_step(time),
                                 work.count_per_step(std::ssize(launches), "launch", "launches"),
                                 human_share(share_of(work.exposed(launches), time)));
  if (traffic.has_small_messages()) {
    return fmt::format("{}. A message averages only {}, so that is latency and waiting for other ranks", text,
                       human_bytes(traffic.bytes / traffic.messages));
  }
  if (traffic.bytes > 0) text += fmt::format(", at {} GB/s", three_digits(share_of(traffic.bytes, time)));
  const double waiting = share_of(traffic.time_beyond_the_quickest(), time);
  if (waiting < 0.25) return text + ". That includes waiting for other ranks";
  return fmt::format("{}. By the quickest of each size, {} or more of the time is waiting", text,
                     human_share(waiting));
}

}  // namespace

void host_copies(Workload& work) {
  const Nanoseconds started = end_of_start_up(work.analysis());
  std::map<std::pair<bool, std::string_view>, Claim> claims;  // by whether pageable, and by direction
  for (const Call* call : work.open_calls()) {
    for (const Index i : call->launches) {
      const Activity& copy = work.activity(i);
      if (copy.kind != Activity::Kind::memcpy || copy.start < started) continue;
      const std::string_view direction = direction_of_copy(work.text(copy.name));
      if (direction == "HtoD" || direction == "DtoH")
        claims[{contains(work.text(copy.name), "Pageable"), direction}].launches.push_back(i);
    }
  }
  for (const auto& [kind, claim] : claims) {
    if (!work.is_worth_telling(claim)) continue;
    const auto& [is_pageable, direction] = kind;
    Total bytes = 0;
    for (const Index i : claim.launches) bytes += std::max<std::int64_t>(work.activity(i).bytes, 0);
    std::string evidence =
        fmt::format("{} in {} with no kernel beside them", work.per_step(work.exposed(claim.launches)),
                    work.count_per_step(std::ssize(claim.launches), "copy", "copies"));
    if (bytes > 0)
      evidence += fmt::format(", at {} GB/s", three_digits(share_of(bytes, work.duration(claim.launches))));
    const std::string_view way = direction == "HtoD" ? "to" : "from";
    if (is_pageable) {
      work.report(
          {"pageable_copies", std::string(direction), fmt::format("Pageable copies {} the GPU", way),
           evidence,
           direction == "HtoD"
               ? "Keep the data on the GPU, or pin it (DataLoader's pin_memory=True) and copy it with "
                 "non_blocking=True on a stream of its own"
               : "Keep the data on the GPU, or copy it into a pinned tensor with non_blocking=True"},
          claim);
    } else {
      work.report({"exposed_copies", std::string(direction),
                   fmt::format("Copies {} the GPU that overlap nothing", way), evidence,
                   "Keep the data on the GPU, or copy it ahead of its use on a torch.cuda.Stream of its own"},
                  claim);
    }
  }
}

void exposed_collectives(Workload& work) {
  const Nanoseconds started = end_of_start_up(work.analysis());
  std::map<std::string_view, Traffic> by_collective;
  for (const Call* call : work.open_calls()) {
    if (work.family(*call) != Family::communication) continue;
    const std::string_view name = collective_of(work, *call);
    if (name != "broadcast" || work.activity(call->launches.front()).start >= started)
      by_collective[name].add(*call);
  }
  for (const auto& [name, traffic] : by_collective) {
    if (!work.is_worth_telling(traffic.claim)) continue;
    work.report({"exposed_collectives", std::string(name), fmt::format("Exposed {}", name),
                 evidence_of(work, traffic), std::string(how_to_hide(name, traffic))},
                traffic.claim);
  }
}

}  // namespace kprof::advice
