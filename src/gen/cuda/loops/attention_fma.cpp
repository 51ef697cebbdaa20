// Attention by fused multiply-add, for all that tensor cores leave out.

#include "gen/cuda/attention.h"

namespace kprof::gen::cuda {
namespace {

constexpr int warp_rows = 16;
constexpr int warp_columns = 32;
constexpr int run_width = 4;
constexpr int head_step = 16;  // of the first product
constexpr int key_step = 8;    // of the second
constexpr int padding_words = 4;
constexpr int most_sums = 144;       // of scores and results, in a thread's registers
constexpr double feed_columns = 32;  // a step of 128 keys is 25% slower than the peak

LaunchConfig launch(const Lowered& /*lowered*/, const Nest& nest, const Schedule& s) {
  const int queries_and_keys = 2 * head_step * (s.tile_m + s.tile_k + 2 * padding_words);
  const int weights = s.tile_k * (s.tile_m + padding_words);
  const int values = 2 * key_step * (s.tile_n + padding_words);
  return {.blocks = tile_count(nest, s),
          .threads = warp_threads * s.warps_m,
          .shared_bytes = word_bytes * (queries_and_keys + weights + values)};
}

Candidates schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  if (nest.pattern != Pattern::attention || !attention_mma_loop.schedules(lowered, nest, target).empty())
    return {};
  Candidates candidates;
  for (const int warps : {4, 8, 2}) {
    for (const int tile_k : {64, 32}) {
      const Schedule s{.tile_m = warp_rows * warps,
                       .tile_n = attention_tile_n(nest, warp_columns),
                       .tile_k = tile_k,
                       .warps_m = warps};
      const LaunchConfig config = launch(lowered, nest, s);
      const double products = real(extent_of(nest.attention.q.depth) + s.tile_n) * s.tile_m * tile_k;
      if (warp_rows * (s.tile_n + tile_k) / warp_threads <= most_sums &&
          config.shared_bytes <= target.shared_bytes())
        add_attention_splits(candidates, nest, target, s, config,
                             products / fma_per_cycle * (1 + feed_columns / tile_k));
    }
  }
  return candidates;
}

Call emit(Source& source, const Nest& nest, const Schedule& s) {
  const Type type = nest.attention.v.value->type;
  if ((type == Type::f16 || type == Type::bf16) && nest.attention.weight_type != type)
    source.lowered.notes.push_back(fmt::format(
        "{} uses no tensor cores, since its softmax is not rounded to {}.", nest.name, name_of(type)));
  source.runtime.paste("cuda/runtime/attention_fma.cuh");
  emit_attention_nest(source, nest, s, run_width, run_width);
  emit_widened_operand(source, "Q", nest.attention.q, Type::f32, s.tile_m, head_step);
  emit_widened_operand(source, "K", nest.attention.k, Type::f32, s.tile_k, head_step);
  emit_widened_operand(source, "V", nest.attention.v, Type::f32, s.tile_n, key_step);
  return {"run_attention_fma"};
}

}  // namespace

const MainLoop attention_fma_loop{schedules, nullptr, launch, emit};

}  // namespace kprof::gen::cuda
