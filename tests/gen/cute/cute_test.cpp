// The runtime's layouts against CuTe's, in the emulator and from PTX.

#include "gen/cuda/backend.h"
#include "gen/emit/code.h"
#include "gen/emit/cpp_printer.h"
#include "gen/run/operands.h"
#include "tests/gen/cases.h"
#include "tests/gen/cute/layouts.h"
#include "tests/gen/ptx/device.h"

namespace kprof::gen {
namespace {

using cute_says::tile_rows;

constexpr int threads = 128;
constexpr int lanes = 32;

/// What a probe's threads report.
struct Reports {
  Array words;

  /// The `index`th element of this type, from a thread's `word`th word on.
  double get(Type type, int thread, int word, int index = 0) const {
    if (type == Type::tf32)  // tensor cores ignore the low bits
      return std::bit_cast<float>(static_cast<std::uint32_t>(get(Type::u32, thread, word, index)) & ~0x1FFFU);
    return Array::decode(type, &words.bytes[4 * (64 * thread + word) + index * size_of(type)]);
  }
  std::uint64_t word(int thread, int index) const {
    return static_cast<std::uint64_t>(get(Type::u32, thread, index));
  }
};

/// Small integers, in shared memory as CuTe lays them out.
class Tile {
 public:
  Tile(Type element, bool is_along_depth)
      : type(element),
        sum(is_float(type) ? Type::f32 : Type::i32),
        depth(128 / size_of(type)),
        is_depth_major(is_along_depth),
        offsets_(cute_says::tile_offsets(size_of(type), is_depth_major)) {
    std::mt19937 random(depth);
    for (const int offset : offsets_)
      Array::encode(type, static_cast<int>(random() % 15) - 7, &image.bytes[offset]);
  }

  double at(int row, int k) const { return Array::decode(type, &image.bytes[offsets_[row + tile_rows * k]]); }

  double dot(int row, int other_row, int front, int count) const {
    double total = 0;
    for (int k = front; k < front + count; ++k) total += at(row, k) * at(other_row, k);
    return total;
  }

  std::string probe(std::string_view name) const {
    return fmt::format("{}<Side<{}, {}>, {}>", name, cpp_type(type), is_depth_major, cpp_type(sum));
  }

  Type type;
  Type sum;
  int depth;
  bool is_depth_major;
  Array image{Type::u32, {tile_rows, 32}};

 private:
  std::vector<int> offsets_;
};

std::vector<Tile> tiles_for_mma() {
  return {{Type::f16, true}, {Type::bf16, false}, {Type::tf32, true}, {Type::i8, true}};
}

class Cute : public testing::TestWithParam<std::string_view> {
 protected:
  static Reports run(const std::string& probe, const Tile& tile = {Type::f16, true}) {
    constexpr std::string_view probes =
#include "layout_probes.cuh.inc"
        ;
    Kernel kernel = kernel_of("input X: u32[128, 32]  output Y[i in 8192]: u32 = 0\n", "sm_90a");
    Code prelude;
    prelude.paste("cuda/runtime/ptx_sm90.cuh");
    kernel.prelude =
        prelude.text() + wgmma_instruction(tile.type, 128, !tile.is_depth_major, !tile.is_depth_major);
    Code runtime;
    runtime.line("using Index = int;");
    for (const char* file : {"cuda/runtime/fragments.cuh", "cuda/runtime/wgmma.cuh"}) runtime.paste(file);
    kernel.body = fmt::format("{}{}KERNEL(128) probe(const u32* x, u32* y) {{ {}(x, y); }}\n", runtime.text(),
                              probes, probe);
    kernel.launcher.clear();
    kernel.launches = {{.kernel = "probe", .blocks = 1, .threads = threads, .shared_bytes = 32 << 10}};

    Emulator emulator;
    PtxDevice from_ptx;
    Device& device = GetParam() == "emulated" ? static_cast<Device&>(emulator) : from_ptx;
    return {evaluate(device, kernel, std::span(&tile.image, 1)).front()};
  }
};

TEST_P(Cute, SwizzlesBothMajorsAlike) {
  const Reports places = run("probe_swizzle");
  const std::vector<int> along = cute_says::tile_offsets(2, true);
  const std::vector<int> across = cute_says::tile_offsets(2, false);
  for (int row = 0; row < tile_rows; ++row) {
    for (int k = 0; k < 64; ++k) {
      ASSERT_EQ(places.get(Type::i32, row, k / 8) + k % 8 * 2, along[row + tile_rows * k]);
      ASSERT_EQ(places.get(Type::i32, row / 64 * 64 + k, row % 64 / 8) + row % 8 * 2,
                across[row + tile_rows * k]);
    }
  }
}

TEST_P(Cute, MakesTheSameDescriptors) {
  const Reports reports = run("probe_descriptors");
  for (int thread = 0; thread < threads; ++thread) {
    const auto address = static_cast<std::uint32_t>(reports.word(thread, 4));
    const int panel = thread / 4 % 2;
    for (const bool is_depth_major : {false, true}) {
      const int first = is_depth_major ? 2 : 0;
      const std::uint64_t ours = reports.word(thread, first) | reports.word(thread, first + 1) << 32;
      // The distance between panels means nothing for one panel, and CuTe leaves it 0.
      const std::uint64_t unused = is_depth_major ? 0 : 0x3FFF'0000;
      ASSERT_EQ(ours & ~unused, cute_says::descriptor(is_depth_major, address, 64, panel, thread % 4));
      if (panel == 1) continue;
      ASSERT_EQ(ours, cute_says::descriptor(is_depth_major, address, 128, 0, thread % 4));
    }
  }
}

/// Its image counts halfwords, so that each tells where it came from.
Tile counting_tile() {
  Tile tile(Type::f16, true);
  for (std::size_t i = 0; 2 * i < tile.image.bytes.size(); ++i)
    Array::encode(Type::u16, static_cast<double>(i), &tile.image.bytes[2 * i]);
  return tile;
}

/// A lane's 8 halfwords from `word` on must be those that `to` names, where `from` numbers them in order.
void expect_copy(const Reports& reports, int word, const cute_says::Fragments& from,
                 const cute_says::Fragments& to) {
  std::map<int, int> numbers;
  for (int i = 0; i < 8 * lanes; ++i) numbers[from[i / 8][i % 8]] = i;
  for (int i = 0; i < 8 * lanes; ++i)
    ASSERT_EQ(reports.get(Type::u16, i / 8, word, i % 8), numbers[to[i / 8][i % 8]]);
}

TEST_P(Cute, LoadsMatricesAlike) {
  const Reports reports = run("probe_ldmatrix", counting_tile());
  for (const bool transposes : {false, true}) {
    const auto [rows, registers] = cute_says::ldmatrix(transposes);
    expect_copy(reports, transposes ? 4 : 0, rows, registers);
  }
}

TEST_P(Cute, StoresMatricesAlike) {
  const auto [rows, registers] = cute_says::stmatrix();
  expect_copy(run("probe_stmatrix", counting_tile()), 0, registers, rows);
}

/// For a matrix of so many `rows`, whose fragments the threads report from `word` on.
void expect_fragments(const Reports& reports, Type type, int word, const cute_says::Fragments& fragments,
                      int rows, const std::function<double(int warp, int row, int column)>& element) {
  for (int thread = 0; thread < threads; ++thread) {
    const std::vector<int>& own = fragments[thread % fragments.size()];
    for (int i = 0; i < std::ssize(own); ++i) {
      ASSERT_EQ(reports.get(type, thread, word, i), element(thread / lanes, own[i] % rows, own[i] / rows))
          << name_of(type) << ", thread " << thread << ", element " << i << " from word " << word;
    }
  }
}

TEST_P(Cute, HasTheSameFragmentsForMma) {
  for (const Tile& tile : tiles_for_mma()) {
    const Reports reports = run(tile.probe("probe_mma"), tile);
    const auto [a, b, sums] = cute_says::mma(tile.type);
    const int quarter = tile.depth / 4;
    const auto from_row = [&](int first) {
      return [&, first](int warp, int row, int k) { return tile.at(first + row, warp * quarter + k); };
    };
    expect_fragments(reports, tile.type, 4, a, 16, from_row(80));
    expect_fragments(reports, tile.type, 8, b, 8, from_row(32));
    expect_fragments(reports, tile.type, 10, b, 8, from_row(40));
    expect_fragments(reports, tile.sum, 0, sums, 16, [&](int warp, int row, int column) {
      return tile.dot(80 + row, 32 + column, warp * quarter, quarter);
    });
  }
}

TEST_P(Cute, HasTheSameTilesAndSumsForWgmma) {
  std::vector<Tile> tiles = tiles_for_mma();
  for (const Type type : {Type::f8e4m3, Type::f8e5m2}) tiles.emplace_back(type, true);
  for (const Tile& tile : tiles) {
    expect_fragments(
        run(tile.probe("probe_wgmma"), tile), tile.sum, 0, cute_says::wgmma_sums(), 64,
        [&](int /*warp*/, int row, int column) { return tile.dot(64 + row, column, 0, tile.depth); });
  }
}

INSTANTIATE_TEST_SUITE_P(, Cute, testing::Values("emulated", "from_ptx"),
                         [](const auto& each) { return std::string(each.param); });

}  // namespace
}  // namespace kprof::gen
