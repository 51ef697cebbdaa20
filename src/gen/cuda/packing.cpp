#include "gen/cuda/packing.h"

#include <cmath>

#include "gen/emit/functions.h"
#include "gen/lower/axes.h"
#include "gen/lower/classify.h"
#include "gen/lower/low_bit.h"

namespace kprof::gen::cuda {
namespace {

constexpr int run_width = 4;
constexpr int padding_words = 4;
constexpr int band = 8;  // rows of tiles that are walked together
constexpr int least_registers = 64, registers_per_sum = 2;
constexpr double busy_threads = 256;  // fewer leave a multiprocessor waiting for their results
constexpr std::int64_t few_rows = 8;  // of a step of decoding

double cycles_for(std::int64_t rows, const Nest& nest, const Target& target, const Schedule& s,
                  const LaunchConfig& unsplit, double computing) {
  const std::int64_t down = ceil_divide(rows, s.tile_m);
  const std::int64_t blocks =
      unsplit.blocks / ceil_divide(extent_of(nest.rows), s.tile_m) * down * std::max(s.split, 1);
  const double waves = real(ceil_divide(blocks, target.processors));
  const int registers = least_registers + registers_per_sum * decode_sums_of_a_thread(s);
  const int fitting =
      std::min(target.shared_bytes() / unsplit.shared_bytes, register_file / registers / unsplit.threads);
  const double resident = std::clamp<double>(fitting, 1, waves);

  computing *= std::max(1.0, busy_threads / (resident * unsplit.threads));
  const double weights = s.tile_n * s.tile_k * nest.low_bit.value().bits / 8.0;
  const double activations =
      real(std::min<std::int64_t>(rows, s.tile_m)) * s.tile_k * size_of(nest.a.value->type);
  const double loading =
      std::max(weights / memory_bytes_per_cycle / real(down), (weights + activations) / l2_bytes_per_cycle);
  const double latency = memory_latency_cycles / (std::max(s.stages - 1, 1) * resident);
  const double step =
      std::max({computing, loading, latency}) + unhidden_share * (computing + loading + latency);
  const double steps = real(part_depth(nest, s) / s.tile_k);
  const double partial_sums =
      word_bytes * real(extent_of(nest.batch) * rows * extent_of(nest.columns)) * s.split;
  return launch_cycles + waves * (steps * step + memory_latency_cycles / resident) +
         (s.split ? launch_cycles + memory_cycles(2 * partial_sums, target) : 0);
}

}  // namespace

std::vector<Nest> pack_weights(Lowered& lowered, Nest& nest, const Packing& packing) {
  LowBit& weights = nest.low_bit.value();
  std::vector<Nest> copies;
  const auto copy = [&](Expr& source, const std::string& name, const Exprs& axes, const Expr& value) {
    const int buffer = lowered.add_scratch(name, value->type, extent_of(axes));
    copies.push_back(classify(lowered, axes, Store{name, value, buffer, flat_index(axes)}));
    source = load(buffer, value->type, {flat_index(axes)});
  };
  copy(weights.code, "codes", joined({weights.batch, {packing.panel}, packing.word_axes}),
       packed_codes(weights, packing.column, packing.depths));

  const Expr group = lowered.new_axis("group", ceil_divide(extent_of(nest.depth), weights.group));
  const Exprs by_group = joined({weights.batch, {packing.panel, group}, packing.column_axes});
  copy(weights.scale, "scales", by_group, of_group(weights, weights.scale, packing.column, group));
  for (Expr& value : weights.group_values)
    copy(value, "group_values", by_group, of_group(weights, value, packing.column, group));
  return copies;
}

void add_decode_splits(Candidates& candidates, const Lowered& lowered, const Nest& nest, const Target& target,
                       Schedule s, const LaunchConfig& unsplit, double computing) {
  const std::int64_t most = extent_of(nest.rows);
  // A kernel for any number of rows must also be quick on few.
  const std::int64_t least = lowered.varies(nest.rows) ? std::min(most, few_rows) : most;
  for (const int split : {0, 2, 4, 8, 16}) {
    s.split = split;
    if (split && (unsplit.blocks * split > max_split_waves * target.processors || !is_even_split(nest, s)))
      continue;
    const double cycles = std::sqrt(cycles_for(least, nest, target, s, unsplit, computing) *
                                    cycles_for(most, nest, target, s, unsplit, computing));
    candidates.push_back({s, cycles / cycles_per_ns});
  }
}

int decode_sums_bytes(const Schedule& s) {
  return word_bytes * s.warps_k * s.tile_m * (s.tile_n + padding_words);
}

void emit_decode_nest(Source& source, const Nest& nest, const Schedule& s, int columns) {
  const LowBit& weights = nest.low_bit.value();
  const auto name_of = [&](const Expr& read) { return source.lowered.buffers[read->id].name; };
  Code& code = source.nests;
  code.line("static constexpr int tile_k = {}, warps_n = {}, warps_k = {}, stages = {}, band = {};", s.tile_k,
            s.warps_n, s.warps_k, s.stages, band);
  emit_nest(source.lowered, code, nest, run_width, 0, "store_run");
  emit_decoding(source.lowered, code, weights, columns);
  code.line("\nstatic constexpr Index packed_columns = {}, packed_depth = {};", packed_extent(nest.columns),
            packed_extent(nest.depth));
  code.line("static constexpr int planes = {};", 1 + weights.group_values.size());
  code.line("static INLINE const int* codes(const Tensors& t) {{ return t.{}; }}", name_of(weights.code));
  code.line("\ntemplate <class Take>");
  code.line(
      "static INLINE void for_each_plane(const Tensors& t, float (&scales)[{}], Groups& groups, Take take) "
      "{{",
      columns);
  code.line("take(0, t.{}, scales);", name_of(weights.scale));
  for (std::size_t i = 0; i < weights.group_values.size(); ++i)
    code.line("take({}, t.{}, groups.value{});", i + 1, name_of(weights.group_values[i]), i);
  code.line("}}");
}

}  // namespace kprof::gen::cuda
