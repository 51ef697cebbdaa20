// Maps, transposes and reductions, whose speed is that of memory.

#include <numeric>

#include "gen/cuda/main_loop.h"
#include "gen/emit/functions.h"
#include "gen/lower/classify.h"

namespace kprof::gen::cuda {
namespace {

constexpr double transpose_setup_elements = 64;
constexpr int terms_per_step = 8;  // of a thread that has results of its own
constexpr int max_reduction_parts = 4096;
constexpr int max_partial_sums = 1 << 22;

/// The length of the runs that a thread takes: of terms, or else of results. It is as much as the rows'
/// alignment lets one access take.
int run_width(const Lowered& lowered, const Nest& nest) {
  const Exprs& group = runs_along_depth(nest) ? nest.depth : nest.columns;
  if (nest.pattern == Pattern::transpose || group.empty()) return 1;
  const auto aligned_width = [&](const Expr& offset, Type type) {
    return static_cast<int>(
        std::gcd(Linear(offset).common_divisor(group.back()), chunk_bytes / size_of(type)));
  };
  if (!nest.term) return aligned_width(nest.offset, lowered.buffers[nest.buffer].type);
  for (const Expr& read : find_all(nest.term, Op::load)) {
    if (reads_along(read, group)) return aligned_width(read->operands[0], read->type);
  }
  return 1;
}

LaunchConfig launch(const Lowered& lowered, const Nest& nest, const Schedule& s) {
  if (nest.pattern == Pattern::transpose) {
    return {.blocks = tile_count(nest, s),
            .threads = usual_threads,
            .shared_bytes = word_bytes * (s.tile_m + 1) * s.tile_n};
  }
  const bool along_depth = runs_along_depth(nest);
  const int width = along_depth ? 1 : run_width(lowered, nest);
  const std::int64_t runs =
      std::max(s.split, 1) * extent_of(nest.rows) * ceil_divide(extent_of(nest.columns), width);
  return {.blocks = ceil_divide(runs, s.tile_n / width),
          .threads = along_depth ? warp_threads * s.tile_n : s.tile_n / width};
}

Candidate candidate_of(const Lowered& lowered, const Nest& nest, const Target& target, const Schedule& s,
                       double penalty) {
  const double moving = memory_cycles(word_bytes * (nest.work() + real(nest.outputs())), target) /
                        occupancy_of(launch(lowered, nest, s), target);
  return {s, (launch_cycles * (s.split ? 2 : 1) + moving) * penalty / cycles_per_ns};
}

Candidates transpose_schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  const std::int64_t rows = extent_of(nest.rows);
  const std::int64_t columns = extent_of(nest.columns);
  Candidates candidates;
  for (const auto& [tile_m, tile_n] :
       {std::pair(64, 64), std::pair(32, 64), std::pair(64, 32), std::pair(32, 32)}) {
    const double padding =
        real(round_up(rows, tile_m)) * real(round_up(columns, tile_n)) / real(rows * columns);
    candidates.push_back(candidate_of(lowered, nest, target, {.tile_m = tile_m, .tile_n = tile_n},
                                      padding + transpose_setup_elements / tile_m / tile_n));
  }
  return candidates;
}

Candidates schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  if (nest.pattern == Pattern::transpose) return transpose_schedules(lowered, nest, target);
  if (nest.pattern != Pattern::map && nest.pattern != Pattern::reduction) return {};
  const int width = run_width(lowered, nest);
  const bool along_depth = runs_along_depth(nest);
  const std::int64_t depth = extent_of(nest.depth);
  Candidates candidates;
  for (const int threads : {usual_threads, 128, 512}) {
    const double penalty = threads == usual_threads ? 1 : 1 + tie_breaker;
    Schedule s{.tile_n = along_depth ? threads / warp_threads : threads * width};
    candidates.push_back(candidate_of(lowered, nest, target, s, penalty));
    s.tile_k = along_depth ? warp_threads * width : terms_per_step;
    for (s.split = 4; nest.term && s.split <= max_reduction_parts && s.split <= depth / s.tile_k;
         s.split *= 4) {
      Schedule even = s;
      even.split = static_cast<int>(ceil_divide(depth, part_depth(nest, s)));
      if (nest.outputs() * even.split <= max_partial_sums)
        candidates.push_back(candidate_of(lowered, nest, target, even, penalty));
    }
  }
  return candidates;
}

Call emit(Source& source, const Nest& nest, const Schedule& /*schedule*/) {
  source.runtime.paste("cuda/runtime/streaming.cuh");
  const int width = run_width(source.lowered, nest);
  emit_nest(source.lowered, source.nests, nest, runs_along_depth(nest) ? 1 : width, width, "store_run");
  return {fmt::format("run_{}", loop_of(nest))};
}

}  // namespace

const MainLoop streaming_loop{schedules, nullptr, launch, emit};

}  // namespace kprof::gen::cuda
