// ldmatrix, stmatrix, mma and wgmma. A wgmma is done as soon as it is issued, by each warp for its own rows.

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/error.h"
#include "core/text.h"
#include "tests/gen/ptx/decoder.h"

namespace kprof::ptx {
namespace {

constexpr int depth_bits = 256;

// The manual places a lane's fragments by these two.
int group_of(int lane) { return lane >> 2; }
int place_in_group(int lane) { return lane % 4; }

/// Lanes 8 i to 8 i + 7 name the rows of matrix i. A group holds one of its rows, or else one of its columns.
Step move_matrices(Decoder& decoder, Access access) {
  decoder.expect({"sync", "aligned", "m8n8", "b16"});
  decoder.one_of({"shared", "shared::cta"});
  const int count = 1 << decoder.one_of({"x1", "x2", "x4"});
  const bool transposes = decoder.accept("trans");
  std::vector<Register> fragment = access == Access::read ? decoder.vector(count) : std::vector<Register>();
  const Address rows = decoder.address(Space::shared);
  if (access == Access::write) fragment = decoder.vector(count);

  const auto act = [=](Warp& warp) {
    std::array<std::byte*, warp_size> starts{};
    for (int lane = 0; lane < 8 * count; ++lane) starts[lane] = warp.memory(rows, 16, access, lane);
    for (int matrix = 0; matrix < count; ++matrix) {
      warp.for_each_lane([&](int lane) {
        auto* held = reinterpret_cast<std::byte*>(&warp(fragment[matrix], lane));
        for (std::size_t half = 0; half < 2; ++half) {
          std::size_t row = group_of(lane);
          std::size_t column = half + std::size_t{2} * place_in_group(lane);
          if (transposes) std::swap(row, column);
          std::byte* stored = starts[row + std::size_t{8} * matrix] + 2 * column;
          if (access == Access::read) std::memcpy(held + 2 * half, stored, 2);
          if (access == Access::write) std::memcpy(stored, held + 2 * half, 2);
        }
      });
    }
  };
  return {.act = act, .is_aligned = true};
}

/// Rows of A, or columns of B.
class Factor {
 public:
  Factor(const Type& type, int rows) : depth_(depth_bits / type.width), values_(depth_ * rows) {}

  double& at(int row, int k) { return values_[depth_ * row + k]; }

  double dot(int row, const Factor& other, int other_row) const {
    const double* own = &values_[depth_ * row];
    return std::inner_product(own, own + depth_, &other.values_[depth_ * other_row], 0.0);
  }

 private:
  std::size_t depth_;
  std::vector<double> values_;
};

/// Each register holds neighbours in depth. A's registers take turns between its upper and lower 8 rows.
Factor from_registers(Warp& warp, const Type& type, const std::vector<Register>& fragment) {
  const int per_register = 32 / type.width;
  const int halves = static_cast<int>(fragment.size()) / 2;
  Factor factor(type, 8 * halves);
  warp.for_each_lane([&](int lane) {
    for (int i = 0; i < 2 * halves; ++i) {
      const int row = group_of(lane) + i % halves * 8;
      const int front = (place_in_group(lane) + i / halves * 4) * per_register;
      for (int k = 0; k < per_register; ++k)
        factor.at(row, front + k) = type.decode(warp(fragment[i], lane) >> k * type.width);
    }
  });
  return factor;
}

/// By the manual's canonical layouts. In bytes, with W for the swizzle's width, (row, k) has these shapes and
/// strides: ((8, m), 32) : ((W, stride), 1) if K-major, and else ((W, m), (8, k)) : ((1, leading), (W,
/// stride)).
Factor from_shared(Warp& warp, const Type& type, Bits descriptor, bool is_k_major, int first_row, int rows) {
  constexpr Bits known_fields = 0xC000'3FFF'3FFF'3FFF;
  if ((descriptor & ~known_fields) != 0 || descriptor >> 62 == 0)
    throw Error("unknown matrix descriptor {:#x}", descriptor);
  const Bits start = low_bits(descriptor, 14) << 4;
  const Bits leading = low_bits(descriptor >> 16, 14) << 4;
  const Bits stride = low_bits(descriptor >> 32, 14) << 4;
  const Bits width = 256 >> (descriptor >> 62);
  const Bits size = type.bytes();

  Factor factor(type, rows);
  for (int i = 0; i < rows; ++i) {
    const Bits row = first_row + i;
    for (int k = 0; k < depth_bits / type.width; ++k) {
      const Bits offset =
          is_k_major ? row % 8 * width + row / 8 * stride + k * size
                     : row * size % width + row * size / width * leading + k % 8 * width + k / 8 * stride;
      const Bits address = in_block(swizzle(start + offset, width), warp.block->rank);
      Bits element = 0;
      std::memcpy(&element, warp.memory(Space::shared, address, size, Access::read), size);
      factor.at(i, k) = type.decode(element);
    }
  }
  return factor;
}

struct Product {
  Type sum, a, b;
  int depth() const { return depth_bits / a.width; }
};

Product types_of(Decoder& decoder) {
  const Product types{decoder.type(), decoder.type(), decoder.type()};
  if (types.sum.name != (types.a.is_float() ? "f32" : "s32") || types.a.width != types.b.width)
    throw Error("unknown types");
  return types;
}

/// d = a b + c, or without c if that is empty. Each 4 registers hold 8 columns of 16 rows.
void accumulate(Warp& warp, const Type& type, const std::vector<Register>& d, const Factor& a,
                const Factor& b, std::span<const Register> c, bool saturates) {
  warp.for_each_lane([&](int lane) {
    std::vector<Bits> sums;
    for (int i = 0; i < std::ssize(d); ++i) {
      const int row = group_of(lane) + (i % 4 < 2 ? 0 : 8);
      const int column = i / 4 * 8 + 2 * place_in_group(lane) + (i & 1);
      double sum = a.dot(row, b, column) + (c.empty() ? 0 : type.decode(warp(c[i], lane)));
      if (saturates) sum = std::clamp<double>(sum, INT32_MIN, INT32_MAX);
      sums.push_back(type.is_float() ? type.encode(sum) : type.fit(static_cast<std::int64_t>(sum)));
    }
    for (std::size_t i = 0; i < d.size(); ++i) warp(d[i], lane) = sums[i];
  });
}

Step mma(Decoder& decoder) {
  const Product types = types_of(decoder);
  decoder.expect({"sync", "aligned", "row", "col", fmt::format("m16n8k{}", types.depth()), types.sum.name});
  const bool saturates = !types.sum.is_float() && decoder.accept("satfinite");
  const std::array fragments{decoder.vector(4), decoder.vector(4), decoder.vector(2), decoder.vector(4)};
  const auto act = [=](Warp& warp) {
    const auto& [d, a, b, c] = fragments;
    accumulate(warp, types.sum, d, from_registers(warp, types.a, a), from_registers(warp, types.b, b), c,
               saturates);
  };
  return {.act = act, .is_aligned = true};
}

Bits uniform_value(Warp& warp, Register which, int bits) {
  const Bits value = low_bits(warp(which, warp.first_lane()), bits);
  warp.for_each_lane([&](int lane) {
    if (low_bits(warp(which, lane), bits) != value) throw Error("the lanes of a warp disagree on an operand");
  });
  return value;
}

Step wgmma(Decoder& decoder) {
  decoder.expect({"sync", "aligned"});
  const Product types = types_of(decoder);
  std::string_view shape = decoder.suffix_of("m64n");
  consume_suffix(shape, fmt::format("k{}", types.depth()));
  const int columns = parse_number<int>(shape).value_or(0);
  if (columns < 8 || columns > 256 || columns % 8 != 0) throw Error("unknown shape");

  const std::vector<Register> sums = decoder.vector(columns / 2);
  const Register a = decoder.value();
  const Register b = decoder.value();
  const Register adds = decoder.value();
  if (types.a.is_float() && (decoder.constant() != 1 || decoder.constant() != 1))
    throw Error("unknown scale");
  const bool is_a_k_major = types.a.width != 16 || decoder.constant() == 0;
  const bool is_b_k_major = types.a.width != 16 || decoder.constant() == 0;
  const auto act = [=](Warp& warp) {
    const Factor left =
        from_shared(warp, types.a, uniform_value(warp, a, 64), is_a_k_major, warp.number % 4 * 16, 16);
    const Factor right = from_shared(warp, types.b, uniform_value(warp, b, 64), is_b_k_major, 0, columns);
    const bool keeps_sums = uniform_value(warp, adds, 1) != 0;
    accumulate(warp, types.sum, sums, left, right, keeps_sums ? sums : std::span<const Register>(), false);
  };
  return {.act = act, .is_aligned = true};
}

Step converge(Decoder& /*decoder*/) { return {.is_aligned = true}; }

Step wait(Decoder& decoder) {
  decoder.constant();
  return converge(decoder);
}

constexpr auto rules = std::to_array<Rule>({
    {"ldmatrix", [](Decoder& d) { return move_matrices(d, Access::read); }},
    {"stmatrix", [](Decoder& d) { return move_matrices(d, Access::write); }},
    {"mma", mma},
    {"wgmma.mma_async", wgmma},
    {"wgmma.fence.sync.aligned", converge},
    {"wgmma.commit_group.sync.aligned", converge},
    {"wgmma.wait_group.sync.aligned", wait},
});

}  // namespace

std::span<const Rule> matrix_rules() { return rules; }

}  // namespace kprof::ptx
