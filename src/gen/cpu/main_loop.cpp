#include "gen/cpu/main_loop.h"

#include <algorithm>

namespace kprof::gen::cpu {

int threads_for(const Nest& nest, const Target& target) {
  constexpr double work_per_thread = 16384;  // less is done sooner than a thread wakes
  return static_cast<int>(std::clamp<double>(nest.work() / work_per_thread, 1, target.processors));
}

double imbalance(std::int64_t tasks, const Target& target) {
  return real(round_up(tasks, target.processors)) / real(tasks);
}

std::set<int> even_tiles(std::int64_t extent, int unit, std::initializer_list<int> wishes) {
  std::set<int> tiles;
  for (const int wish : wishes)
    tiles.insert(static_cast<int>(round_up(ceil_divide(extent, ceil_divide(extent, wish)), unit)));
  return tiles;
}

Exprs tiles_read_by(const Nest& nest) {
  const Exprs columns = result_columns(nest);
  if (nest.rows.empty() || columns.empty()) return {};
  return filtered(find_all(nest.value, Op::load), [&](const Expr& read) {
    const Expr& offset = read->operands[0];
    return uses(offset, nest.rows.back()) && uses(offset, columns.back()) && !has_op(offset, Op::load) &&
           !has_op(offset, Op::checked) && !has_op(offset, Op::accumulator);
  });
}

void emit_scratch(Lowered& lowered, Code& code, std::int64_t bytes, int threads) {
  constexpr std::int64_t spare_lines = 8;
  const std::int64_t share = round_up(bytes, line_bytes) + spare_lines * line_bytes;
  const int scratch = lowered.add_scratch("scratch", Type::i8, share * threads);
  code.line("static constexpr Index scratch_bytes = {};", share);
  code.line("static INLINE i8* scratch(const Tensors& t) {{ return t.{}; }}", lowered.buffers[scratch].name);
}

}  // namespace kprof::gen::cpu
