#pragma once

#include <fmt/format.h>

#include <any>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "advice/adviser.h"
#include "advice/workload.h"
#include "core/merge.h"

// docs/advice.md says when each rule fires, and what its remedy leaves.

namespace kprof::advice {

/// A rule gathers facts from each part of a trace, and tells its findings from the merged facts.
struct Rule {
  void (*gather)(const Workload& work, Ledger& ledger, std::any& facts, const std::string& id);
  void (*merge)(std::any& facts, const std::any& later);
  void (*tell)(const std::any& facts, Adviser& adviser);
};

extern const Rule unfused_attention, unfused_optimizer, zeroed_gradients, layout_conversions,
    f32_off_tensor_cores, misaligned, excess_flops, excess_traffic, fusable_chains, too_few_blocks,
    exposed_copies, pageable_copies, exposed_collectives, host_syncs, launch_bound, data_loading, host_work;

template <typename Facts>
void close_claims(Ledger& ledger, Facts& facts, const std::string& id) {
  if constexpr (requires { typename Facts::mapped_type; }) {
    for (auto& [key, part] : facts) close_claims(ledger, part, fmt::format("{}/{}", id, key));
  } else if constexpr (std::is_same_v<Facts, Claim>) {
    ledger.close(facts, id);
  } else {
    ledger.close(facts.claim, id);
  }
}

/// The rule of `void gather(const Workload&, Ledger&, Facts&)` and `void tell(const Facts&, Adviser&)`. Facts
/// are a Claim, a struct with a `claim`, or a map of either. They may not point into the Analysis, and what
/// depends on the whole trace is for `tell` to decide.
template <typename Facts, auto gather, auto tell>
inline constexpr Rule rule_of{
    [](const Workload& work, Ledger& ledger, std::any& stored, const std::string& id) {
      Facts& facts = stored.emplace<Facts>();
      gather(work, ledger, facts);
      close_claims(ledger, facts, id);
    },
    [](std::any& facts, const std::any& later) {
      merge_into(std::any_cast<Facts&>(facts), std::any_cast<const Facts&>(later));
    },
    [](const std::any& facts, Adviser& adviser) { tell(std::any_cast<const Facts&>(facts), adviser); }};

/// Some calls, and the one that stands for them.
struct Group {
  Claim claim;
  Total calls = 0;
  std::optional<Example> longest;
  KPROF_FIELDS(claim, calls, longest)
};

/// Sizes that make one finding, in order, and their merged facts.
template <typename Facts>
struct Pool {
  std::vector<std::int64_t> sizes;
  Facts facts;

  std::string subject() const { return sizes.size() > 1 ? "several" : std::to_string(sizes.front()); }
};

/// Sizes that vary from batch to batch would be too slight to tell, or give a finding each, so all that have
/// a quarter of the time or less go together. Zero, for unknown, stays alone.
template <typename Facts>
std::vector<Pool<Facts>> pool_sizes(const std::map<std::int64_t, Facts>& by_size) {
  Total whole = 0;
  for (const auto& [size, facts] : by_size) whole += facts.claim.duration;
  std::vector<Pool<Facts>> pools;
  Pool<Facts> rest;
  for (const auto& [size, facts] : by_size) {
    Pool<Facts>& pool = size == 0 || 4 * facts.claim.duration > whole ? pools.emplace_back() : rest;
    pool.sizes.push_back(size);
    merge_into(pool.facts, facts);
  }
  if (!rest.sizes.empty()) pools.push_back(std::move(rest));
  return pools;
}

inline constexpr std::string_view how_to_compile_generation =
    R"(Pass cache_implementation="static" to generate(), which then compiles its decode step into a CUDA graph)";

/// The part of a GEMM's time that is taken to outlast a change, where it has no roofline.
inline constexpr double unrated_share_kept = 0.5;

/// The size that keeps a GEMM or a convolution from the widest loads, if there is one.
struct Misalignment {
  std::string_view name;
  std::int64_t size = 0;
  std::int64_t multiple = 0;
};
std::optional<Misalignment> misalignment_of(const Cost* cost);

}  // namespace kprof::advice
