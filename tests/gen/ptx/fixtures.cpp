#include "tests/gen/ptx/fixtures.h"

#include "core/file.h"
#include "gen/lower/lower.h"
#include "tests/gen/ptx/device.h"

namespace kprof::gen {
namespace {

constexpr const char* functions = R"(
    input X: f32[128]
    def size(x) = abs(x) + 1
    output Y[f in 10, i in 128]: f32 =
        exp(X[i]) if f == 0 else log(size(X[i])) if f == 1 else sqrt(size(X[i])) if f == 2 else
        tanh(X[i]) if f == 3 else erf(X[i]) if f == 4 else sin(X[i]) if f == 5 else
        cos(f32(4096 * i)) if f == 6 else X[i] / size(X[i]) + 1 / size(X[i]) if f == 7 else
        min(max(X[i], -0.5), 0.25) if f == 8 else size(X[i]) if X[i] >= 0.125 else -size(X[i])
    )";

std::string comparisons(std::string_view type) {
  return fmt::format(R"(
      input X: {0}[3, 128]
      def pick(f, a, b, c) = (
          (a if a < b else c) if f == 0 else (a if a <= c else b) if f == 1 else
          (b if b > c else a) if f == 2 else (a if a + 1 >= b else c) if f == 3 else
          (c if a == b else a) if f == 4 else (b if a != c and b != c else c) if f == 5 else
          (a if a > 1 or b < 1 else b) if f == 6 else max(a, b) - min(a, c))
      def holds(f, a, b, c) = (
          f == 8 and b >= c or f == 9 and c <= a + 2 or f == 10 and a + 2 >= b or f == 11 and c <= b + 1 or
          f == 12 or f == 13 and (a + 3 == c or b + 3 < a))
      output Y[f in 14, i in 128]: {0} =
          pick(f, X[0, i], X[1, i], X[2, i]) if f < 8 else 1 if holds(f, X[0, i], X[1, i], X[2, i]) else 0
      )",
                     type);
}

constexpr const char* integers = R"(
    input X: i32[128]  input U: u32[128]  input H: u16[128]
    def divided(a, s) = (
        a // 5 + abs(s) % 5 if s > 0 else a // 6 + abs(s) % 6 if s < -2000000 else a // 7 + abs(s) % 7)
    def mix(f, i, s, u, h) = (
        s >> i % 32 ^ s << 3 | ~i32(i) & 0x55 if f == 0 else
        i32((u >> i % 32) + u // 7 + u % 1000) if f == 1 else
        abs(s) // 3 + abs(s) % 11 + divided((s >> 12) * 210, s) if f == 2 else -s if f == 3 else
        i32(u16((u16(h * 77 + 5) >> 2 & 0x3F3 | h << 11) ^ 9)) if f == 4 else
        s - i32(u >> 24) if f == 5 else i8(s) + u8(u))
    output Y[f in 7, i in 128]: i32 = mix(f, i, X[i] * 1000003, U[i] * 2654435761, H[i])
    )";

constexpr const char* wide_integers = R"(
    input X: i32[2, 128]
    output Y[i in 128, word in 2]: i32 =
        i32(i) if word == 0 else min(X[0, i], X[1, i]) - i32(u32(X[1, i]) >> i % 8)
    )";

constexpr const char* short_integers = R"(
    input H: u16[2, 128]
    output Y[f in 2, i in 128]: u16 =
        (H[0, i] * H[1, i] if H[0, i] < 2 else H[1, i] - H[0, i]) ^ H[0, i] + H[1, i] if f == 0 else
        H[0, i] * 40000 >> 9
    )";

constexpr const char* conversions = R"(
    input X: f32[384]
    output Half[i in 384]: f16 = X[i] * 1.00390625
    output Brain[i in 384]: bf16 = X[i] * 1.00390625
    output Whole[i in 384]: i32 = i32(X[i] * 64) + i // 4
    )";

constexpr const char* running_sum = R"(
    input X: i32[3, 128]
    output Y[b in 3, i in 128]: i32 = sum(X[a, i] if a <= b else 0 for a in 3)
    output Flags[b in 3, word in 2]: i32 = 1 - word
    )";

constexpr const char* last_tap = R"(
    input X: f16[3, 7, 9, 64]
    output Y[p in 16, c in 64]: f16 = X[0, p // 4 + 1, p % 4 * 2 + 1, c]
    )";

std::string multiply_add(std::string_view type) {
  return fmt::format("input X: {0}[3, 256]  output Y[i in 256]: {0} = X[0, i] * X[1, i] + X[2, i]\n", type);
}

std::string transpose(std::string_view type, int size) {
  return fmt::format("input X: {0}[{1}, {1}]  output Y[i in {1}, j in {1}]: {0} = X[j, i]\n", type, size);
}

/// Of a contiguous tensor. Its boxes have rows of 128 bytes.
ptx::TensorMap tiled(int element_bytes, const std::vector<std::uint32_t>& extents, int box_rows) {
  ptx::TensorMap map{.rank = static_cast<int>(extents.size()), .element_bytes = element_bytes};
  std::ranges::copy(extents, map.extents.begin());
  std::int64_t stride = element_bytes;
  for (int axis = 0; axis + 1 < map.rank; ++axis) map.byte_strides[axis] = stride *= extents[axis];
  map.box = {128 / element_bytes, box_rows, 1, 1};
  return map;
}

/// For 3 by 2 taps, a padding of (1, 0) and a stride of (1, 2).
ptx::TensorMap patches(int pixels) {
  ptx::TensorMap map = tiled(2, {64, 9, 7, 3}, pixels);
  map.is_im2col = true;
  map.steps = {1, 2, 1, 1};
  map.lower_corner = {0, -1};
  map.upper_corner = {-1, -1};
  return map;
}

class FixtureDevice : public HostDevice {
 public:
  FixtureDevice(const Fixture& fixture, const ptx::Module& module)
      : HostDevice({}), fixture_(fixture), module_(module) {}

  Runner load(const Kernel& kernel) override {
    return [this, kernel](std::span<void* const> buffers) -> Work {
      return std::bind_front(ptx::run, std::cref(module_), launch_of(kernel, buffers));
    };
  }

 private:
  /// Triton adds parameters for a map's shape and strides, and for scratch memory. These kernels read none.
  ptx::Launch launch_of(const Kernel& kernel, std::span<void* const> buffers) const {
    const ptx::Entry& entry = module_.entries.front();
    ptx::Launch launch{entry.name, fixture_.blocks, entry.most_threads, 64 << 10};
    launch.cluster = entry.cluster.value_or(1);
    launch.regions = regions_of(kernel, buffers);
    for (void* buffer : buffers) launch.arguments.push_back(ptx::argument_of(buffer));
    auto next_map = fixture_.maps.begin();
    for (const ptx::Parameter& parameter : std::span(entry.parameters).subspan(buffers.size())) {
      ptx::Argument& argument = launch.arguments.emplace_back(parameter.bytes);
      if (parameter.bytes != sizeof(ptx::TensorMap)) continue;
      auto [buffer, map] = *next_map++;
      map.start = static_cast<std::byte*>(buffers[buffer]);
      argument = ptx::argument_of(map);
    }
    return launch;
  }

  const Fixture& fixture_;
  const ptx::Module& module_;
};

}  // namespace

ptx::Module Fixture::module() const {
  return ptx::parse(read_text_file(fmt::format("{}/tests/gen/ptx/triton/{}.ptx", KPROF_SOURCE_DIR, name)));
}

std::vector<Fixture> triton_fixtures() {
  return {
      {{"mma_f16", "matmul m=64,n=16,k=80,dtype=f16"}},
      {{"mma_bf16", "matmul m=64,n=16,k=80,ta=1,tb=1,dtype=bf16"}},
      {{"mma_tf32", "matmul m=64,n=16,k=48,tb=1,dtype=tf32"}},
      {{"mma_i8", "matmul m=64,n=16,k=144,tb=1,dtype=i8"}},
      {{"wgmma_f16", "matmul m=64,n=128,k=144,dtype=f16"}},
      {{"wgmma_bf16", "matmul m=64,n=16,k=144,ta=1,tb=1,dtype=bf16"}},
      {{"wgmma_tf32", "matmul m=64,n=16,k=80,tb=1,dtype=tf32"}},
      {{"wgmma_i8", "matmul m=64,n=16,k=272,tb=1,dtype=i8"}},
      {{"wgmma_e4m3", "matmul m=64,n=16,k=272,tb=1,dtype=f8e4m3,out=f32"}},
      {{"wgmma_e5m2", "matmul m=64,n=16,k=272,tb=1,dtype=f8e5m2,out=f32"}},
      {{"boxed_product", "matmul batch=2,m=50,n=40,k=136,dtype=f16"},
       2,
       {{0, tiled(2, {136, 50, 2}, 64)}, {1, tiled(2, {40, 136, 2}, 64)}, {2, tiled(2, {40, 50, 2}, 64)}}},
      {{"convolution", "conv2d n=3,h=7,w=9,c=64,f=16,kh=3,kw=2,stride=1,2,pad=1,0,dtype=f16"},
       2,
       {{0, patches(64)}, {1, tiled(2, {384, 16}, 16)}}},
      {{"multicast", "input X: f32[2, 512]  output Y[i in 512]: f32 = X[0, i] + X[1, i]\n"},
       2,
       {{0, tiled(4, {32, 16, 2}, 16)}}},
      {{"shared_patches", last_tap}, 2, {{0, patches(16)}, {1, tiled(2, {64, 16}, 16)}}},
      {{"trade_halves", "input X: i32[512]  output Y[i in 512]: i32 = X[i]\n"}, 2},
      {{"specialised_sum", "input X: f32[3, 512]  output Y[i in 512]: f32 = sum(X[j, i] for j in 3)\n"}},
      {{"running_sum", running_sum}, 3},
      {{"softmax", "softmax outer=5,n=300,dtype=f16"}, 2},
      {{"functions", functions}},
      {{"comparisons_f32", comparisons("f32")}},
      {{"comparisons_i32", comparisons("i32")}},
      {{"comparisons_u32", comparisons("u32")}},
      {{"integers", integers}},
      {{"wide_integers", wide_integers}},
      {{"short_integers", short_integers}},
      {{"conversions", conversions}},
      {{"multiply_add_f16", multiply_add("f16")}},
      {{"multiply_add_bf16", multiply_add("bf16")}},
      {{"transpose_i8", transpose("i8", 8)}},
      {{"transpose_u16", transpose("u16", 8)}},
      {{"transpose_f16", transpose("f16", 32)}},
  };
}

std::string mistake_of(const Fixture& fixture, const ptx::Module& module) {
  Kernel kernel{program_of(fixture.text)};
  kernel.lowered = lower(kernel.program, false, 1);
  kernel.lowered.buffers.resize(kernel.argument_count());
  FixtureDevice device(fixture, module);
  return mistake_of(device, kernel);
}

}  // namespace kprof::gen
