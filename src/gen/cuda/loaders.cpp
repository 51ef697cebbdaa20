#include "gen/cuda/loaders.h"

#include <algorithm>

#include "gen/emit/cpp_printer.h"
#include "gen/emit/functions.h"
#include "gen/lower/classify.h"
#include "gen/lower/transforms.h"

namespace kprof::gen::cuda {
namespace {

/// Whether each 16 bytes along `inner` are aligned, and wholly inside or wholly padding.
bool has_whole_chunks(const PlainRead& read, const Exprs& inner, bool may_be_ragged) {
  const std::int64_t items = chunk_bytes / size_of(read.load->type);
  return !inner.empty() && stride_along(read.offset(), inner.back()) == 1 &&
         !uses(read.inside, inner.back()) &&
         Linear(read.offset()).common_divisor(inner.back()) % items == 0 &&
         (may_be_ragged || extent_of(inner.back()) % items == 0);
}

/// TMA takes a box of up to three plain axes.
std::optional<TensorMap> tensor_map_of(const PlainRead& read, const std::array<Exprs, 3>& groups) {
  const Linear offset(read.offset());
  const auto is_axis = [](const Linear::Term& term) { return term.atom->op == Op::axis && term.factor > 0; };
  if (!is_constant(read.inside) || !std::ranges::all_of(offset.terms, is_axis) ||
      !has_whole_chunks(read, groups[0], true))
    return std::nullopt;
  const int size = size_of(read.load->type);
  TensorMap map{read.load->id, offset.constant * size, size};
  std::int64_t stride = size;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    map.extents[i] = extent_of(groups[i]);
    if (groups[i].size() > 1 || map.extents[i] > INT32_MAX) return std::nullopt;
    if (i == 0) continue;
    stride = groups[i].empty() ? round_up(stride * map.extents[i - 1], chunk_bytes)
                               : offset.factor_of(groups[i][0]) * size;
    if (stride == 0 || stride >= std::int64_t{1} << 40) return std::nullopt;
    map.byte_strides[i - 1] = stride;
  }
  return map;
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
    if (const auto map = tensor_map_of(*read, {inner, outer, operand.batch}))
      return {.loader = Loader::tma, .is_depth_major = by_depth, .map = *map};
  }
  if (read && has_whole_chunks(*read, inner, false))
    return {.loader = Loader::cp_async, .is_depth_major = by_depth};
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
                  int tile_rows, int tile_k) {
  Code& code = source.nests;
  open_operand(source, name, operand, operand.value->type, loading.is_depth_major, tile_rows, tile_k);
  constexpr std::array loaders{"threads", "cp_async", "tma"};
  code.line("static constexpr Loader loader = Loader::{};", loaders[static_cast<int>(loading.loader)]);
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
