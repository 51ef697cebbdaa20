#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "advice/rules.h"

namespace kprof::advice {
namespace {

constexpr int unknown_rank = 0;
/// A 1-d convolution runs as a 2-d one of height 1, so its sizes alone do not tell which it is.
constexpr int one_or_two = -1;

/// The spatial dimensions that the user's tensors have, as far as one call shows.
int rank_of(const Workload& work, const Call& call) {
  if (const int named = convolution_rank_in(work.text(call.caller))) return named;
  const Conv* conv = problem_of<Conv>(call.cost());
  if (!conv) return unknown_rank;
  if (conv->axes.size() == 3) return 3;
  return conv->image.front() == 1 && conv->axes.front().kernel == 1 ? one_or_two : 2;
}

/// Settles what one call leaves open by the ranks that the program's ops are named for.
int likely_rank(int rank, const std::set<int>& named) {
  if (rank == one_or_two) return named.contains(1) || !named.contains(2) ? 1 : 2;
  return rank == unknown_rank && named.size() == 1 ? *named.begin() : rank;
}

/// Each of PyTorch's formats is for tensors of one rank. Module.to raises an error at a 2-d or 3-d
/// convolution that the format is not for.
std::string how_to_keep_channels_last(const Setup& setup, int rank) {
  if (!setup.uses_pytorch) return "Keep the activations and weights in NHWC";
  if (rank == 1) {
    return "1-d convolutions have no channels-last format: run them as Conv2d with a kernel of (1, k), on "
           "[N, C, 1, L] tensors that stay in channels_last";
  }
  if (rank == unknown_rank) {
    return "Keep weights and inputs channels-last: torch.channels_last is for 2-d convolutions, and "
           "torch.channels_last_3d for 3-d ones";
  }
  const std::string_view format = rank == 3 ? "torch.channels_last_3d" : "torch.channels_last";
  if (!setup.convolution_ranks.contains(rank == 3 ? 2 : 3))
    return fmt::format("Convert the model and its input once, with .to(memory_format={})", format);
  return fmt::format("Call torch.nn.utils.convert_conv{}d_weight_memory_format(model, {}) once", rank,
                     format);
}

using ClaimsByRank = std::map<int, Claim>;

void gather(const Workload& work, Ledger& ledger, ClaimsByRank& by_rank) {
  for (const Call* call : work.calls()) {
    const auto converts = [&](LaunchId i) -> bool { return work.launch(i).traits.converts_layout; };
    if (std::ranges::none_of(call->launches, converts) || !ledger.is_open(*call)) continue;
    Claim& claim = by_rank[rank_of(work, *call)];
    for (const LaunchId i : call->launches) {
      if (converts(i)) ledger.claim_launch(claim, i);
    }
  }
}

void tell(const ClaimsByRank& gathered, Adviser& adviser) {
  ClaimsByRank by_rank;
  for (const auto& [rank, claim] : gathered)
    merge_into(by_rank[likely_rank(rank, adviser.setup().convolution_ranks)], claim);
  for (const auto& [rank, claim] : by_rank) {
    if (!adviser.is_worth_telling(claim)) continue;
    const std::string kind = rank == 1 || rank == 3 ? fmt::format("{}-d", rank) : "";
    adviser.report({"layout_conversions", kind,
                    kind.empty() ? "Convolutions convert between NCHW and NHWC"
                                 : kind + " convolutions convert to channels-last and back",
                    adviser.time_in_launches(claim) + " that only change the layout",
                    how_to_keep_channels_last(adviser.setup(), rank)},
                   claim);
  }
}

}  // namespace

const Rule layout_conversions = rule_of<ClaimsByRank, gather, tell>;

}  // namespace kprof::advice
