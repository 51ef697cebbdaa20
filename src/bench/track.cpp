#include "bench/track.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "bench/effort.h"
#include "bench/gpu_turn.h"
#include "core/error.h"
#include "gen/run/host_device.h"

namespace kprof::bench {
namespace {

using gen::Data;

constexpr std::int64_t interpreter_steps = 12'000'000;
constexpr double most_sets = 128;

/// A GPU's times are steadier than a CPU's, and others are waiting for it.
Duration brief(const gen::Target& target) {
  return target.is_gpu() ? Duration{0.06, 4, 16, 1.5e6} : Duration{0.3, 3, 25};
}

/// A clear loss shows at once. A narrow win takes longest, so that noise does not lead a search.
bool is_challenge_settled(int pairs, const Estimate& speedup) {
  return (pairs >= 2 && speedup.high < 0.95) || (pairs >= 4 && speedup.low > 1.02) ||
         (pairs >= 8 && speedup.median < 1);
}

/// The operands, and what two entrants may prepare or stage beside them.
double bytes_per_set(const gen::Program& program) {
  double bytes = 0;
  for (const gen::Tensor& tensor : program.tensors) {
    const auto elements = static_cast<double>(tensor.elements());
    if (tensor.role != gen::Role::stage)
      bytes += elements * (2 * size_of(tensor.type) + (tensor.is_constant() ? 8 : 0));
  }
  return bytes;
}

std::vector<std::function<double()>> stopwatches_of(gen::Device& device, const Entrant& entrant,
                                                    std::size_t batches, std::size_t runs) {
  std::vector<std::function<double()>> stopwatches;
  for (std::size_t start = 0; stopwatches.size() < batches; start += runs) {
    stopwatches.push_back(device.stopwatch([&entrant, start, runs] {
      for (std::size_t i = start; i < start + runs; ++i) entrant.runs[i % entrant.runs.size()]();
    }));
  }
  return stopwatches;
}

}  // namespace

Estimate median_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  const std::size_t n = samples.size();
  // The number of samples below the true median is binomial. Ends are dropped while their tail stays
  // under 2.5%.
  std::size_t dropped = 0;
  double chance = std::pow(0.5, n);
  for (double tail = chance;; ++dropped) {
    chance *= static_cast<double>(n - dropped) / static_cast<double>(dropped + 1);
    tail += chance;
    if (tail > 0.025) break;
  }
  return {(samples[(n - 1) / 2] + samples[n / 2]) / 2, samples[dropped], samples[n - 1 - dropped]};
}

Pairing pairing_of(const std::vector<double>& first_ns, const std::vector<double>& second_ns) {
  std::vector<double> ratios(first_ns.size());
  std::ranges::transform(second_ns, first_ns, ratios.begin(), std::divides());
  return {median_of(first_ns).median, median_of(second_ns).median, median_of(ratios)};
}

Duration thorough(const gen::Target& target) { return {target.is_gpu() ? 0.5 : 2, 7, 101}; }

std::vector<gen::Array> timing_inputs(const gen::Program& program) {
  return make_inputs(program, Data::random, 2);
}

std::size_t sets_for(const gen::Program& program, const gen::DeviceFacts& device) {
  const double wanted =
      std::ceil(2 * static_cast<double>(device.cache_bytes) / std::max(effort_of(program).bytes, 1.0));
  const double room = static_cast<double>(device.free_bytes) / 2 / std::max(bytes_per_set(program), 1.0);
  return static_cast<std::size_t>(std::clamp(std::min(std::max(wanted, 2.0), room), 1.0, most_sets));
}

void check_room(const gen::Program& program, const gen::DeviceFacts& device) {
  const bool is_gpu = device.target.is_gpu();
  // Two kinds of inputs, and two sides' outputs.
  const double for_checks = 3 * static_cast<double>(operand_bytes(program));
  gen::check_memory(bytes_per_set(program) + (is_gpu ? 0 : for_checks), device.free_bytes,
                    is_gpu ? device.name : "this machine");
  gen::check_memory(for_checks, gen::free_host_bytes(), "this machine");
}

Track::Track(gen::Device& device, gen::Program program) : device_(device), program_(std::move(program)) {
  const gen::DeviceFacts facts = device.facts();
  target_ = facts.target;
  check_room(program_, facts);
  inputs_ = {make_inputs(program_, Data::small_integers, 1), timing_inputs(program_)};
  if (expectation(Data::small_integers, program_).is_vacuous() &&
      expectation(Data::random, program_).is_vacuous())
    throw Error("the op cannot be checked on made-up data: a result is never a finite number");
  const std::size_t sets = sets_for(program_, facts);
  const GpuTurn turn(device_);
  while (sets_.size() < sets) sets_.emplace_back(device, program_);
  restore();
}

void Track::restore() {
  const GpuTurn turn(device_);
  for (gen::Operands& operands : sets_) operands.reset(inputs(Data::random));
}

bool Track::works_in_place() const {
  return std::ranges::any_of(program_.tensors, [](const gen::Tensor& tensor) { return tensor.alias >= 0; });
}

const gen::Expectation& Track::expectation(Data data, const gen::Program& meaning) {
  return expectations_.try_emplace({meaning.params, data}, meaning, inputs(data), interpreter_steps)
      .first->second;
}

Track::Check Track::check(const gen::Runner& runner, Data data, const gen::Program& meaning) {
  const gen::Expectation& expected = expectation(data, meaning);
  Check result{.outputs = blank_outputs(program_), .is_exact = expected.is_exact()};
  std::string damage;
  {
    const GpuTurn turn(device_);
    gen::Operands& operands = sets_.front();
    operands.reset(inputs(data));
    const gen::Work work = runner(operands.arguments());
    work();
    operands.read_outputs(result.outputs);
    damage = operands.damage(inputs(data));
    if (data != Data::random || works_in_place() || !damage.empty()) operands.reset(inputs(Data::random));
  }
  result.comparison = expected.compare(result.outputs);
  if (!damage.empty()) result.comparison.fail(damage);
  return result;
}

Entrant Track::enter(const gen::Runner& runner) {
  const GpuTurn turn(device_);
  Entrant entrant;
  for (const gen::Operands& operands : sets_) entrant.runs.push_back(runner(operands.arguments()));
  entrant.rough_ns = device_.stopwatch(entrant.runs.front())();
  // A first run pays for page faults or a launch, which matter unless it is long.
  if (entrant.rough_ns < (target_.is_gpu() ? 2e5 : 2e8)) {
    const auto all = device_.stopwatch([&] { std::ranges::for_each(entrant.runs, &gen::Work::operator()); });
    entrant.rough_ns = std::min(entrant.rough_ns, all() / static_cast<double>(sets_.size()));
  }
  return entrant;
}

Pairing Track::challenge(const Entrant& challenger, const Entrant& holder) {
  const Duration duration = brief(target_);
  const bool is_hopeless = challenger.rough_ns > 3 * std::max(holder.rough_ns, duration.batch_ns);
  if (is_hopeless) return pairing_of({challenger.rough_ns}, {std::max(holder.rough_ns, 1.0)});
  return pair(challenger, holder, duration, is_challenge_settled);
}

Pairing Track::pair(const Entrant& first, const Entrant& second, Duration duration,
                    const Settled& is_settled) {
  const GpuTurn turn(device_);
  // Results that feed back would drift towards infinity or 0.
  const std::size_t most_runs = works_in_place() ? 4 * sets_.size() : 1024;
  const double slower_ns = std::max({first.rough_ns, second.rough_ns, 1.0});
  const auto runs =
      std::clamp<std::size_t>(static_cast<std::size_t>(duration.batch_ns / slower_ns), 1, most_runs);
  const std::size_t batches = (std::max(first.runs.size(), second.runs.size()) + runs - 1) / runs;
  const std::array stopwatches{stopwatches_of(device_, first, batches, runs),
                               stopwatches_of(device_, second, batches, runs)};

  std::array<std::vector<double>, 2> times;
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(duration.seconds);
  for (int count = 0; count < duration.most_pairs &&
                      (count < duration.least_pairs || std::chrono::steady_clock::now() < end);
       ++count) {
    for (const int side : {count % 2, 1 - count % 2}) {
      const std::size_t batch = next_batch_++ % batches;
      times[side].push_back(std::max(stopwatches[side][batch](), 1.0) / static_cast<double>(runs));
      for (std::size_t i = 0; works_in_place() && i < std::min(runs, sets_.size()); ++i)
        sets_[(batch * runs + i) % sets_.size()].reset(inputs(Data::random));
    }
    if (is_settled && is_settled(count + 1, pairing_of(times[0], times[1]).ratio)) break;
  }
  return pairing_of(times[0], times[1]);
}

}  // namespace kprof::bench
