// Attention by mma.sync, for f16 and bf16.

#include <array>

#include "gen/cuda/attention.h"

namespace kprof::gen::cuda {
namespace {

struct Shape {
  int tile_m, tile_k, warps_m, warps_k;
};

constexpr auto shapes = std::to_array<Shape>({{128, 64, 4, 1},
                                              {128, 128, 4, 1},
                                              {128, 64, 8, 1},
                                              {128, 128, 8, 1},
                                              {64, 64, 4, 1},
                                              {64, 128, 4, 1},
                                              {32, 64, 2, 2},
                                              {32, 128, 2, 2},
                                              {16, 64, 1, 4},
                                              {16, 128, 1, 4}});
constexpr int line = line_bytes / 2;  // elements
constexpr int run_width = 8, score_width = 2;
constexpr int most_sums = 160;    // of a thread, of scores and of results; with more, ptxas spills
constexpr double feed_rows = 12;  // a warp with 48 rows is 25% slower than the peak
constexpr double scores_per_cycle = 16;

LaunchConfig launch(const Lowered& /*lowered*/, const Nest& nest, const Schedule& s) {
  const int threads = warp_threads * s.warps_m * s.warps_k;
  const auto head = static_cast<int>(round_up(extent_of(nest.attention.q.depth), line));
  const int operands = 2 * ((s.tile_m + s.tile_k) * head + s.tile_k * s.tile_n);
  const int merging = s.warps_k > 1 ? (s.tile_n / 8 + 1) * chunk_bytes * threads : 0;
  return {.blocks = tile_count(nest, s), .threads = threads, .shared_bytes = std::max(operands, merging)};
}

bool suits_tensor_cores(const Attention& attention, const Target& target) {
  const Type type = attention.weight_type;
  return target.sm >= 80 && (type == Type::f16 || type == Type::bf16) && attention.q.value->type == type &&
         attention.k.value->type == type && attention.v.value->type == type;
}

int sums_of(const Schedule& s) {
  return s.tile_m / s.warps_m * (s.tile_n + s.tile_k / s.warps_k) / warp_threads;
}

double step_cycles(const Nest& nest, const Target& target, const Schedule& s) {
  const double scores = 1.0 * s.tile_m * s.tile_k;
  const double products = scores * real(extent_of(nest.attention.q.depth) + s.tile_n);
  return products / mma_per_cycle(target, nest.attention.weight_type) *
             (1 + feed_rows * s.warps_m / s.tile_m) +
         scores / scores_per_cycle;
}

Candidates schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  if (nest.pattern != Pattern::attention || !suits_tensor_cores(nest.attention, target)) return {};
  const bool turns_queries = !loading_of(lowered, nest.attention.q, Loader::cp_async).is_depth_major;
  Candidates candidates;
  for (const auto& [tile_m, tile_k, warps_m, warps_k] : shapes) {
    const Schedule s{.tile_m = tile_m,
                     .tile_n = attention_tile_n(nest, line),
                     .tile_k = tile_k,
                     .warps_m = warps_m,
                     .warps_k = warps_k};
    const LaunchConfig config = launch(lowered, nest, s);
    if (sums_of(s) <= most_sums && config.shared_bytes <= target.shared_bytes() &&
        (!turns_queries || tile_m % line == 0))
      add_attention_splits(candidates, nest, target, s, config, step_cycles(nest, target, s));
  }
  return candidates;
}

Call emit(Source& source, const Nest& nest, const Schedule& s) {
  source.prelude.paste("cuda/runtime/ptx_sm80.cuh");
  source.runtime.paste("cuda/runtime/attention_mma.cuh");
  emit_attention_nest(source, nest, s, run_width, score_width);
  const auto emit_side = [&](std::string_view name, const Operand& side, int tile_rows, int tile_k) {
    emit_operand(source, name, side, loading_of(source.lowered, side, Loader::cp_async), tile_rows, tile_k);
  };
  emit_side("Q", nest.attention.q, s.tile_m, line);
  emit_side("K", nest.attention.k, s.tile_k, line);
  emit_side("V", nest.attention.v, s.tile_n, s.tile_k);
  return {"run_attention_mma"};
}

}  // namespace

const MainLoop attention_mma_loop{schedules, nullptr, launch, emit};

}  // namespace kprof::gen::cuda
