// Several passes along each row, as in a softmax or a norm.

#include <bit>
#include <cmath>
#include <numeric>

#include "gen/cuda/main_loop.h"
#include "gen/emit/passes.h"
#include "gen/ir/build.h"
#include "gen/lower/classify.h"

namespace kprof::gen::cuda {
namespace {

constexpr int most_threads = 1024;
constexpr int most_kept_registers = 64;
constexpr int registers_besides_kept = 32;
constexpr double usual_columns = 16;     // of a thread, which are on their way from memory together
constexpr int least_neighbours = 32;     // elements that threads must read side by side to use whole lines
constexpr double rereading_share = 0.5;  // of the first pass's time, for each that must read the row again

/// As much as one access can take, of all that has memory for each row.
int run_width(const Lowered& lowered, const Nest& nest) {
  std::int64_t width = 0;
  for (const Pass& pass : nest.passes) {
    Exprs accesses = find_all(pass.term ? pass.term : pass.value, Op::load);
    if (!pass.gives_scalar())
      accesses.push_back(load(pass.buffer, lowered.buffers[pass.buffer].type, {pass.offset}));
    for (const Expr& access : accesses) {
      if (!reads_along(access, pass.columns) || (!nest.rows.empty() && !uses_any(access, nest.rows)))
        continue;
      const std::int64_t alignment = Linear(access->operands[0]).common_divisor(pass.columns.back());
      width = std::gcd(width, std::gcd(alignment, chunk_bytes / size_of(access->type)));
    }
  }
  return std::max(static_cast<int>(width), 1);
}

/// A block has `tile_m` rows, and the threads of a row take `tile_n` columns in each turn.
LaunchConfig launch(const Lowered& lowered, const Nest& nest, const Schedule& s) {
  const int lanes = s.tile_n / run_width(lowered, nest);
  const int warps = lanes / warp_threads;
  return {.blocks = ceil_divide(extent_of(nest.rows), s.tile_m),
          .threads = s.tile_m * lanes,
          .shared_bytes = warps > 1 ? word_bytes * warps * static_cast<int>(nest.passes.size()) : 0};
}

/// Whether a thread has the registers for what its passes have in common.
bool keeps(const Lowered& lowered, const Nest& nest, const Schedule& s) {
  const int free = std::min(most_kept_registers,
                            register_file / launch(lowered, nest, s).threads - registers_besides_kept);
  const std::int64_t columns = ceil_divide(nest.row_length(), s.tile_n) * run_width(lowered, nest);
  return std::max(kept_count(nest, Keeps::loads_too), 1) * columns <= free;
}

double cost(const Lowered& lowered, const Nest& nest, const Target& target, const Schedule& s) {
  const int width = run_width(lowered, nest);
  const std::int64_t length = std::max<std::int64_t>(nest.row_length(), 1);
  const double columns = real(ceil_divide(length, s.tile_n) * width);
  const double passes = keeps(lowered, nest, s) ? 1 : 1 + rereading_share * real(std::ssize(nest.passes) - 1);
  const double scattering = std::max(1.0, real(std::min<std::int64_t>(length, least_neighbours)) / s.tile_n);
  const double row_bytes = 2 * word_bytes * real(length) * passes * scattering;
  const double moving =
      memory_cycles(row_bytes * real(extent_of(nest.rows)), target) * std::max(1.0, usual_columns / columns);
  const double waiting =
      std::ceil(columns / usual_columns) * passes * memory_latency_cycles + row_bytes / l2_bytes_per_cycle;
  const double oddness = std::abs(std::log2(columns / usual_columns));
  return (launch_cycles + waiting + moving) * (1 + tie_breaker * oddness) / cycles_per_ns;
}

Candidates schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  if (nest.pattern != Pattern::rows) return {};
  const int width = run_width(lowered, nest);
  const auto runs =
      static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(ceil_divide(nest.row_length(), width)));
  const int most_lanes = static_cast<int>(std::min<std::int64_t>(runs, most_threads));
  Candidates candidates;
  for (int lanes = most_lanes; lanes >= std::max(most_lanes / 32, 1); lanes /= 2) {
    const Schedule s{.tile_m = lanes > warp_threads ? 1 : usual_threads / 2 / lanes, .tile_n = lanes * width};
    candidates.push_back({s, cost(lowered, nest, target, s)});
  }
  return candidates;
}

Call emit(Source& source, const Nest& nest, const Schedule& s) {
  Lowered& lowered = source.lowered;
  const bool is_kept = keeps(lowered, nest, s);
  source.runtime.paste("cuda/runtime/rows.cuh");
  source.nests.line("static constexpr bool keeps = {};", is_kept);
  emit_passes(lowered, source.nests, nest, run_width(lowered, nest),
              is_kept ? Keeps::loads_too : Keeps::nothing, "store_run");
  return {"run_rows"};
}

}  // namespace

const MainLoop rows_loop{schedules, nullptr, launch, emit};

}  // namespace kprof::gen::cuda
