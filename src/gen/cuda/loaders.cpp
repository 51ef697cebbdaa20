#include "gen/cuda/loaders.h"

#include <algorithm>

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

}  // namespace

Loading loading_of(const Lowered& lowered, const Operand& operand, Loader fastest) {
  const auto read = plain_read(operand.value);
  if (fastest == Loader::threads) {
    return {.is_depth_major = is_depth_major(operand),
            .gains_by_repacking = !read && reads_only_constants(lowered, operand.value)};
  }
  // Tensor cores turn only 16-bit operands themselves.
  const bool by_depth = size_of(operand.value->type) != 2 || is_depth_major(operand);
  const Exprs& inner = by_depth ? operand.depth : operand.rows;
  const Exprs& outer = by_depth ? operand.rows : operand.depth;
  if (read && fastest == Loader::tma) {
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

bool reads_only_constants(const Lowered& lowered, const Expr& value) {
  return std::ranges::all_of(find_all(value, Op::load),
                             [&](const Expr& read) { return lowered.buffers[read->id].is_constant; });
}

}  // namespace kprof::gen::cuda
