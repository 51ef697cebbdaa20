#include "gen/cuda/tiles.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "gen/emit/functions.h"
#include "gen/lower/classify.h"

namespace kprof::gen::cuda {
namespace {

constexpr double epilogue_elements_per_cycle = 16;
constexpr double element_loader_slowdown = 5;  // against loads of whole chunks
constexpr int registers_besides_sums = 80;
constexpr int max_resident_blocks = 4;
constexpr int usual_band = 8;  // rows of tiles that are walked together

/// Of the buffers that it reads, as far as it can reach them.
double bytes_read_by(const Lowered& lowered, const Expr& value) {
  double bytes = 0;
  for (const Expr& read : find_all(value, Op::load)) {
    double elements = 1;
    for (const Expr& axis : find_all(read, Op::axis)) elements *= real(extent_of(axis));
    bytes += std::min(elements, real(lowered.buffers[read->id].elements)) * size_of(read->type);
  }
  return bytes;
}

Schedule schedule_of(const TileShape& shape, int tile_k, int stages) {
  return {.tile_m = shape.tile_m,
          .tile_n = shape.tile_n,
          .tile_k = tile_k,
          .warps_m = shape.warps_m,
          .warps_n = shape.warps_n,
          .stages = stages};
}

}  // namespace

TileModel::TileModel(const Lowered& lowered, const Nest& nest, const Target& target, const MainLoop& loop,
                     Loader fastest)
    : lowered_(lowered),
      nest_(nest),
      target_(target),
      loop_(loop),
      a_(loading_of(lowered, nest.a, fastest)),
      b_(loading_of(lowered, nest.b, fastest)),
      memory_bytes_(bytes_moved_by(lowered, nest)) {}

void TileModel::add(const TileShape& shape, int tile_k, int stages, const Throughput& throughput) {
  Schedule s = schedule_of(shape, tile_k, stages);
  const bool may_pack = a_.gains_by_repacking || b_.gains_by_repacking;
  const bool unpacks = b_.gains_by_repacking && is_quantised(nest_.b);
  const auto add_orders = [&] {
    for (const int order : orders_for(nest_, s, target_)) {
      s.order = order;
      for (s.pack = 0; s.pack <= (may_pack ? 1 : 0); ++s.pack)
        candidates.push_back({s, cost(s, throughput), s.pack && unpacks});
    }
  };
  add_orders();
  for (const int split : splits) {
    s.split = split;
    if (tile_count(nest_, s) <= max_split_waves * target_.processors && is_even_split(nest_, s)) add_orders();
  }
}

void TileModel::add_rings(const TileShape& shape, const Throughput& throughput) {
  // An operand that tensor cores turn themselves comes in whole lines of 16-bit elements.
  constexpr int line = line_bytes / 2;
  if ((!a_.is_depth_major && shape.tile_m % line != 0) || (!b_.is_depth_major && shape.tile_n % line != 0))
    return;
  const int tile_k = line_bytes / size_of(nest_.a.value->type);
  for (const int stages : {2, 3, 4, 6, 8}) {
    if (loop_.launch(lowered_, nest_, schedule_of(shape, tile_k, stages)).shared_bytes <=
        target_.shared_bytes())
      add(shape, tile_k, stages, throughput);
  }
}

double TileModel::step_cycles(const Schedule& s, const Throughput& throughput,
                              double blocks_per_processor) const {
  const auto [peak, feed_m, feed_n] = throughput;
  const double volume = 1.0 * s.tile_m * s.tile_n * s.tile_k;
  const double warp_m = 1.0 * s.tile_m / s.warps_m;
  const double warp_n = 1.0 * s.tile_n / s.warps_n;
  const double computing = volume / peak * (1 + feed_m / warp_m + feed_n / warp_n);

  double loading = 0;
  for (const auto& [side, rows] : {std::pair(&a_, s.tile_m), std::pair(&b_, s.tile_n)}) {
    const double slowdown = side->gains_by_repacking && !s.pack ? element_loader_slowdown : 1;
    loading += rows * s.tile_k * size_of(nest_.a.value->type) / l2_bytes_per_cycle * slowdown;
  }
  const double latency = memory_latency_cycles / (std::max(s.stages - 1, 1) * blocks_per_processor);
  return std::max({computing, loading, latency}) + unhidden_share * (loading + latency);
}

double TileModel::cost(const Schedule& s, const Throughput& throughput) const {
  const LaunchConfig launch = loop_.launch(lowered_, nest_, s);
  const double waves = real(ceil_divide(launch.blocks, target_.processors));
  const int registers = launch.threads * (s.tile_m * s.tile_n / launch.threads + registers_besides_sums);
  const int fitting = std::min(target_.shared_bytes() / launch.shared_bytes, register_file / registers);
  const int resident = std::clamp(fitting, 1, max_resident_blocks);
  const double steps = real(part_depth(nest_, s) / s.tile_k);
  const double epilogue =
      (s.tile_m * s.tile_n / epilogue_elements_per_cycle + memory_latency_cycles) / resident;
  const double busy =
      waves * (steps * step_cycles(s, throughput, std::min<double>(resident, waves)) + epilogue);
  const double streaming = memory_cycles(memory_bytes_, target_);
  double cycles = launch_cycles + std::max(busy, streaming) + unhidden_share * std::min(busy, streaming);

  const auto extra_pass = [&](double bytes) { return launch_cycles + memory_cycles(2 * bytes, target_); };
  if (s.split) cycles += extra_pass(word_bytes * real(nest_.outputs()) * s.split);
  for (const auto& [side, operand] : {std::pair(&a_, &nest_.a), std::pair(&b_, &nest_.b)}) {
    if (s.pack && side->gains_by_repacking && !lowered_.is_constant(operand->value))
      cycles += extra_pass(real(extent_of(nest_.batch) * extent_of(operand->rows)) *
                           real(extent_of(nest_.depth)) * size_of(operand->value->type));
  }
  return cycles * order_penalty(s) / cycles_per_ns;
}

bool suits_tensor_cores(const Nest& nest, const Target& target) {
  constexpr std::array types{Type::i8, Type::f16, Type::bf16, Type::tf32};
  const Type type = nest.a.value->type;
  return target.sm >= 80 && type == nest.b.value->type && std::ranges::count(types, type) > 0;
}

double bytes_moved_by(const Lowered& lowered, const Nest& nest) {
  return bytes_read_by(lowered, nest.value) + bytes_read_by(lowered, nest.a.value) +
         bytes_read_by(lowered, nest.b.value) +
         real(nest.outputs()) / nest.products * size_of(lowered.buffers[nest.buffer].type);
}

bool is_quantised(const Operand& operand) {
  return is_float(operand.value->type) && !plain_read(operand.value) &&
         std::ranges::any_of(find_all(operand.value, Op::load),
                             [](const Expr& read) { return is_integer(read->type); });
}

std::vector<int> orders_for(const Nest& nest, const Schedule& s, const Target& target) {
  const bool fits_one_wave = tile_count(nest, s) / std::max(s.split, 1) <= target.processors;
  return filtered(std::vector{usual_band, 4, 16}, [&](int order) {
    return order == usual_band || (!fits_one_wave && ceil_divide(extent_of(nest.rows), s.tile_m) > order / 2);
  });
}

double order_penalty(const Schedule& s) {
  return 1 + tie_breaker * std::abs(std::log2(real(s.order) / usual_band));
}

LaunchConfig tiled_launch(const Nest& nest, const Schedule& s, int shared_bytes) {
  return {.blocks = tile_count(nest, s),
          .threads = warp_threads * s.warps_m * s.warps_n,
          .shared_bytes = shared_bytes};
}

void emit_tiled_nest(Source& source, const Nest& nest, const Schedule& s, int width) {
  source.nests.line("static constexpr int tile_k = {}, warps_m = {}, warps_n = {}, stages = {}, band = {};",
                    s.tile_k, s.warps_m, s.warps_n, s.stages, s.order);
  emit_nest(source.lowered, source.nests, nest, width, 0, "store_run");
}

void emit_tiles(Source& source, const Nest& nest, const Schedule& s, Loader fastest, int width) {
  emit_tiled_nest(source, nest, s, width);
  for (const auto& [name, side, rows] :
       {std::tuple("A", &nest.a, s.tile_m), std::tuple("B", &nest.b, s.tile_n)}) {
    if (fastest == Loader::threads) {
      emit_widened_operand(source, name, *side, nest.sum_type(), rows, s.tile_k);
    } else {
      emit_operand(source, name, *side, loading_of(source.lowered, *side, fastest), rows, s.tile_k);
    }
  }
}

}  // namespace kprof::gen::cuda
