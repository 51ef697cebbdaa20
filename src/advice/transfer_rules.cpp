#include <fmt/format.h>

#include <algorithm>

#include "advice/rules.h"
#include "core/units.h"

namespace kprof::advice {
namespace {

std::string_view how_to_copy(const Setup& setup, bool is_pageable, bool to_gpu) {
  if (!setup.uses_pytorch && is_pageable) return "pin it and copy it asynchronously on a stream of its own";
  if (!setup.uses_pytorch) return "copy it on a stream of its own while kernels run";
  if (!is_pageable) return "copy it on a torch.cuda.Stream of its own while kernels run";
  if (to_gpu)
    return "pin it (DataLoader's pin_memory=True) and copy it with non_blocking=True on a stream of its own";
  return "copy it into a pinned tensor with non_blocking=True, and wait for it only just before you read it";
}

struct Copies {
  Claim claim;
  Total bytes = 0;
  Total time = 0;  ///< Of those whose size is known.
  KPROF_FIELDS(claim, bytes, time)
};
using CopiesByDirection = std::map<std::string_view, Copies>;

template <bool is_pageable>
void gather(const Workload& work, Ledger& ledger, CopiesByDirection& by_direction) {
  const auto is_wanted = [&](LaunchId i) {
    const CopyKind kind = work.activity(i).copy;
    return (kind.direction == CopyDirection::to_device || kind.direction == CopyDirection::to_host) &&
           kind.is_pageable == is_pageable && work.activity(i).start >= work.analysis().end_of_start_up;
  };
  for (const Call* call : work.calls()) {
    if (std::ranges::none_of(call->launches, is_wanted) || !ledger.is_open(*call)) continue;
    for (const LaunchId i : call->launches) {
      if (!is_wanted(i)) continue;
      const Activity& activity = work.activity(i);
      Copies& copies = by_direction[name_of(activity.copy.direction)];
      ledger.claim_launch(copies.claim, i);
      if (activity.bytes == absent) continue;
      copies.bytes += activity.bytes;
      copies.time += activity.duration;
    }
  }
}

template <bool is_pageable>
void tell(const CopiesByDirection& by_direction, Adviser& adviser) {
  for (const auto& [direction, copies] : by_direction) {
    if (!adviser.is_worth_telling(copies.claim)) continue;
    std::string evidence =
        fmt::format("{} in {} with no kernel beside them", adviser.per_step(copies.claim.exposed),
                    adviser.count_per_step(copies.claim.launches, "copy", "copies"));
    if (copies.bytes > 0)
      evidence += fmt::format(", at {} GB/s", three_digits(share_of(copies.bytes, copies.time)));
    const bool to_gpu = direction == name_of(CopyDirection::to_device);
    const std::string_view way = to_gpu ? "to" : "from";
    adviser.report(
        {is_pageable ? "pageable_copies" : "exposed_copies", std::string(direction),
         is_pageable ? fmt::format("Pageable copies {} the GPU", way)
                     : fmt::format("Copies {} the GPU that overlap nothing", way),
         evidence,
         fmt::format("Keep the data on the GPU, or {}", how_to_copy(adviser.setup(), is_pageable, to_gpu))},
        copies.claim);
  }
}

}  // namespace

const Rule exposed_copies = rule_of<CopiesByDirection, gather<false>, tell<false>>;
const Rule pageable_copies = rule_of<CopiesByDirection, gather<true>, tell<true>>;

}  // namespace kprof::advice
