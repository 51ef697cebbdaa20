#include "gen/target.h"

#include <fmt/ranges.h>

#include <array>

#include "core/cores.h"
#include "core/error.h"
#include "core/lists.h"
#include "core/text.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace kprof::gen {
namespace {

constexpr std::array isa_names{"cpu-portable", "cpu-avx2", "cpu-avx512", "cpu-avx512-bf16"};

/// From the best.
constexpr auto cpus = std::to_array<Target>({
    {.isa = Isa::avx512_bf16, .has_vnni = true},
    {.isa = Isa::avx512, .has_vnni = true},
    {.isa = Isa::avx512},
    {.isa = Isa::avx2, .has_vnni = true},
    {.isa = Isa::avx2},
    {.isa = Isa::portable},
});

/// AVX2 and AVX-512 each have an extension of their own for it.
bool has_vnni_here([[maybe_unused]] Isa isa) {
#ifdef __x86_64__
  if (isa >= Isa::avx512) return __builtin_cpu_supports("avx512vnni");
  unsigned features = 0;
  unsigned other = 0;
  return __get_cpuid_count(7, 1, &features, &other, &other, &other) != 0 && (features & bit_AVXVNNI) != 0;
#else
  return false;
#endif
}

struct Gpu {
  int sm;
  int shared_kib;
  int multiprocessors;  // of a typical card, for ranking schedules where the real one is not at hand
};

constexpr auto gpus = std::to_array<Gpu>({
    {75, 64, 40},
    {80, 163, 108},
    {86, 99, 84},
    {87, 163, 16},
    {89, 99, 128},
    {90, 227, 132},
    {100, 227, 148},
    {103, 227, 148},
    {110, 227, 20},
    {120, 99, 170},
    {121, 99, 48},
});

}  // namespace

std::string Target::name() const { return family() + (has_vnni && isa != Isa::avx512_bf16 ? "-vnni" : ""); }

std::string Target::family() const {
  return is_gpu() ? fmt::format("sm_{}{}", sm, has_wgmma ? "a" : "")
                  : isa_names[static_cast<std::size_t>(isa)];
}

int Target::shared_bytes() const { return std::ranges::find(gpus, sm, &Gpu::sm)->shared_kib << 10; }

Target parse_target(std::string_view name, int threads) {
  const std::string lower = to_lower(name);
  const int processors = threads > 0 ? threads : static_cast<int>(available_cores());
  for (Target cpu : cpus) {
    cpu.processors = processors;
    if (lower == "cpu" ? runs_here(cpu) : lower == cpu.name()) return cpu;
  }

  for (const Gpu& gpu : gpus) {
    const std::string plain = fmt::format("sm_{}", gpu.sm);
    const bool is_specific = gpu.sm >= 90 && lower == plain + "a";
    if (lower == plain || is_specific)
      return {.sm = gpu.sm, .has_wgmma = is_specific && gpu.sm == 90, .processors = gpu.multiprocessors};
  }
  throw UnknownName(name, target_names(), "there is no target {}; give one of {}", name,
                    fmt::join(target_names(), ", "));
}

std::vector<std::string> target_names() {
  std::vector<std::string> names{"gpu", "cpu"};
  append(names, transformed(cpus, &Target::name));
  for (const Gpu& gpu : gpus) {
    names.push_back(fmt::format("sm_{}", gpu.sm));
    if (gpu.sm == 90) names.emplace_back("sm_90a");
  }
  return names;
}

bool runs_here(const Target& target) {
  return target.isa <= native_isa() && (!target.has_vnni || has_vnni_here(target.isa));
}

Isa native_isa() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl"))
    return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_supports("avx512vnni") ? Isa::avx512_bf16
                                                                                        : Isa::avx512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Isa::avx2;
#endif
  return Isa::portable;
}

}  // namespace kprof::gen
