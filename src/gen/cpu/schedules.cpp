#include <algorithm>
#include <cmath>
#include <set>

#include "gen/cpu/backend.h"
#include "gen/lower/classify.h"

// The model only ranks schedules, so its figures are those of an ordinary server core.

namespace kprof::gen {
namespace {

constexpr int word_bytes = 4;
constexpr int line_bytes = 64;
constexpr double cycles_per_ns = 3;
constexpr double l1_bytes = 32 << 10;
constexpr double l2_bytes = 512 << 10;
constexpr double usable_share = 0.6;  // of a cache
constexpr double memory_bytes_per_cycle = 4;

// A contraction's costs, in cycles.
constexpr double ports = 2;  // for multiply-adds, and as many for loads
constexpr double multiply_add_latency = 4;
constexpr double issue_cycles = 0.05;  // for each load
constexpr double step_setup_cycles = 40;
constexpr double run_setup_cycles = 4;
constexpr double copy_vector_cycles = 2;
constexpr double turn_vector_cycles = 6;
constexpr double gather_element_cycles = 8;
constexpr double unhidden_share = 0.1;  // of the traffic, which multiplying does not cover

// What cache misses add to the time of multiplying.
constexpr int vectors_fed_by_l2 = 4;
constexpr double extra_vector_penalty = 0.04;
constexpr double l2_overflow_penalty = 0.05;  // for each size of the cache
constexpr double max_l2_overflow = 3;
constexpr double tie_breaker = 0.005;

// Nests that are bound by memory. A gain or a loss multiplies the time.
constexpr double worth_streaming = 1 << 20;
constexpr double streaming_gain = 0.7, streaming_loss = 1.3;
constexpr double best_streams_gain = 0.9, other_streams_gain = 0.95;
constexpr double task_setup_elements = 8, transpose_setup_rows = 4;
constexpr double usual_transpose_columns = 128, transpose_columns_penalty = 0.02;
constexpr std::int64_t depth_worth_splitting = 1024, enough_tasks_per_thread = 4;
constexpr double combining_ns = 1000;

/// The time of the busiest thread, over a fair share.
double imbalance(std::int64_t tasks, const Target& target) {
  return real(round_up(tasks, target.processors)) / real(tasks);
}

/// Sizes near `wishes` that are multiples of `unit`, and cut `extent` evenly.
std::set<int> even_tiles(std::int64_t extent, int unit, std::initializer_list<int> wishes) {
  std::set<int> tiles;
  for (const int wish : wishes)
    tiles.insert(static_cast<int>(round_up(ceil_divide(extent, ceil_divide(extent, wish)), unit)));
  return tiles;
}

/// If A stays in place, a step holds whole contiguous runs or a divisor of one.
std::set<int> steps_of(const Nest& nest, const Schedule& s, int lanes) {
  const std::int64_t depth = depth_in_words(nest, s);
  const std::int64_t run = contiguous_depth(nest.a);
  const std::initializer_list<int> wishes{128, 192, 256, 384, 512, 768, 1152};
  if (s.pack || run == depth) return even_tiles(depth, lanes, wishes);
  std::set<int> steps;
  for (const int wish : wishes) {
    std::int64_t step =
        run * ceil_divide(depth / run, ceil_divide(depth / run, std::max<std::int64_t>(wish / run, 1)));
    for (std::int64_t parts = ceil_divide(run, wish); parts > 1 && parts <= 16 && step == run; ++parts) {
      if (run % (parts * lanes) == 0) step = run / parts;
    }
    if (step % lanes == 0 || step == depth) steps.insert(static_cast<int>(step));
  }
  return steps;
}

/// Cycles for one k of a register tile.
double turn_cycles(std::int64_t rows, std::int64_t vectors) {
  if (rows == 0 || vectors == 0) return 0;
  return std::max({real(rows * vectors) / ports, real(rows + vectors) / ports, multiply_add_latency}) +
         issue_cycles * real(rows + vectors);
}

double packing_cycles(const Nest& nest, const Operand& side, bool turns, int lanes) {
  const Exprs& along = is_depth_major(side) ? side.depth : side.rows;
  const bool gathers =
      (along.size() > 1 && extent_of(along.back()) % lanes != 0) || !reads_along(side.value, along);
  const double per_vector = turns ? turn_vector_cycles : copy_vector_cycles;
  return real(extent_of(side.rows) * extent_of(nest.depth)) *
         (gathers ? gather_element_cycles : per_vector / lanes);
}

double contraction_cost(const Nest& nest, const Schedule& s, bool is_prepared, const Target& target) {
  const int lanes = target.vector_bytes() / word_bytes;
  const std::int64_t m = extent_of(nest.rows);
  const std::int64_t n = extent_of(nest.columns);
  const double k = real(depth_in_words(nest, s));
  const double down = real(ceil_divide(m, s.tile_m));
  const double across = real(ceil_divide(n, s.tile_n));
  const double steps = std::ceil(k / s.tile_k);
  const auto strip = [&](std::int64_t rows) {
    return real(n / s.micro_n) * turn_cycles(rows, s.micro_n / lanes) +
           turn_cycles(rows, ceil_divide(n % s.micro_n, lanes));
  };
  const double multiplying = k * (real(m / s.micro_m) * strip(s.micro_m) + strip(m % s.micro_m));

  const double run = s.pack ? s.tile_k : std::min<double>(real(contiguous_depth(nest.a)), s.tile_k);
  const double register_tiles = real(ceil_divide(m, s.micro_m) * ceil_divide(n, s.micro_n));
  const double overhead = register_tiles * (steps * step_setup_cycles + k / run * run_setup_cycles) +
                          across * real(m) * k / run * run_setup_cycles;
  const double packing_a = s.pack ? across * packing_cycles(nest, nest.a, !is_depth_major(nest.a), lanes) : 0;
  const double packing_b =
      is_prepared ? 0 : down * packing_cycles(nest, nest.b, is_depth_major(nest.b), lanes);
  const double traffic = word_bytes * k * (across * real(m) + down * real(n)) / memory_bytes_per_cycle;

  const double held = real(word_bytes) * (s.tile_m * s.tile_k + (steps > 1 ? s.tile_m * s.tile_n : 0) +
                                          (s.order || !is_prepared ? s.tile_n * s.tile_k : 0));
  const double in_l1 = real(word_bytes) * s.tile_k * (s.order ? s.micro_m : s.micro_n);
  // B comes from the L2 cache only if several register tiles share it.
  const int too_wide = m > s.micro_m ? std::max(s.micro_n / lanes - vectors_fed_by_l2, 0) : 0;
  const double misses =
      1 + extra_vector_penalty * too_wide +
      l2_overflow_penalty * std::clamp(held / l2_bytes - usable_share, 0.0, max_l2_overflow) +
      (in_l1 > usable_share * l1_bytes ? tie_breaker : 0) + tie_breaker * s.order;
  const auto tiles = static_cast<std::int64_t>(down * across) * extent_of(nest.batch);
  return real(extent_of(nest.batch)) *
         (multiplying * misses + overhead + packing_a + packing_b + unhidden_share * traffic) *
         imbalance(tiles, target) / target.processors / cycles_per_ns;
}

/// Each leaves registers for a row of B and an element of A.
std::set<std::pair<int, int>> register_tiles(const Nest& nest, const Target& target) {
  using Shapes = std::vector<std::pair<int, int>>;  // rows and vectors
  const Shapes shapes = target.isa >= Isa::avx512
                            ? Shapes{{6, 4}, {8, 3}, {8, 2}, {5, 5}, {4, 6}, {3, 6}, {2, 8}}
                            : Shapes{{6, 2}, {4, 3}, {5, 2}, {8, 1}, {2, 4}, {1, 8}};
  const int lanes = target.vector_bytes() / word_bytes;
  std::set<std::pair<int, int>> tiles;
  for (const auto& [rows, vectors] : shapes) {
    tiles.emplace(
        std::min<std::int64_t>(rows, extent_of(nest.rows)),
        std::min<std::int64_t>(std::int64_t{vectors} * lanes, round_up(extent_of(nest.columns), lanes)));
  }
  return tiles;
}

void add_tilings(const Nest& nest, Schedule s, bool is_prepared, const Target& target,
                 Candidates& candidates) {
  const std::set<int> steps = steps_of(nest, s, target.vector_bytes() / word_bytes);
  for (const int tile_m : even_tiles(extent_of(nest.rows), s.micro_m, {24, 48, 96, 144, 192, 288, 576})) {
    for (const int tile_n : even_tiles(extent_of(nest.columns), s.micro_n, {32, 64, 128, 256, 512, 1024})) {
      for (const int tile_k : steps) {
        std::tie(s.tile_m, s.tile_n, s.tile_k) = std::tuple(tile_m, tile_n, tile_k);
        for (s.order = 0; s.order < (tile_m > s.micro_m && tile_n > s.micro_n ? 2 : 1); ++s.order)
          candidates.push_back({s, contraction_cost(nest, s, is_prepared, target)});
      }
    }
  }
}

bool can_pair(const Nest& nest, const Target& target) {
  const Type type = nest.a.value->type;
  return type == nest.b.value->type && ((type == Type::i8 && target.isa >= Isa::avx2) ||
                                        (type == Type::bf16 && target.isa >= Isa::avx512_bf16));
}

Candidates contraction_schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  Candidates candidates;
  for (int pack = contiguous_depth(nest.a) > 0 ? 0 : 1; pack <= (can_pair(nest, target) ? pack_in_pairs : 1);
       ++pack) {
    for (const auto& [micro_m, micro_n] : register_tiles(nest, target))
      add_tilings(nest, {.micro_m = micro_m, .micro_n = micro_n, .pack = pack},
                  is_preparable(lowered, nest.b), target, candidates);
  }
  return candidates;
}

/// About four streams of reads make the most of one core's prefetchers.
void add_streams(const Nest& nest, Candidates& candidates) {
  const Exprs reads = find_all(nest.term ? nest.term : nest.value, Op::load);
  const auto is_large = [&](const Expr& read) {
    return real(extent_of(find_all(read, Op::axis))) >= nest.work() / 2;
  };
  const int usual = std::ranges::count_if(reads, is_large) > 1 ? 2 : 4;
  for (const auto& [schedule, cost] : Candidates(candidates)) {
    for (const int streams : {2, 4}) {
      candidates.push_back({schedule, cost * (streams == usual ? best_streams_gain : other_streams_gain)});
      candidates.back().schedule.order = streams;
    }
  }
}

Candidates streaming_schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  const int width = cpu_run_width(lowered, nest, target);
  const double written = real(nest.outputs()) * size_of(lowered.buffers[nest.buffer].type);
  const double cost =
      (written + word_bytes * nest.work()) / memory_bytes_per_cycle / cycles_per_ns / target.processors;
  const std::int64_t rows = extent_of(nest.rows);
  const std::int64_t columns = extent_of(nest.columns);
  const bool turns = nest.pattern == Pattern::transpose;
  const bool has_whole_lines = columns % width == 0 || rows == 1;

  Candidates candidates;
  for (const int tile_m : turns ? even_tiles(rows, width, {32, 128, 256}) : std::set{0}) {
    for (const int tile_n : turns ? even_tiles(columns, width, {16, 64, 128, 256})
                                  : even_tiles(columns, width, {256, 2048, 16384})) {
      const std::int64_t tasks =
          extent_of(nest.batch) * ceil_divide(rows, std::max(tile_m, 1)) * ceil_divide(columns, tile_n);
      const double shape =
          turns ? 1 + transpose_setup_rows / tile_m +
                      transpose_columns_penalty * std::abs(std::log2(tile_n / usual_transpose_columns))
                : 1 + task_setup_elements / tile_n;
      Schedule s{.tile_m = tile_m, .tile_n = tile_n};
      candidates.push_back({s, cost * shape * imbalance(tasks, target)});
      if (nest.term && extent_of(nest.depth) > depth_worth_splitting &&
          tasks < enough_tasks_per_thread * target.processors) {
        s.tile_k = target.vector_bytes();
        s.split = target.processors;
        if (s.split > 1 && is_even_split(nest, s)) candidates.push_back({s, cost * shape + combining_ns});
      } else if (!nest.term && target.isa != Isa::portable) {
        const bool pays = written >= worth_streaming && has_whole_lines &&
                          lowered.buffers[nest.buffer].use == Buffer::Use::output;
        s.stream = 1;
        candidates.push_back({s, candidates.back().cost * (pays ? streaming_gain : streaming_loss)});
      }
    }
  }
  if (!turns && nest.work() >= worth_streaming / 4) add_streams(nest, candidates);
  return candidates;
}

}  // namespace

Candidates cpu_schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  return (nest.pattern == Pattern::contraction ? contraction_schedules : streaming_schedules)(lowered, nest,
                                                                                              target);
}

int cpu_run_width(const Lowered& lowered, const Nest& nest, const Target& target) {
  switch (nest.pattern) {
    case Pattern::contraction: return target.vector_bytes() / word_bytes;
    case Pattern::reduction: return runs_along_depth(nest) ? 1 : target.vector_bytes();
    default: return line_bytes / size_of(lowered.buffers[nest.buffer].type);
  }
}

std::int64_t contiguous_depth(const Operand& a) {
  const auto read = plain_read(a.value);
  if (!read || size_of(a.value->type) != word_bytes) return 0;
  const bool is_run =
      stride_along(read->offset(), a.depth.back()) == 1 && !uses(read->inside, a.depth.back());
  return is_run ? extent_of(a.depth.back()) : 0;
}

bool is_preparable(const Lowered& lowered, const Operand& b) {
  return !has_op(b.value, Op::checked) &&
         std::ranges::all_of(find_all(b.value, Op::load),
                             [&](const Expr& read) { return lowered.buffers[read->id].is_constant; });
}

}  // namespace kprof::gen
