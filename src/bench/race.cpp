#include "bench/race.h"

#include <algorithm>
#include <limits>

namespace kprof::bench {
namespace {

using gen::Data;

constexpr Duration thorough{2, 7, 101};
constexpr const char* copy_name = "copy";

/// It reads half of the bytes and writes the other half.
gen::Work bind_copy(gen::Device& device, double bytes_moved, std::span<void* const> /*arguments*/) {
  const auto bytes = static_cast<std::int64_t>(bytes_moved / 2);
  const std::array memory{device.allocate(bytes), device.allocate(bytes)};
  for (const gen::Memory& each : memory) device.fill(each.get(), std::byte{1}, bytes);
  return [memory, copy = device.copier(memory[0].get(), memory[1].get(), bytes)] { copy(); };
}

/// Where the interpreter covers only a sample, this covers the rest.
std::string disagreement(const Track::Check& ours, const Track::Check& theirs) {
  for (std::size_t i = 0; i < ours.outputs.size() && ours.is_exact; ++i) {
    const gen::Array& a = ours.outputs[i];
    const gen::Array& b = theirs.outputs[i];
    for (std::int64_t at = a.bytes == b.bytes ? a.size() : 0; at < a.size(); ++at) {
      if (a.get(at) != b.get(at))
        return fmt::format("element {} is {}, and the vendor's is {}", at, a.get(at), b.get(at));
    }
  }
  return {};
}

struct Champion {
  const Variant* variant = nullptr;
  Entrant entrant;
  double first_choice_ratio = 1;  // of the first right variant's time to this one's
  std::string mistake;            // of the last variant that was dropped
};

/// A vendor's kernel need only keep the bound on random data: Winograd's is not exact on integers.
Champion best_variant(Track& track, const Baseline& baseline, const gen::Program& meaning) {
  Champion best;
  for (const Variant& variant : baseline.variants) {
    try {
      const gen::Comparison comparison = baseline.library == copy_name
                                             ? gen::Comparison()
                                             : track.check(variant.runner, Data::random, meaning).comparison;
      if (!comparison.passed()) throw Unsupported("{}", comparison.mistake);
      Entrant entrant = track.enter(variant.runner);
      const double ratio = best.variant ? track.pair(entrant, best.entrant, quick).ratio.median : 1;
      if (!best.variant || ratio > 1) best = {&variant, std::move(entrant), best.first_choice_ratio * ratio};
    } catch (const Unsupported& error) {
      best.mistake = error.what();
    }
  }
  return best;
}

}  // namespace

Baseline baseline_of(gen::Device& device, const Job& job) {
  const gen::Program program = job.program();
  const std::optional<Problem> problem = job.op.is_built_in ? problem_of(program) : std::nullopt;
  const Effort effort = effort_of(program);
  if (!problem && effort.flops > 2 * effort.bytes) throw Unsupported("no vendor library has this op");
  if (!problem) return {copy_name, {{"", std::bind_front(bind_copy, std::ref(device), effort.bytes)}}};
  if (!device.facts().target.is_gpu()) return onednn_baseline(device, *problem);
  if (const auto* matmul = std::get_if<Matmul>(&*problem)) return cublaslt_baseline(device, *matmul);
  return cudnn_baseline(device, std::get<Convolution>(*problem));
}

RaceResult race(gen::Device& device, Track& track, const Job& job, const gen::Kernel* kernel) {
  RaceResult result;
  const gen::Runner runner = kernel ? device.load(*kernel) : nullptr;
  Track::Check exact;
  if (runner) {
    exact = track.check(runner, Data::small_integers, track.program());
    const gen::Comparison random = track.check(runner, Data::random, track.program()).comparison;
    result.max_error = std::min(random.max_error, std::numeric_limits<double>::max());
    result.mistake = exact.comparison.passed() ? random.mistake : exact.comparison.mistake;
    if (!result.mistake.empty()) return result;
  }

  const auto alone = [&](const std::string& reason) {
    result.note = reason;
    if (!runner) return result;
    const Entrant entrant = track.enter(runner);
    result.generated_ns = track.pair(entrant, entrant, thorough).first_ns;
    return result;
  };
  Baseline baseline;
  try {
    baseline = baseline_of(device, job);
  } catch (const Unsupported& error) {
    return alone(error.what());
  }
  result.note = baseline.caveat;
  if (baseline.omits_activation)
    result.add_note("the vendor cannot fuse the activation, and runs without it");
  const Champion vendor = best_variant(
      track, baseline, baseline.omits_activation ? job.without("act").program() : track.program());
  if (!vendor.variant && baseline.may_saturate)
    return alone(fmt::format("{} does not sum i8 exactly on this CPU", baseline.library));
  result.vendor = baseline.library;
  if (!vendor.variant) {
    result.mistake = fmt::format("{} is wrong: {}", baseline.library, vendor.mistake);
    return result;
  }
  if (baseline.library != copy_name) result.vendor += ", " + vendor.variant->name;
  if (runner && baseline.library != copy_name && !baseline.omits_activation) {
    const Track::Check theirs = track.check(vendor.variant->runner, Data::small_integers, track.program());
    if (theirs.comparison.passed()) result.mistake = disagreement(exact, theirs);
    if (!result.mistake.empty()) return result;
  }

  const Pairing pairing = track.pair(runner ? track.enter(runner) : vendor.entrant, vendor.entrant, thorough);
  result.vendor_ns = pairing.second_ns;
  result.vendor_first_ns = pairing.second_ns * vendor.first_choice_ratio;
  if (runner) std::tie(result.generated_ns, result.speedup) = std::pair(pairing.first_ns, pairing.ratio);
  return result;
}

}  // namespace kprof::bench
