#include "gen/cuda/attention.h"

#include "gen/emit/functions.h"
#include "gen/lower/transforms.h"

namespace kprof::gen::cuda {
namespace {

constexpr int widest_tile = 256;
constexpr int band = 8;  // batches that are walked together
constexpr int least_steps_of_a_part = 2;
constexpr int usual_registers = 224;

double cost(const Nest& nest, const Target& target, const Schedule& s, const LaunchConfig& unsplit,
            double computing) {
  const Attention& attention = nest.attention;
  const int parts = std::max(s.split, 1);
  const std::int64_t blocks = unsplit.blocks * parts;
  const double waves = real(ceil_divide(blocks, target.processors));
  const int fitting = std::min(target.shared_bytes() / unsplit.shared_bytes,
                               register_file / usual_registers / unsplit.threads);
  const double resident = std::clamp<double>(fitting, 1, waves);

  const double bytes = s.tile_k * (real(extent_of(attention.k.depth)) * size_of(attention.k.value->type) +
                                   real(s.tile_n) * size_of(attention.v.value->type));
  const double loading = bytes / l2_bytes_per_cycle + 2 * memory_latency_cycles / resident;
  const double step = std::max(computing, loading) + unhidden_share * (computing + loading);
  const double steps = real(ceil_divide(extent_of(nest.depth), std::int64_t{parts} * s.tile_k));
  const double merging =
      s.split ? launch_cycles + memory_cycles(2 * word_bytes * real(nest.outputs()) * parts, target) : 0;
  return (launch_cycles + waves * (steps + 1) * step + merging) / cycles_per_ns;
}

}  // namespace

int attention_tile_n(const Nest& nest, int unit) {
  const std::int64_t columns = extent_of(nest.columns);
  return static_cast<int>(round_up(ceil_divide(columns, ceil_divide(columns, widest_tile)), unit));
}

void add_attention_splits(Candidates& candidates, const Nest& nest, const Target& target, Schedule s,
                          const LaunchConfig& unsplit, double computing) {
  for (const int split : {0, 2, 4, 8, 16}) {
    s.split = split;
    const bool helps = unsplit.blocks * split <= max_split_waves * target.processors &&
                       std::int64_t{split} * least_steps_of_a_part * s.tile_k <= extent_of(nest.depth);
    if (split == 0 || (helps && can_split_attention(nest, split)))
      candidates.push_back({s, cost(nest, target, s, unsplit, computing)});
  }
}

void emit_attention_nest(Source& source, const Nest& nest, const Schedule& s, int width, int score_width) {
  source.nests.line("static constexpr int tile_k = {}, warps_m = {}, warps_k = {}, band = {};", s.tile_k,
                    s.warps_m, s.warps_k, band);
  emit_nest(source.lowered, source.nests, nest, width, 0, "store_run");
  emit_attention(source.lowered, source.nests, nest, {"key", score_width, true, false});
}

}  // namespace kprof::gen::cuda
