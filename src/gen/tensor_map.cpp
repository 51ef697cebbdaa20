#include "gen/tensor_map.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "gen/ir/linear.h"

namespace kprof::gen {

TensorMap::Element TensorMap::element_for(Type type) {
  return type == Type::tf32 ? Element::tf32 : static_cast<Element>(size_of(type) / 2);
}

int TensorMap::element_bytes() const { return element == Element::tf32 ? 4 : 1 << static_cast<int>(element); }

bool TensorMap::complete_strides() {
  constexpr std::int64_t alignment = 16;
  constexpr std::int64_t stride_limit = std::int64_t{1} << 40;
  bool suits = byte_offset % alignment == 0 && extents[0] <= INT32_MAX;
  std::int64_t inner = element_bytes();
  for (int i = 1; i < rank && suits; ++i) {
    std::int64_t& stride = byte_strides[i - 1];
    if (extents[i] == 1) stride = round_up(inner * extents[i - 1], alignment);
    suits = extents[i] <= INT32_MAX && stride > 0 && stride < stride_limit && stride % alignment == 0;
    inner = stride;
  }
  return suits;
}

std::string layout_text(const TensorMap& map) {
  return fmt::format("{{{}, {}, {}, {{{}}}, {{{}}}, {{{}, 1}}, {{1, {}, 1}}, {{{}}}, {{{}}}}}",
                     map.byte_offset, static_cast<int>(map.element), map.rank, fmt::join(map.extents, ", "),
                     fmt::join(map.byte_strides, ", "), fmt::join(map.box, ", "), fmt::join(map.steps, ", "),
                     fmt::join(map.lower, ", "), fmt::join(map.upper, ", "));
}

}  // namespace kprof::gen
