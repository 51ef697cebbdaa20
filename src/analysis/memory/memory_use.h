#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/wall_time.h"
#include "trace/interval.h"

// What each allocator gave out: its blocks, each with its life and what it is for.

namespace kprof {

enum class MemoryKind : std::uint8_t {
  before_trace,  ///< No block has this kind. It is what the allocator's total has beyond the known blocks.
  weights,
  optimizer_state,
  gradients,
  other,
  activations,
  temporaries,
};

inline constexpr auto memory_kind_names = std::to_array<std::string_view>(
    {"before_trace", "weights", "optimizer_state", "gradients", "other", "activations", "temporaries"});

constexpr std::string_view name_of(MemoryKind kind) {
  return memory_kind_names[static_cast<std::size_t>(kind)];
}
constexpr std::string_view name_of(ProgramStage stage) {
  return std::array{
      "", "set_up", "forward", "backward", "recompute", "update"}[static_cast<std::size_t>(stage)];
}

/// Where in the program a block belongs. It has its own text, since a block can outlive its stretch.
struct MemorySite {
  std::string module;
  std::string op;
  std::string source;

  auto operator<=>(const MemorySite&) const = default;
};

struct Block {
  std::shared_ptr<const MemorySite> site;
  std::int64_t address = 0;
  std::int64_t bytes = 0;
  Interval life{-max_time, max_time};
  std::int64_t step = absent;         ///< That allocated it.
  std::int64_t latest_step = absent;  ///< That, or else the one before its allocation.
  ProgramStage stage = ProgramStage::unknown;
  MemoryKind kind = MemoryKind::other;

  // These hold only in the trace that has the allocation.
  bool is_freed_by_its_op = false;
  SpanId op = absent;
  SpanId module_call = absent;
  SpanId freeing_op = absent;
};

using BlockId = Id<Block>;
using Blocks = ById<BlockId, Block>;

/// An allocator just after one change.
struct MemoryMoment {
  enum class Change : std::uint8_t { allocation, free, failure };

  Nanoseconds time = 0;
  std::int64_t allocated = 0;
  std::int64_t reserved = absent;
  std::int64_t step = absent;
  BlockId block = absent;  ///< Absent if it is from before the trace. After a failure, one that never lived.
  Phase phase = Phase::none;
  Change change = Change::allocation;
};

/// A process, and a GPU or `absent` for the host.
using AllocatorId = std::pair<std::int64_t, std::int64_t>;

struct Allocator {
  Blocks blocks;                      ///< In the order of their allocation.
  std::size_t inherited = 0;          ///< So many of them were live before the first moment.
  std::vector<MemoryMoment> moments;  ///< In order. Those of a stretch's margins are left out.
};

/// What one stretch leaves to the next. Blocks are kept by the stretch that allocated them, so that those of
/// a leak are shared by all later stretches, and not copied for each.
struct LiveBlocks {
  using Generation = std::shared_ptr<const std::vector<Block>>;

  std::map<AllocatorId, std::vector<Generation>> generations;
  bool is_set_up = false;  ///< The model has run.
};

struct MemoryUse {
  std::map<AllocatorId, Allocator> allocators;
  LiveBlocks left;
};

}  // namespace kprof
