#include "bench/race.h"

#include <algorithm>
#include <limits>

#include "bench/gpu_turn.h"
#include "bench/yardsticks.h"

namespace kprof::bench {
namespace {

using gen::Data;

/// Where the interpreter covers only a sample, this covers the rest.
std::string disagreement(const Track::Check& ours, const Track::Check& theirs) {
  for (std::size_t i = 0; i < ours.outputs.size(); ++i) {
    const gen::Array& a = ours.outputs[i];
    const gen::Array& b = theirs.outputs[i];
    for (std::int64_t at = a.bytes == b.bytes ? a.size() : 0; at < a.size(); ++at) {
      if (a.get(at) != b.get(at))
        return fmt::format("element {} is {}, and the vendor's is {}", at, a.get(at), b.get(at));
    }
  }
  return {};
}

/// Throws Unsupported, MissingTool or Error.
Baseline baseline_of(gen::Device& device, const Problem& problem) {
  if (!device.facts().target.is_gpu()) return onednn_baseline(device, problem);
  if (const auto* matmul = std::get_if<Matmul>(&problem)) return cublaslt_baseline(device, *matmul);
  return cudnn_baseline(device, std::get<Convolution>(problem));
}

struct Champion {
  const Variant* variant = nullptr;
  Entrant entrant;
  double first_choice_ratio = 1;      // of the first right variant's time to this one's
  bool is_approximate = false;        // it needed the baseline's leeway
  std::vector<std::string> mistakes;  // of the variants that were dropped
};

/// Only a variant that would lead is checked. It need only keep the bound on random data: Winograd's is not
/// exact on integers.
Champion best_variant(gen::Device& device, Track& track, const Baseline& baseline,
                      const gen::Program& meaning) {
  Champion best;
  for (const Variant& variant : baseline.variants) {
    try {
      std::optional<GpuTurn> turn(std::in_place, device);
      Entrant entrant = track.enter(variant.runner);
      const double ratio = best.variant ? track.challenge(entrant, best.entrant).ratio.median : 1;
      if (best.variant && ratio <= 1) continue;
      turn.reset();
      const gen::Comparison comparison = track.check(variant.runner, Data::random, meaning).comparison;
      if (comparison.excess > baseline.leeway.excess) throw Error("{}", comparison.mistake);
      best = {&variant, std::move(entrant), best.first_choice_ratio * ratio, !comparison.passed(),
              best.mistakes};
    } catch (const Error& error) {
      best.mistakes.emplace_back(error.what());
    }
  }
  return best;
}

/// The generated kernel on a track, and what is known of it so far.
struct Race {
  gen::Device& device;
  Track& track;
  gen::Runner runner;  // null without a kernel
  Track::Check exact;
  RaceResult result;
  Duration duration = thorough(device.facts().target);

  void check() {
    exact = track.check(runner, Data::small_integers, track.program());
    const gen::Comparison random = track.check(runner, Data::random, track.program()).comparison;
    result.max_error = std::min(random.max_error, std::numeric_limits<double>::max());
    result.mistake = exact.comparison.passed() ? random.mistake : exact.comparison.mistake;
  }

  void time_alone(const std::string& reason) {
    result.note = reason;
    if (!runner) return;
    const GpuTurn turn(device);
    const Entrant entrant = track.enter(runner);
    result.generated_ns = track.pair(entrant, entrant, duration).first_ns;
  }

  void time_against(const std::string& name, const Entrant& rival, double first_choice_ratio = 1) {
    const GpuTurn turn(device);
    const Pairing pairing = track.pair(runner ? track.enter(runner) : rival, rival, duration);
    result.vendor = name;
    result.vendor_ns = pairing.second_ns;
    result.vendor_first_ns = pairing.second_ns * first_choice_ratio;
    if (runner) std::tie(result.generated_ns, result.speedup) = std::pair(pairing.first_ns, pairing.ratio);
  }

  void against_copy() {
    time_against(copy_name, enter_copy(device, track));
    result.copy_speedup = result.speedup.median;
  }

  void against_dense(const std::vector<Job>& products) {
    std::deque<Track> tracks;
    std::vector<Entrant> parts;
    std::string library;
    try {
      if (products.empty()) throw Unsupported("the op has none");
      for (const Job& product : products) {
        Track& own = tracks.emplace_back(device, product.program());
        const Baseline baseline = baseline_of(device, problem_of(own.program()).value());
        Champion best = best_variant(device, own, baseline, own.program());
        if (!best.variant) throw Unsupported("{} is wrong: {}", baseline.library, best.mistakes.back());
        parts.push_back(std::move(best.entrant));
        library = baseline.library;
      }
    } catch (const Error& error) {
      return time_alone(fmt::format("no dense products were timed: {}", error.what()));
    }
    time_against(fmt::format("{} in {}", dense_name, library), in_sequence(parts));
    result.dense_speedup = result.speedup.median;
  }

  void against_vendor(const Job& job, const Baseline& baseline) {
    if (baseline.variants.empty()) return time_alone(baseline.caveat);
    result.note = baseline.caveat;
    if (baseline.omits_activation)
      result.add_note("the vendor cannot fuse the activation, and runs without it");
    const Champion vendor = best_variant(
        device, track, baseline, baseline.omits_activation ? job.without("act").program() : track.program());
    if (!vendor.variant && baseline.may_saturate)
      return time_alone(fmt::format("{} does not sum i8 exactly on this CPU", baseline.library));
    result.vendor = baseline.library;
    if (!vendor.variant) {
      result.mistake = fmt::format("{} is wrong: {}", baseline.library, vendor.mistakes.back());
      return;
    }
    result.vendor += ", " + vendor.variant->name;
    if (vendor.is_approximate) result.add_note(baseline.leeway.reason);
    if (!vendor.mistakes.empty())
      result.add_note(fmt::format("{} of the vendor's {} variants dropped, the first because {}",
                                  vendor.mistakes.size(), baseline.variants.size(), vendor.mistakes.front()));
    if (runner && exact.is_exact && !baseline.omits_activation) {
      const Track::Check theirs = track.check(vendor.variant->runner, Data::small_integers, track.program());
      if (theirs.comparison.passed()) result.mistake = disagreement(exact, theirs);
    }
    if (result.mistake.empty()) time_against(result.vendor, vendor.entrant, vendor.first_choice_ratio);
  }
};

}  // namespace

std::optional<Baseline> vendor_of(gen::Device& device, const Job& job) try {
  const std::optional<Problem> problem = vendor_problem_of(job, device.facts().target.is_gpu());
  return problem ? std::optional(baseline_of(device, *problem)) : std::nullopt;
} catch (const Unsupported& error) {
  return Baseline{.caveat = error.what()};
}

RaceResult race(gen::Device& device, Track& track, const Job& job, const gen::Runner& kernel,
                const std::optional<Baseline>& vendor) {
  Race race{device, track, kernel};
  if (kernel) race.check();
  if (!race.result.mistake.empty() || job.against == Against::torch) return race.result;
  const std::vector<Job> products = dense_products(track.program(), device.facts().target);
  if (vendor) {
    race.against_vendor(job, *vendor);
  } else if (job.against == Against::copy || (job.against == Against::usual && products.empty())) {
    race.against_copy();
  } else {
    race.against_dense(products);
  }
  return race.result;
}

}  // namespace kprof::bench
