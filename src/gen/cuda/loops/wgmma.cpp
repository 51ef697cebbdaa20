// Contractions by wgmma, in persistent blocks whose first warpgroup loads.

#include <numeric>

#include "gen/cuda/backend.h"
#include "gen/cuda/tiles.h"
#include "gen/cuda/wgmma_schedules.h"
#include "gen/emit/functions.h"
#include "gen/ir/build.h"

namespace kprof::gen::cuda {
namespace {

constexpr int run_width = 8;
constexpr int threads_that_trade = 384, registers_to_trade = 168;
constexpr std::int64_t most_multiprocessors = 144;  // of sm_90

std::vector<Nest> repack(Lowered& lowered, Nest& nest) {
  const auto scales = block_scales_of(lowered, nest);
  if (scales) std::tie(nest.a, nest.b) = std::pair(scales->a.codes, scales->b.codes);
  std::vector<Nest> copies = repack_slow_operands(lowered, nest, Loader::tma);
  if (scales)
    std::tie(nest.a, nest.b) =
        std::pair(scaled_by(nest.a, scales->a.scale), scaled_by(nest.b, scales->b.scale));
  return copies;
}

std::int64_t blocks_of(const BlockPlan& plan, const Schedule& s) {
  const std::int64_t tiles = plan.cluster_tiles * plan.cluster();
  return s.stream_k ? std::min(tiles * s.stream_k, most_multiprocessors) : tiles;
}

LaunchConfig launch(const Lowered& lowered, const Nest& nest, const Schedule& s) {
  const BlockPlan plan(Dataflow(lowered, nest), nest, s);
  const int threads = (warpgroup_warps + plan.consumer_warps) * warp_threads;
  return {.blocks = blocks_of(plan, s),
          .threads = threads,
          .shared_bytes = plan.shared_bytes,
          .is_persistent = true,
          .cluster = plan.cluster(),
          .least_registers = threads == threads_that_trade ? registers_to_trade : 0};
}

/// Each of the `sharers` loads its share of the lines.
TensorMap boxed(const Loading& loading, int lines, int tile_k, int sharers) {
  TensorMap map = loading.map;
  map.box = {tile_k, (loading.is_depth_major ? lines : tile_k) / sharers};
  return map;
}

/// The epilogue of two neighbours, which the runtime rounds together.
void emit_pair_epilogue(Source& source, const Nest& nest, const Expr& staged_addend) {
  Expr value = nest.value;
  if (value->op == Op::cast && is_float(value->operands[0]->type)) value = Expr(value->operands[0]);
  if (staged_addend) value = replaced(value, staged_addend, held("addends", staged_addend->type, true));
  emit_run(source.lowered, source.nests, "evaluate_pair", coordinates_of_results(nest),
           {"column", 2, true, false}, cast(value, Type::f32), Type::f32,
           ", const Sum (&sums)[2], const float (&addends)[2]");
}

void emit_scales(Source& source, const BlockScales& scales, const Schedule& s) {
  source.nests.line("\nstatic constexpr int scale_columns = {};", std::gcd(scales.columns, s.tile_n));
  for (const auto& [name, scale] :
       {std::pair("row_scale", scales.a.scale), std::pair("column_scale", scales.b.scale)})
    emit_value(source.lowered, source.nests, name, coordinates_of(scale), scale.value);
}

/// With room for the slots of the runtime's partial_sums.cuh.
void emit_partial_sums(Source& source, const BlockPlan& plan, const Schedule& s) {
  const std::int64_t words = s.warps_m * line_bytes / word_bytes + s.tile_m * s.tile_n;
  const int buffer = source.lowered.add_scratch("partial_sums", Type::u32, blocks_of(plan, s) * words);
  source.nests.line("static INLINE u32* partial_sums(const Tensors& t) {{ return t.{}; }}",
                    source.lowered.buffers[buffer].name);
}

Call emit(Source& source, const Nest& nest, const Schedule& s) {
  const Dataflow flow(source.lowered, nest);
  const BlockPlan plan(flow, nest, s);
  source.prelude.paste("cuda/runtime/ptx_sm90.cuh");
  source.instructions.insert(wgmma_instruction(flow.a.value->type, s.tile_n, !flow.a_loading.is_depth_major,
                                               !flow.b_loading.is_depth_major));
  source.runtime.paste("cuda/runtime/wgmma.cuh");

  Code& code = source.nests;
  emit_tiled_nest(source, nest, s, run_width);
  code.line("\nstatic constexpr int stream_k = {}, cluster_m = {}, cluster_n = {};", s.stream_k,
            plan.cluster_m, plan.cluster_n);
  code.line("static constexpr int staged_boxes = {}, boxes_at = {}, barriers_at = {};", plan.staged_boxes,
            plan.boxes_at, plan.barriers_at);
  code.line("static constexpr bool ping_pong = {}, promotes = {}, stages_addend = {};", s.ping_pong != 0,
            flow.scales.has_value(), plan.stages_addend);
  if (s.stream_k) emit_partial_sums(source, plan, s);
  if (plan.staged_boxes) emit_pair_epilogue(source, nest, plan.stages_addend ? flow.addend : nullptr);
  if (flow.scales) emit_scales(source, *flow.scales, s);
  emit_operand(source, "A", flow.a, flow.a_loading, s.tile_m, s.tile_k, plan.a_lines);
  emit_operand(source, "B", flow.b, flow.b_loading, s.tile_n, s.tile_k, s.tile_n);
  return {.function = "run_wgmma",
          .maps = {boxed(flow.a_loading, plan.a_lines, s.tile_k, plan.cluster_n),
                   boxed(flow.b_loading, s.tile_n, s.tile_k, plan.cluster_m),
                   plan.staged_boxes ? flow.result.value() : TensorMap(),
                   plan.stages_addend ? flow.addend_map : TensorMap()},
          .is_greedy = true};
}

}  // namespace

const MainLoop wgmma_loop{wgmma_schedules, repack, launch, emit};

}  // namespace kprof::gen::cuda
