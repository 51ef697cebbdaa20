#include "gen/emulator/matrices.h"

#include <cstring>

#include "core/error.h"
#include "core/lists.h"
#include "gen/reference/array.h"

namespace kprof::gen {
namespace {

using Word = Machine::Word;

constexpr int depth_bytes = 32;
constexpr std::array elements{Type::f16, Type::bf16, Type::tf32, Type::i8, Type::f8e4m3, Type::f8e5m2};

/// A row of A or a column of B: 32 bytes of depth.
using Line = std::array<std::byte, depth_bytes>;

/// Every product, and every sum of one line's products of i8, is exact in an f32.
struct Decoded {
  std::array<float, depth_bytes> values{};
  int count = 0;

  Decoded() = default;
  Decoded(MatrixType type, Line line) {
    const Type element = elements[static_cast<std::size_t>(type)];
    for (int at = 0; at < depth_bytes; at += size_of(element)) {
      if (element == Type::tf32) {  // its low 13 bits are ignored
        line[at] = {};
        line[at + 1] &= std::byte{0xE0};
      }
      values[count++] = static_cast<float>(Array::decode(element, &line[at]));
    }
  }
};

/// Lane l has, of each 8 columns, columns 2 (l % 4) and the next, in row l / 4 and then in row l / 4 + 8.
void accumulate(MatrixType type, const Threads::Brought& sums, std::span<const Decoded> a,
                std::span<const Decoded> b, bool adds) {
  for (std::size_t row = 0; row < a.size(); ++row) {
    for (std::size_t column = 0; column < b.size(); ++column) {
      double product = 0;
      for (int k = 0; k < a[row].count; ++k) product += double{a[row].values[k]} * b[column].values[k];
      void* lane = sums[row % 8 * 4 + column % 8 / 2];
      const std::size_t place = column / 8 * 4 + row / 8 * 2 + column % 2;
      if (type == MatrixType::i8) {
        Word& sum = static_cast<Word*>(lane)[place];
        sum = (adds ? sum : 0) + static_cast<Word>(static_cast<int>(product));
      } else {
        float& sum = static_cast<float*>(lane)[place];
        sum = static_cast<float>((adds ? sum : 0) + product);
      }
    }
  }
}

/// Follows a matrix descriptor to one row.
Line line_of(SharedMemory& shared, Machine::Wide descriptor, bool is_transposed, Word row) {
  constexpr Word chunk = SharedMemory::chunk;
  const auto field = [&](int bit) { return static_cast<Word>(descriptor >> bit & 0x3FFF) * chunk; };
  if (descriptor >> 62 != 1) throw Error("a descriptor asks for another swizzle than that of 128 bytes");
  const Word start = field(0);
  const Word leading = field(16);
  const Word stride = field(32);
  const auto read = [&](Word at) { return shared.read_async(swizzle(at) - Machine::shared_base); };

  Line line;
  for (Word at = 0; at < depth_bytes && !is_transposed; at += chunk)
    std::memcpy(&line[at], read(start + row / 8 * stride + row % 8 * 128 + at), chunk);
  for (std::size_t k = 0; k < depth_bytes / 2 && is_transposed; ++k) {
    const Word address =
        start + row / 64 * leading + row % 64 / 8 * chunk + static_cast<Word>(k / 8 * stride + k % 8 * 128);
    std::memcpy(&line[2 * k], read(address) + std::size_t{row % 8} * 2, 2);
  }
  return line;
}

}  // namespace

void ldmatrix(SharedMemory& shared, const Threads::Brought& lanes, bool transposes) {
  std::array<std::uint32_t, warp_size> offsets{};
  std::array<std::array<std::uint16_t, 8>, warp_size> rows{};
  for (int lane = 0; lane < warp_size; ++lane) {
    offsets[lane] = static_cast<LdmatrixLane*>(lanes[lane])->offset;
    std::memcpy(rows[lane].data(), shared.at(offsets[lane], SharedMemory::chunk), SharedMemory::chunk);
  }
  shared.count_banks(offsets, SharedMemory::chunk);
  for (int lane = 0; lane < warp_size; ++lane) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto element = [&](int column) -> Word {
        return transposes ? rows[8 * matrix + column][lane / 4] : rows[8 * matrix + lane / 4][column];
      };
      static_cast<LdmatrixLane*>(lanes[lane])->fragment[matrix] =
          element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
    }
  }
}

void stmatrix(SharedMemory& shared, const Threads::Brought& lanes) {
  const auto of = [&](int lane) { return *static_cast<StmatrixLane*>(lanes[lane]); };
  std::array<std::uint32_t, warp_size> offsets{};
  for (int row = 0; row < warp_size; ++row) {
    offsets[row] = of(row).offset;
    std::array<Word, 4> pairs{};
    for (int pair = 0; pair < 4; ++pair) pairs[pair] = of(row % 8 * 4 + pair).fragment[row / 8];
    std::memcpy(shared.write(offsets[row], SharedMemory::chunk), pairs.data(), sizeof pairs);
  }
  shared.count_banks(offsets, SharedMemory::chunk);
}

void mma(MatrixType type, const Threads::Brought& lanes) {
  std::array<Line, 16> rows{};
  std::array<Line, 8> columns{};
  Threads::Brought sums;
  for (std::size_t lane = 0; lane < warp_size; ++lane) {
    const auto& own = *static_cast<MmaLane*>(lanes[lane]);
    sums[lane] = own.sums;
    for (std::size_t i = 0; i < 4; ++i)
      std::memcpy(&rows[lane / 4 + i % 2 * 8][i / 2 * 16 + lane % 4 * 4], &own.a[i], 4);
    for (std::size_t i = 0; i < 2; ++i) std::memcpy(&columns[lane / 4][i * 16 + lane % 4 * 4], &own.b[i], 4);
  }
  const auto decode = [type](const Line& line) { return Decoded(type, line); };
  accumulate(type, sums, transformed(rows, decode), transformed(columns, decode), true);
}

void wgmma(SharedMemory& shared, const WarpWgmma& instruction) {
  const WgmmaForm& form = instruction.form;
  std::array<Decoded, 16> a;
  std::vector<Decoded> b(form.columns);
  for (Word i = 0; i < a.size(); ++i)
    a[i] = {form.type, line_of(shared, instruction.a, form.transposes_a, instruction.first_row + i)};
  for (Word i = 0; i < b.size(); ++i)
    b[i] = {form.type, line_of(shared, instruction.b, form.transposes_b, i)};
  accumulate(form.type, instruction.sums, a, b, instruction.adds);
}

}  // namespace kprof::gen
