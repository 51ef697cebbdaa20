#include <fmt/format.h>

#include "advice/rules.h"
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

std::string_view how_to_hide(std::string_view collective, Direction direction, bool is_wide) {
  if (collective == "all_reduce" && direction == Direction::backward) {
    return is_wide ? "Halve the gradients with DDP's bf16_compress_hook, tune bucket_cap_mb, or reduce less "
                     "often by "
                     "accumulating under no_sync()"
                   : "Tune DDP's bucket_cap_mb, or reduce less often by accumulating under no_sync()";
  }
  if (collective == "broadcast")
    return "If these are DDP's buffers, pass broadcast_buffers=False; otherwise send fewer, larger messages";
  if (collective == "all_gather" || collective == "reduce_scatter")
    return "Start them earlier, as FSDP's forward_prefetch and backward_prefetch do, or shard over fewer "
           "ranks";
  return "Start them with async_op=True, and run independent work before the wait; or send fewer, larger "
         "messages";
}

/// Where no steps are marked, the copies before the first matrix work are taken to load the model.
Nanoseconds end_of_start_up(const Workload& work) {
  for (const Call& call : work.analysis().calls) {
    if (!work.has_steps() && is_matrix_work(work.family(call)))
      return work.activity(call.launches.front()).start.value_or(0);
  }
  return -max_time;
}

}  // namespace

void host_copies(Workload& work) {
  const Nanoseconds started = end_of_start_up(work);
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
  struct Traffic {
    Claim claim;
    std::map<Direction, Total> time_by_direction;
    Total bytes = 0;
    bool has_narrow_types = false;
  };
  std::map<std::string_view, Traffic> by_collective;
  for (const Call* call : work.open_calls()) {
    if (work.family(*call) != Family::communication) continue;
    Traffic& traffic = by_collective[collective_of(work, *call)];
    traffic.claim.add(*call, 0);
    traffic.time_by_direction[call->context.direction] += call->duration;
    if (!call->cost() || !call->cost()->message) continue;
    traffic.bytes += call->cost()->message->bytes.value();
    traffic.has_narrow_types |= size_of(call->cost()->dtype) <= 2;
  }
  for (const auto& [name, traffic] : by_collective) {
    if (!work.is_worth_telling(traffic.claim)) continue;
    const std::vector<Index>& launches = traffic.claim.launches;
    const Total time = work.duration(launches);
    std::string evidence = fmt::format("{} in {}, {} of it with no compute beside it", work.per_step(time),
                                       work.count_per_step(std::ssize(launches), "launch", "launches"),
                                       human_share(share_of(work.exposed(launches), time)));
    if (traffic.bytes > 0)
      evidence += fmt::format(", at {} GB/s", three_digits(share_of(traffic.bytes, time)));
    work.report({"exposed_collectives", std::string(name), fmt::format("Exposed {}", name),
                 evidence + ". That includes waiting for other ranks",
                 std::string(how_to_hide(name, greatest(traffic.time_by_direction).first,
                                         !traffic.has_narrow_types))},
                traffic.claim);
  }
}

}  // namespace kprof::advice
