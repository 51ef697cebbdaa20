#include <cmath>

#include "gen/cpu/main_loop.h"
#include "gen/emit/functions.h"
#include "gen/ir/build.h"

namespace kprof::gen::cpu {
namespace {

constexpr double multiply_adds_per_cycle = 1.6;  // of whole vectors
constexpr double copy_rows = 4;                  // copying a block costs as much as so many more rows
constexpr double usual_keys = 96, usual_rows = 256, tie_breaker = 0.01;

/// Whether an operand is a matrix of floats as the loop needs it, with `inner` contiguous.
bool is_dense(const Operand& operand, const Exprs& outer, const Exprs& inner) {
  if (operand.value->op != Op::load || is_narrow(operand.value->type) || !is_float(operand.value->type) ||
      inner.size() != 1)
    return false;
  const Expr& offset = operand.value->operands[0];
  return stride_along(offset, inner[0]) == 1 && stride_along(offset, outer[0]) == extent_of(inner);
}

bool can_stay_in_place(const Attention& attention) {
  const auto& [k, v] = std::tie(attention.k, attention.v);
  return is_dense(k, k.rows, k.depth) && is_dense(v, v.depth, v.rows);
}

/// A register tile is `micro_m` keys or columns by `micro_n` rows, and a block has `tile_k` keys.
Candidates schedules(const Lowered& /*lowered*/, const Nest& nest, const Target& target) {
  Candidates candidates;
  if (nest.pattern != Pattern::attention) return candidates;
  const int lanes = lanes_of(target);
  const std::int64_t rows = extent_of(nest.rows);
  const auto vectors =
      static_cast<int>(std::min<std::int64_t>(target.isa >= Isa::avx512 ? 4 : 2, ceil_divide(rows, lanes)));
  Schedule s{.micro_m = vectors == 1 ? 8 : 6, .micro_n = vectors * lanes};
  for (const int tile_m : even_tiles(rows, s.micro_n, {64, 128, 256, 512})) {
    for (const int tile_k : even_tiles(extent_of(nest.depth), s.micro_m, {48, 96, 192})) {
      std::tie(s.tile_m, s.tile_k) = std::pair(tile_m, tile_k);
      const std::int64_t tasks = extent_of(nest.batch) * ceil_divide(rows, tile_m);
      for (s.pack = can_stay_in_place(nest.attention) ? 0 : 1; s.pack <= 1; ++s.pack) {
        const double unusual =
            std::abs(std::log2(tile_k / usual_keys)) + std::abs(std::log2(tile_m / usual_rows));
        const double cycles =
            nest.work() / lanes / multiply_adds_per_cycle * real(round_up(rows, s.micro_n)) / real(rows);
        candidates.push_back({s, cycles * (1 + s.pack * copy_rows / tile_m + tie_breaker * unusual) *
                                     imbalance(tasks, target) / target.processors / cycles_per_ns});
      }
    }
  }
  return candidates;
}

Emitted emit(Lowered& lowered, Code& code, const Nest& nest, const Schedule& s, const Target& target) {
  const Attention& attention = nest.attention;
  const int lanes = lanes_of(target);
  emit_nest(lowered, code, nest, lanes, 0, "store_run");
  emit_attention(lowered, code, nest, {"row", lanes, true, false});
  emit_run(lowered, code, "read_q", coordinates_of(attention.q), {"k", lanes},
           cast(attention.q.value, Type::f32), Type::f32);
  if (s.pack) {
    emit_run(lowered, code, "read_k", coordinates_of(attention.k), {"k", lanes},
             cast(attention.k.value, Type::f32), Type::f32);
    emit_run(lowered, code, "read_v", coordinates_of(attention.v), {"row", lanes},
             cast(attention.v.value, Type::f32), Type::f32);
  } else {
    emit_pointer(lowered, code, "k_address", coordinates_of(attention.k), attention.k.value);
    emit_pointer(lowered, code, "v_address", coordinates_of(attention.v), attention.v.value);
  }

  // A line more than they need keeps the rows of a copy out of each other's cache sets.
  const auto stride = [&](std::int64_t length) {
    return s.pack ? round_up(length, line_bytes / word_bytes) + line_bytes / word_bytes : length;
  };
  const std::int64_t head = extent_of(attention.q.depth);
  const std::int64_t columns = extent_of(nest.columns);
  code.line("\nstatic constexpr bool packs = {};", s.pack != 0);
  code.line("static constexpr int micro_m = {}, micro_n = {};", s.micro_m, s.micro_n);
  code.line("static constexpr Index tile_k = {}, k_stride = {}, v_stride = {};", s.tile_k, stride(head),
            stride(columns));
  constexpr std::int64_t values_per_row = 5;  // for its range of keys, highest score and total
  const std::int64_t elements =
      s.tile_m * (round_up(head, lanes) + round_up(columns, lanes) + values_per_row + lanes) +
      s.tile_k * (s.micro_n + s.pack * (stride(head) + stride(columns)));
  emit_scratch(lowered, code, word_bytes * elements, threads_for(nest, target));
  return {"attention"};
}

}  // namespace

const MainLoop attention{"cpu/runtime/attention.h", schedules, nullptr, emit};

}  // namespace kprof::gen::cpu
