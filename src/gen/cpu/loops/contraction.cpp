#include <algorithm>
#include <cmath>

#include "gen/cpu/main_loop.h"
#include "gen/emit/functions.h"
#include "gen/ir/build.h"
#include "gen/lower/classify.h"

namespace kprof::gen::cpu {
namespace {

constexpr double l1_bytes = 32 << 10;
constexpr double usable_share = 0.6;  // of a cache

// Costs, in cycles.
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

/// From `pack` = 2 on, a word holds so many neighbours in depth, and `tile_k` counts words.
int depth_per_word(const Schedule& s) { return std::max(s.pack, 1); }
std::int64_t depth_in_words(const Nest& nest, const Schedule& s) {
  return ceil_divide(extent_of(nest.depth), depth_per_word(s));
}

/// How much of A's depth lies side by side in memory, ready to be multiplied. 0 if A must be packed.
std::int64_t contiguous_depth(const Operand& a) {
  const auto read = plain_read(a.value);
  if (!read || size_of(a.value->type) != word_bytes) return 0;
  const bool is_run =
      stride_along(read->offset(), a.depth.back()) == 1 && !uses(read->inside, a.depth.back());
  return is_run ? extent_of(a.depth.back()) : 0;
}

/// Whether B can be packed ahead of all runs.
bool is_preparable(const Lowered& lowered, const Nest& nest) {
  return lowered.is_constant(nest.b.value) && !lowered.varies(nest.batch);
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
  const int lanes = lanes_of(target);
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
  const int lanes = lanes_of(target);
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
  const std::set<int> steps = steps_of(nest, s, lanes_of(target));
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

/// The values of `pack`.
std::vector<int> packings_of(const Nest& nest, const Target& target) {
  const auto both_are = [&](std::initializer_list<Type> types) {
    return std::ranges::count(types, nest.a.value->type) > 0 &&
           std::ranges::count(types, nest.b.value->type) > 0;
  };
  std::vector<int> packings{1};
  if (contiguous_depth(nest.a) > 0) packings.insert(packings.begin(), 0);
  if (target.isa >= Isa::avx2 && both_are({Type::i8, Type::u8})) packings.push_back(2);
  if (target.isa >= Isa::avx512_bf16 && both_are({Type::bf16})) packings.push_back(2);
  if (target.has_vnni && both_are({Type::i8})) packings.push_back(4);
  return packings;
}

Candidates schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  Candidates candidates;
  if (nest.pattern != Pattern::contraction) return candidates;
  for (const int pack : packings_of(nest, target)) {
    for (const auto& [micro_m, micro_n] : register_tiles(nest, target))
      add_tilings(nest, {.micro_m = micro_m, .micro_n = micro_n, .pack = pack}, is_preparable(lowered, nest),
                  target, candidates);
  }
  for (auto& [s, cost, is_last_resort] : candidates) {
    // Few rows must keep the threads busy too.
    if (lowered.varies(nest.rows)) cost *= imbalance(ceil_divide(extent_of(nest.columns), s.tile_n), target);
    is_last_resort = nest.low_bit.has_value();
  }
  return candidates;
}

/// How A is cut into pieces that are contiguous, and that no step ends within.
std::int64_t piece_of(const Nest& nest, const Schedule& schedule) {
  const std::int64_t run = contiguous_depth(nest.a);
  return schedule.pack || run == extent_of(nest.depth) ? schedule.tile_k
                                                       : std::min<std::int64_t>(run, schedule.tile_k);
}

/// How much of B a register tile fetches ahead in four turns, so that the next part arrives as this one ends.
std::int64_t ahead_bytes(const Nest& nest, const Schedule& schedule) {
  const std::int64_t tiles_down =
      ceil_divide(std::min<std::int64_t>(schedule.tile_m, extent_of(nest.rows)), schedule.micro_m);
  return ceil_divide(std::int64_t{4} * schedule.micro_n * 4, tiles_down);
}

/// The condition under which a piece of B is not all zeros, as where a strided gradient has no tap.
Expr has_piece(const Nest& nest, std::int64_t piece, const Schedule& schedule) {
  const auto read = plain_read(nest.b.value);
  const bool is_by_piece = read && !schedule.pack && !uses_any(read->inside, nest.b.rows) &&
                           !uses(read->inside, nest.b.depth.back()) &&
                           extent_of(nest.b.depth.back()) % piece == 0;
  return is_by_piece ? read->inside : constant(1, Type::boolean);
}

void emit_operand(Lowered& lowered, Code& code, const Nest& nest, const char* name, const Operand& operand,
                  int lanes, bool stays_in_place) {
  const bool along_depth = is_depth_major(operand);
  code.line("\nstruct {} {{", name);
  code.line("static constexpr Index rows = {};", extent_of(operand.rows));
  emit_count(lowered, code, "row_count", operand.rows);
  code.line("static constexpr bool is_depth_major = {};", along_depth);
  if (stays_in_place) {
    emit_address(lowered, code, operand);
  } else {
    emit_run(lowered, code, "read", coordinates_of(operand),
             {along_depth ? "k" : "row", lanes, along_depth || &operand == &nest.b}, operand.value,
             nest.sum_type());
  }
  code.line("}};");
}

void emit_contraction(Lowered& lowered, Code& code, const Nest& nest, const Schedule& schedule,
                      const Target& target) {
  const int lanes = lanes_of(target);
  const bool is_prepared = is_preparable(lowered, nest);
  const bool has_strips =
      extent_of(nest.rows) <= schedule.micro_m && schedule.micro_n % 16 == 0 && schedule.micro_n > 16;
  const std::int64_t depth = depth_in_words(nest, schedule);
  const std::int64_t piece = piece_of(nest, schedule);
  const std::int64_t step = round_up(schedule.tile_k, lanes);
  const std::int64_t a_stride = step + (step % 128 == 0 ? 16 : 0);  // or the rows would share cache sets
  code.line("\nstatic constexpr int micro_m = {}, micro_n = {}, depth_per_word = {};", schedule.micro_m,
            schedule.micro_n, depth_per_word(schedule));
  code.line("static constexpr Index tile_k = {}, piece = {}, a_stride = {}, ahead_bytes = {};",
            schedule.tile_k, piece, a_stride, is_prepared && !has_strips ? ahead_bytes(nest, schedule) : 0);
  code.line("static constexpr bool packs_a = {}, is_b_prepared = {}, walks_along_rows = {};",
            schedule.pack != 0, is_prepared, schedule.order != 0);

  const bool has_rows_in_place = !schedule.pack && extent_of(nest.a.rows) > schedule.micro_m;
  const auto row_stride =
      has_rows_in_place ? stride_along(plain_read(nest.a.value)->offset(), nest.a.rows.back()) : 0;
  code.line("static constexpr Index next_rows = {}, strip = {};", row_stride.value_or(0) * schedule.micro_m,
            has_strips ? 16 : schedule.micro_n);

  // The runtime asserts that its struct fits.
  const std::int64_t tile_m = schedule.tile_m;
  const std::int64_t elements = (schedule.tile_k < depth ? tile_m * schedule.tile_n : 0) + tile_m +
                                (schedule.pack ? (tile_m + lanes) * a_stride : piece) +
                                (is_prepared ? 0 : schedule.tile_n * step);
  const std::int64_t pointers = tile_m * ceil_divide(schedule.tile_k, piece);
  emit_scratch(lowered, code, word_bytes * (elements + 2 * pointers), threads_for(nest, target));
  if (is_prepared) {
    const int prepared =
        lowered.add_scratch("prepared", nest.sum_type(),
                            extent_of(nest.batch) * round_up(extent_of(nest.columns), schedule.micro_n) *
                                ceil_divide(depth, schedule.tile_k) * step);
    lowered.buffers[prepared].is_constant = true;
    code.line("static INLINE Sum* prepared_b(const Tensors& t) {{ return t.{}; }}",
              lowered.buffers[prepared].name);
  }
  emit_value(lowered, code, "has_piece", {{"batch", nest.b.batch}, {"k", nest.b.depth}},
             has_piece(nest, piece, schedule));
  emit_operand(lowered, code, nest, "A", nest.a, lanes, schedule.pack == 0);
  emit_operand(lowered, code, nest, "B", nest.b, lanes, false);
}

Emitted emit(Lowered& lowered, Code& code, const Nest& nest, const Schedule& schedule, const Target& target) {
  Exprs tiles = tiles_read_by(nest);
  if (nest.sections.empty())
    tiles.push_back(load(nest.buffer, lowered.buffers[nest.buffer].type, {nest.offset}));
  emit_nest(lowered, code, nest, lanes_of(target), 0, "store_run");
  emit_prefetch(lowered, code, coordinates_of_results(nest), tiles);
  emit_contraction(lowered, code, nest, schedule, target);
  return {"contraction", is_preparable(lowered, nest)};
}

}  // namespace

const MainLoop contraction{"cpu/runtime/contraction.h", schedules, nullptr, emit};

}  // namespace kprof::gen::cpu
