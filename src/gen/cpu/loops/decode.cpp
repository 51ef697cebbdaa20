#include <cmath>

#include "gen/cpu/main_loop.h"
#include "gen/emit/functions.h"
#include "gen/lower/axes.h"
#include "gen/lower/classify.h"
#include "gen/lower/low_bit.h"

namespace kprof::gen::cpu {
namespace {

constexpr int panel_vectors = 2;
constexpr int widest_tile_panels = 2;
constexpr double decoding_cycles = 0.6;  // for a vector of weights
constexpr double usual_columns = 128, tie_breaker = 0.01;

int panel_of(const Target& target) { return panel_vectors * lanes_of(target); }

Candidates schedules(const Lowered& /*lowered*/, const Nest& nest, const Target& target) {
  Candidates candidates;
  if (!nest.low_bit) return candidates;
  const std::int64_t rows = extent_of(nest.rows);
  for (int micro_m = 4; micro_m <= (target.isa >= Isa::avx512 ? 8 : 4); micro_m += 4) {
    const double cycles = nest.work() / lanes_of(target) *
                          (0.5 + decoding_cycles * real(ceil_divide(rows, micro_m)) / real(rows));
    for (const int tile_n :
         even_tiles(extent_of(nest.columns), widest_tile_panels * panel_of(target), {32, 128, 512})) {
      const std::int64_t tasks = extent_of(nest.batch) * ceil_divide(extent_of(nest.columns), tile_n);
      const double preference = 1 + tie_breaker * std::abs(std::log2(tile_n / usual_columns));
      candidates.push_back(
          {{.loop = static_cast<int>(Loop::decode), .tile_n = tile_n, .micro_m = micro_m},
           cycles * preference * imbalance(tasks, target) / target.processors / cycles_per_ns});
    }
  }
  return candidates;
}

/// A line more keeps the rows out of each other's cache sets.
std::int64_t a_stride_of(const Nest& nest) {
  return round_up(extent_of(nest.depth), nest.low_bit.value().group) + line_bytes / word_bytes;
}

void make_unsigned(LowBit& weights) {
  const Expr half = index_constant(1 << (weights.bits - 1));
  const Expr signed_code = binary(Op::subtract, LowBit::held_code(), half);
  weights.code = binary(Op::add, weights.code, half);
  weights.weight = replaced(weights.weight, LowBit::held_code(), signed_code);
  if (weights.level) weights.level = replaced(weights.level, LowBit::held_code(), signed_code);
  weights.is_signed = false;
}

bool looks_up_bytes(const LowBit& weights, const Target& target) {
  return weights.level && weights.bits == 4 && target.isa == Isa::avx2;
}

/// The word for the runtime's Levels::of_bytes(): four neighbouring words trade their columns for depths.
Expr codes_by_bytes(const LowBit& weights, const Expr& column, const Expr& word) {
  Expr codes = constant(0, Type::i32);
  for (int field = 0; field < 8; ++field) {
    const Expr own_column = Linear(field / 2).add(Linear(floor_divide(column, 4)), 4).expr();
    const Expr k = Linear(field % 2 == 0 ? 0 : 4).add(Linear(word), 8).add(Linear(modulo(column, 4))).expr();
    codes = binary(Op::add, codes,
                   binary(Op::shift_left, packed_codes(weights, own_column, {k}),
                          index_constant(std::int64_t{4} * field)));
  }
  return codes;
}

/// A becomes rows of floats. The weights become panels of columns, in which a word has neighbours in depth.
std::vector<Nest> copy_operands(Lowered& lowered, Nest& nest, const Target& target) {
  std::vector<Nest> copies;
  const auto copy = [&](Expr& source, const std::string& name, const Exprs& axes, const Expr& value) {
    const int buffer = lowered.add_scratch(name, value->type, extent_of(axes));
    copies.push_back(classify(lowered, axes, Store{name, value, buffer, flat_index(axes)}));
    source = load(buffer, value->type, {flat_index(axes)});
  };

  Operand& a = nest.a;
  const Expr depth = index_constant(extent_of(a.depth));
  flatten_axes(lowered, a.depth, {&a.value}, a_stride_of(nest));
  const Expr padded = select(binary(Op::less, a.depth[0], depth), a.value, constant(0, a.value->type));
  copy(a.value, "widened", joined({a.batch, a.rows, a.depth}), cast(padded, Type::f32));

  LowBit& weights = nest.low_bit.value();
  if (weights.is_signed) make_unsigned(weights);
  const int per_word = 8 * word_bytes / weights.bits;
  const std::int64_t panels =
      round_up(ceil_divide(extent_of(nest.columns), panel_of(target)), widest_tile_panels);
  const std::int64_t groups = ceil_divide(extent_of(nest.depth), weights.group);
  const Expr panel = lowered.new_axis("panel", panels);
  const Expr lane = lowered.new_axis("column", panel_of(target));
  const Expr group = lowered.new_axis("group", groups);
  const Expr word = lowered.new_axis("word", groups * weights.group / per_word);
  const Expr column = flat_index({panel, lane});
  Exprs depths;
  for (int i = 0; i < per_word; ++i) depths.push_back(Linear(i).add(Linear(word), per_word).expr());

  const Exprs by_group = joined({weights.batch, {panel, group, lane}});
  copy(weights.code, "codes", joined({weights.batch, {panel, word, lane}}),
       looks_up_bytes(weights, target) ? codes_by_bytes(weights, column, word)
                                       : packed_codes(weights, column, depths));
  copy(weights.scale, "scales", by_group, of_group(weights, weights.scale, column, group));
  for (Expr& value : weights.group_values)
    copy(value, "group_values", by_group, of_group(weights, value, column, group));
  return copies;
}

Emitted emit(Lowered& lowered, Code& code, const Nest& nest, const Schedule& s, const Target& target) {
  const LowBit& weights = nest.low_bit.value();
  const auto name_of = [&](const Expr& read) { return lowered.buffers[read->id].name; };
  emit_nest(lowered, code, nest, lanes_of(target), 0, "store_run");
  emit_decoding(lowered, code, weights, lanes_of(target));
  code.line("\nstatic constexpr int micro_m = {};\nstatic constexpr Index a_stride = {};", s.micro_m,
            a_stride_of(nest));
  code.line("static constexpr bool is_offset_code = {}, looks_up_bytes = {};", weights.is_offset_code,
            looks_up_bytes(weights, target));
  for (const auto& [name, read] :
       {std::pair("a", nest.a.value), {"codes", weights.code}, {"scales", weights.scale}})
    code.line("static INLINE const auto* {}(const Tensors& t) {{ return t.{}; }}", name, name_of(read));
  code.line("static INLINE void load_groups(Groups& groups, const Tensors& t, Index place) {{");
  for (std::size_t i = 0; i < weights.group_values.size(); ++i)
    code.line("convert_run(groups.value{}, t.{} + place);", i, name_of(weights.group_values[i]));
  code.line("}}");
  return {"decode"};
}

}  // namespace

const MainLoop decode{"cpu/runtime/decode.h", schedules, copy_operands, emit};

}  // namespace kprof::gen::cpu
