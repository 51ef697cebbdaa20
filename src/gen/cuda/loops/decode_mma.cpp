// Products with low-bit weights by mma.sync, where each decoded weight is an f16 or a bf16.

#include <array>
#include <cmath>
#include <numeric>

#include "gen/cuda/loaders.h"
#include "gen/cuda/packing.h"
#include "gen/ir/bounds.h"
#include "gen/lower/axes.h"

namespace kprof::gen::cuda {
namespace {

struct Shape {
  int tile_m, tile_n, warps_n, warps_k;
};

constexpr auto shapes = std::to_array<Shape>({{8, 32, 1, 8},
                                              {8, 64, 1, 8},
                                              {8, 64, 2, 4},
                                              {8, 128, 2, 4},
                                              {16, 32, 1, 8},
                                              {16, 64, 1, 8},
                                              {16, 64, 2, 4},
                                              {16, 128, 2, 4},
                                              {32, 64, 1, 4},
                                              {32, 64, 2, 4},
                                              {32, 128, 2, 2},
                                              {64, 64, 2, 2},
                                              {64, 128, 4, 1},
                                              {64, 128, 4, 2}});
constexpr int panel_columns = 16;
constexpr int line = line_bytes / 2;  // elements
constexpr int many_sums = 64;         // of a thread
constexpr double decoded_per_cycle = 64;
constexpr double feed_columns = 12;  // a warp with 48 columns is 25% slower than the peak

/// How codes become pairs of weights, from the quickest way. See the runtime's `Decoder`.
enum class Decoding : std::uint8_t { near_offset, far_offset, table, general };

/// Covers a whole number that has no code in it.
std::optional<Interval> whole_bounds(const Expr& e, const LowBit& weights) {
  if (is_constant(e) && e->value == std::trunc(e->value) && std::abs(e->value) < INT32_MAX)
    return Interval{integer_of(e), integer_of(e)};
  for (std::size_t i = 0; i < weights.group_values.size(); ++i) {
    if (same(e, weights.held_group_value(i))) return whole_bounds(weights.group_values[i], weights);
  }
  if (e->op == Op::cast && e->type == Type::f32) return whole_bounds(e->operands[0], weights);
  return is_integer(e->type) && !has_op(e, Op::held) ? std::optional(bounds_of(e)) : std::nullopt;
}

/// If `e` is the code plus a whole number, and `type` holds it all the way: what the lowest code gives.
std::optional<Interval> lowest_weight(const Expr& e, const LowBit& weights, Type type) {
  if (same(e, LowBit::held_code())) {
    const std::int64_t lowest = weights.is_signed ? -(1 << (weights.bits - 1)) : 0;
    return Interval{lowest, lowest};
  }
  if (e->op == Op::cast && (e->type == type || e->type == Type::f32 || e->type == Type::i32))
    return lowest_weight(e->operands[0], weights, type);
  if (e->op != Op::add && e->op != Op::subtract) return std::nullopt;
  const auto a = lowest_weight(e->operands[0], weights, type);
  const auto b = whole_bounds(e->operands[1], weights);
  if (!a || !b) return std::nullopt;
  const Interval sum = e->op == Op::add ? Interval{a->low + b->low, a->high + b->high}
                                        : Interval{a->low - b->high, a->high - b->low};
  const std::int64_t most = 1 << traits_of(type).precision;
  return Interval{-most, most + 1 - (1 << weights.bits)}.contains(sum) ? std::optional(sum) : std::nullopt;
}

Decoding decoding_of(const Nest& nest) {
  const LowBit& weights = nest.low_bit.value();
  const Type type = nest.a.value->type;
  const int fraction_bits = traits_of(type).precision - 1;
  const std::int64_t magic = 1 << fraction_bits;
  if (const auto lowest = lowest_weight(weights.weight, weights, type);
      lowest && weights.bits <= fraction_bits)
    return lowest->low >= -magic ? Decoding::near_offset : Decoding::far_offset;
  return weights.bits == 4 && weights.group_values.empty() ? Decoding::table : Decoding::general;
}

/// What a warp takes of each step: whole lines of activations, and whole chunks of codes for each lane.
int warp_depth_of(const LowBit& weights) {
  return std::max(line, 8 * chunk_bytes * warp_threads / panel_columns / weights.bits);
}

LaunchConfig launch(const Lowered& /*lowered*/, const Nest& nest, const Schedule& s) {
  const LowBit& weights = nest.low_bit.value();
  const auto spans = static_cast<int>(s.tile_k / std::gcd(weights.group, line));
  const int planes = 1 + static_cast<int>(weights.group_values.size());
  const int stage =
      s.tile_k * (2 * s.tile_m + s.tile_n * weights.bits / 8) + planes * spans * s.tile_n * word_bytes;
  return {.blocks = tile_count(nest, s),
          .threads = warp_threads * s.warps_n * s.warps_k,
          .shared_bytes = std::max(s.stages * stage, decode_sums_bytes(s))};
}

double step_cycles(const Nest& nest, const Target& target, const Schedule& s) {
  const double per_weight =
      s.tile_m / mma_per_cycle(target, nest.a.value->type) * (1 + feed_columns * s.warps_n / s.tile_n);
  return 1.0 * s.tile_n * s.tile_k * (per_weight + 1 / decoded_per_cycle);
}

Candidates schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  if (!nest.low_bit || target.sm < 80) return {};
  const Type type = nest.a.value->type;
  if ((type != Type::f16 && type != Type::bf16) || !nest.low_bit->is_exact_in(type)) return {};
  Candidates candidates;
  for (const auto& [tile_m, tile_n, warps_n, warps_k] : shapes) {
    if (tile_m >= 2 * std::max<std::int64_t>(extent_of(nest.rows), shapes[0].tile_m)) continue;
    for (const int stages : {4, 3, 2}) {
      const Schedule s{.tile_m = tile_m,
                       .tile_n = tile_n,
                       .tile_k = warps_k * warp_depth_of(*nest.low_bit),
                       .warps_n = warps_n,
                       .warps_k = warps_k,
                       .stages = stages,
                       .pack = 1};
      const LaunchConfig config = launch(lowered, nest, s);
      if (config.shared_bytes <= target.shared_bytes())
        add_decode_splits(candidates, lowered, nest, target, s, config, step_cycles(nest, target, s));
    }
  }
  return candidates;
}

/// A lane's chunk has the codes of its own fragments. In each 8 of the depth those are one pair for each of
/// two columns, which are 8 apart. A word has pairs of one column.
std::vector<Nest> repack(Lowered& lowered, Nest& nest) {
  const int pairs = 4 * word_bytes / nest.low_bit.value().bits;  // in a word
  const Expr panel = lowered.new_axis("panel", packed_extent(nest.columns) / panel_columns);
  const Expr chunk = lowered.new_axis("chunk", packed_extent(nest.depth) / 16 / pairs);
  const Expr quad = lowered.new_axis("quad", 8);
  const Expr in_quad = lowered.new_axis("in_quad", 4);
  const Expr deeper = lowered.new_axis("deeper", 2);
  const Expr half = lowered.new_axis("half", 2);
  Packing packing{panel, {quad, half}, {chunk, quad, in_quad, deeper, half}, flat_index({panel, half, quad})};

  // A table takes neighbouring codes. The other ways mask a pair out of the two halves of a word.
  const bool pairs_are_neighbours = decoding_of(nest) == Decoding::table;
  for (int i = 0; i < 2 * pairs; ++i) {
    const int k = pairs_are_neighbours ? 8 * (i / 2) + i % 2 : 8 * (i % pairs) + i / pairs;
    packing.depths.push_back(
        Linear(k).add(Linear(in_quad), 2).add(Linear(flat_index({chunk, deeper})), 8L * pairs).expr());
  }
  return pack_weights(lowered, nest, packing);
}

Call emit(Source& source, const Nest& nest, const Schedule& s) {
  source.prelude.paste("cuda/runtime/ptx_sm80.cuh");
  source.runtime.paste("cuda/runtime/decode_mma.cuh");
  constexpr std::array decodings{"near_offset", "far_offset", "table", "general"};
  source.nests.line("static constexpr Decoding decoding = Decoding::{};",
                    decodings[static_cast<int>(decoding_of(nest))]);
  emit_decode_nest(source, nest, s, 2);
  emit_operand(source, "A", nest.a, loading_of(source.lowered, nest.a, Loader::cp_async, Turning::forbidden),
               s.tile_m, s.tile_k / s.warps_k);
  return {.function = "run_decode_mma", .is_greedy = decode_sums_of_a_thread(s) >= many_sums};
}

}  // namespace

const MainLoop decode_mma_loop{schedules, repack, launch, emit};

}  // namespace kprof::gen::cuda
