#include <algorithm>

#include "gen/cuda/backend.h"
#include "gen/lower/classify.h"
#include "gen/lower/transforms.h"

namespace kprof::gen {
namespace {

/// Whether each 16 bytes along `inner` are aligned, and wholly inside or wholly padding.
bool has_whole_chunks(const PlainRead& read, const Exprs& inner, bool may_be_ragged) {
  const std::int64_t items = 16 / size_of(read.load->type);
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
    stride =
        groups[i].empty() ? round_up(stride * map.extents[i - 1], 16) : offset.factor_of(groups[i][0]) * size;
    if (stride == 0 || stride >= std::int64_t{1} << 40) return std::nullopt;
    map.byte_strides[i - 1] = stride;
  }
  return map;
}

}  // namespace

Loading loading_of(const Operand& operand, Loop loop) {
  // Tensor cores turn only 16-bit operands themselves.
  const bool may_be_turned = loop == Loop::fma || size_of(operand.value->type) == 2;
  Loading loading{.is_depth_major = !may_be_turned || is_depth_major(operand)};
  const auto read = plain_read(operand.value);
  if (loop == Loop::fma || !read) return loading;

  const Exprs& inner = loading.is_depth_major ? operand.depth : operand.rows;
  const Exprs& outer = loading.is_depth_major ? operand.rows : operand.depth;
  if (const auto map =
          loop == Loop::wgmma ? tensor_map_of(*read, {inner, outer, operand.batch}) : std::nullopt) {
    loading.loader = Loader::tma;
    loading.map = *map;
  } else if (has_whole_chunks(*read, inner, false)) {
    loading.loader = Loader::cp_async;
  }
  return loading;
}

std::vector<Nest> repack_operands(Lowered& lowered, Nest& nest, Loop loop) {
  std::vector<Nest> helpers;
  for (const auto& [operand, name] : {std::pair(&nest.a, "packed_a"), std::pair(&nest.b, "packed_b")}) {
    if (loading_of(*operand, loop).loader == Loader::threads)
      helpers.push_back(repack(lowered, *operand, name, 16 / size_of(operand->value->type)));
  }
  return helpers;
}

bool suits_tensor_cores(const Nest& nest) {
  const Type type = nest.a.value->type;
  return type == nest.b.value->type && (type == Type::i8 || (is_float(type) && type != Type::f32));
}

}  // namespace kprof::gen
