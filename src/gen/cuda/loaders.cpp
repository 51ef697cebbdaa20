#include "gen/cuda/loaders.h"

#include <algorithm>

#include "gen/cuda/window.h"
#include "gen/emit/cpp_printer.h"
#include "gen/emit/functions.h"
#include "gen/lower/classify.h"
#include "gen/lower/transforms.h"

namespace kprof::gen::cuda {
namespace {

/// Whether each 16 bytes along `inner` are aligned, and wholly inside or wholly padding.
bool has_whole_chunks(const PlainRead& read, const Exprs& inner) {
  const std::int64_t items = chunk_bytes / size_of(read.load->type);
  return !inner.empty() && stride_along(read.offset(), inner.back()) == 1 &&
         !uses(read.inside, inner.back()) &&
         Linear(read.offset()).common_divisor(inner.back()) % items == 0 &&
         extent_of(inner.back()) % items == 0;
}

/// In elements, from each point of the group to the next, if that is always the same.
std::optional<std::int64_t> even_stride(const Linear& offset, const Exprs& group) {
  for (std::size_t i = 1; i < group.size(); ++i) {
    if (offset.factor_of(group[i - 1]) != offset.factor_of(group[i]) * extent_of(group[i]))
      return std::nullopt;
  }
  return group.empty() ? 0 : offset.factor_of(group.back());
}

void emit_window(Code& code, const Window& window) {
  code.line("static constexpr int channels = {};", window.channels);
  for (const auto& [name, side] : {std::pair("Down", window.down), std::pair("Across", window.across)})
    code.line("using {} = WindowSide<{}, {}, {}, {}, {}>;", name, side.positions, side.stride, side.first,
              side.taps, side.dilation);
}

void open_operand(Source& source, std::string_view name, const Operand& operand, Type type,
                  bool is_depth_major, int tile_rows, int tile_k) {
  Code& code = source.nests;
  code.line("\nstruct {} {{\nusing Element = {};", name, cpp_type(type));
  code.line("static constexpr Index rows = {}, depth = {};", extent_of(operand.rows),
            extent_of(operand.depth));
  code.line("static constexpr int tile_rows = {}, tile_k = {};", tile_rows, tile_k);
  code.line("static constexpr bool is_depth_major = {}, rows_vary = {};", is_depth_major,
            source.lowered.varies(operand.rows));
  emit_count(source.lowered, code, "row_count", operand.rows);
}

void emit_read(Source& source, const Operand& operand, Type type, bool is_depth_major) {
  emit_run(source.lowered, source.nests, "read", coordinates_of(operand),
           {is_depth_major ? "k" : "row", chunk_bytes / size_of(type)}, operand.value, type);
}

}  // namespace

std::optional<TensorMap> tensor_map_of(const Expr& value, const std::array<Exprs, 3>& groups) {
  if (value->op != Op::load) return std::nullopt;
  const Linear offset(value->operands[0]);
  const auto is_axis = [](const Linear::Term& term) { return term.atom->op == Op::axis; };
  if (!std::ranges::all_of(offset.terms, is_axis) || even_stride(offset, groups[0]) != 1) return std::nullopt;
  const int size = size_of(value->type);
  TensorMap map{value->id, offset.constant * size, TensorMap::element_for(value->type), 3};
  for (std::size_t i = 0; i < groups.size(); ++i) {
    map.extents[i] = extent_of(groups[i]);
    if (i > 0) map.byte_strides[i - 1] = even_stride(offset, groups[i]).value_or(0) * size;
  }
  return map.complete_strides() ? std::optional(map) : std::nullopt;
}

Loading loading_of(const Lowered& lowered, const Operand& operand, Loader fastest, Turning turning) {
  const bool is_turned = turning == Turning::allowed && !is_depth_major(operand);
  const auto read = plain_read(operand.value);
  if (fastest == Loader::threads) {
    return {.is_depth_major = !is_turned, .gains_by_repacking = !read && lowered.is_constant(operand.value)};
  }
  // Tensor cores turn only 16-bit operands themselves.
  const bool by_depth = size_of(operand.value->type) != 2 || !is_turned;
  const Exprs& inner = by_depth ? operand.depth : operand.rows;
  const Exprs& outer = by_depth ? operand.rows : operand.depth;
  // A tensor map has fixed extents.
  if (read && fastest == Loader::tma && !lowered.varies(operand.batch) && !lowered.varies(operand.rows)) {
    if (const auto map = tensor_map_of(operand.value, {inner, outer, operand.batch}))
      return {.loader = Loader::tma, .is_depth_major = by_depth, .map = *map};
    const auto window = by_depth ? window_of(operand) : std::nullopt;
    if (const auto map = window ? im2col_map_of(*window) : std::nullopt)
      return {.loader = Loader::im2col, .gains_by_repacking = !has_whole_chunks(*read, inner), .map = *map};
  }
  // wgmma would cut off the tf32 that cp.async copies, so threads round it on its way.
  const bool must_round = fastest == Loader::tma && operand.value->type == Type::tf32;
  if (read && has_whole_chunks(*read, inner))
    return {.loader = must_round ? Loader::threads : Loader::cp_async, .is_depth_major = by_depth};
  return {.is_depth_major = by_depth, .gains_by_repacking = true};
}

std::vector<Nest> repack_slow_operands(Lowered& lowered, Nest& nest, Loader fastest) {
  std::vector<Nest> helpers;
  for (const auto& [operand, name] : {std::pair(&nest.a, "packed_a"), std::pair(&nest.b, "packed_b")}) {
    if (loading_of(lowered, *operand, fastest).gains_by_repacking)
      helpers.push_back(repack(lowered, *operand, name, chunk_bytes / size_of(operand->value->type)));
  }
  return helpers;
}

void emit_operand(Source& source, std::string_view name, const Operand& operand, const Loading& loading,
                  int tile_rows, int tile_k, int lines) {
  Code& code = source.nests;
  open_operand(source, name, operand, operand.value->type, loading.is_depth_major, tile_rows, tile_k);
  constexpr std::array loaders{"threads", "cp_async", "tma", "im2col"};
  code.line("static constexpr Loader loader = Loader::{};", loaders[static_cast<int>(loading.loader)]);
  if (lines > 0) code.line("static constexpr int lines = {};", lines);
  if (loading.loader == Loader::im2col) emit_window(code, window_of(operand).value());
  if (loading.loader == Loader::threads)
    emit_read(source, operand, operand.value->type, loading.is_depth_major);
  if (loading.loader == Loader::cp_async) {
    const PlainRead read = plain_read(operand.value).value();
    code.line("static constexpr bool is_indirect = {};",
              has_op(read.offset(), Op::load) || has_op(read.offset(), Op::checked));
    code.line("static INLINE const Element* start(const Tensors& t) {{ return t.{}; }}",
              source.lowered.buffers[read.load->id].name);
    emit_address(source.lowered, code, operand);
  }
  code.line("}};");
}

void emit_widened_operand(Source& source, std::string_view name, const Operand& operand, Type type,
                          int tile_rows, int tile_k, Turning turning) {
  const bool by_depth = loading_of(source.lowered, operand, Loader::threads, turning).is_depth_major;
  open_operand(source, name, operand, type, by_depth, tile_rows, tile_k);
  emit_read(source, operand, type, by_depth);
  source.nests.line("}};");
}

}  // namespace kprof::gen::cuda
