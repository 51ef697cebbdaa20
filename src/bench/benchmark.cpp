#include "bench/benchmark.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "bench/load_line.h"
#include "bench/pytorch/pytorch_race.h"
#include "os/vendor_library.h"

namespace kprof::bench {
namespace {

/// Where oneDNN lacks a type on this CPU, both sides run f32.
std::optional<Job> in_f32(const Job& job, const gen::Target& target) {
  const gen::Program program = job.program();
  if (target.is_gpu() || !vendor_problem_of(job, false)) return std::nullopt;
  const auto is_supported = [&](const Job& asked) {
    return Trials(asked, target, {}).refusal_of_vendor().empty();
  };
  if (is_supported(job)) return std::nullopt;
  const Job wide = job.without("out").without("accum").without("c_dtype").with("dtype", "f32");
  return wide.program().params != program.params && is_supported(wide) ? std::optional(wide) : std::nullopt;
}

std::string narrow_types_of(const gen::Program& program) {
  std::set<std::string_view> names;
  for (const gen::Tensor& tensor : program.tensors) {
    if (tensor.role != gen::Role::stage && tensor.type != gen::Type::f32) names.insert(name_of(tensor.type));
  }
  return fmt::to_string(fmt::join(names, " with "));
}

/// A missing library is told before any time is spent. Another fault costs the race, but not the tuning.
std::string fault_of_vendor(Trials& trials) try {
  trials.refusal_of_vendor();
  return {};
} catch (const MissingTool&) {
  throw;
} catch (const Error& error) {
  check_interruption();
  return error.what();
}

std::string note_on(const Tuning& tuning) {
  std::vector<std::string> parts;
  if (tuning.dropped() > 0)
    parts.push_back(fmt::format("{} of {} schedules dropped, the first because {}", tuning.dropped(),
                                tuning.tried(), tuning.first_failure()));
  if (tuning.best_spills) parts.emplace_back("the kernel spills registers, as did all that ran");
  return fmt::to_string(fmt::join(parts, "; "));
}

/// PyTorch takes the yardstick's place as the rival. Where it was not asked for, its absence is only noted.
void add_pytorch(RaceResult& race, const Job& job, const std::string& schedule,
                 const gen::DeviceFacts& device) {
  try {
    RaceResult theirs = race_pytorch(job, schedule, device);
    theirs.max_error = race.max_error;
    theirs.copy_speedup = race.copy_speedup;
    theirs.dense_speedup = race.dense_speedup;
    theirs.add_note(race.note);
    race = theirs;
  } catch (const Interrupted&) {
    throw;
  } catch (const Error& error) {
    if (job.against == Against::torch || !job.reference.empty()) throw Error("{}", error.what());
    race.add_note(error.what());
  }
}

}  // namespace

Result benchmark(Job job, const Settings& settings, TuningTable& table) {
  const gen::Target& target = settings.device.target;
  std::string note;
  check_room(job.program(), settings.device);
  if (std::ranges::count(job.program().tensors, 0, &gen::Tensor::elements) > 0 ||
      effort_of(job.program()).bytes == 0)
    throw Error("a tensor is empty, so there is nothing to time");
  if (const std::optional<Job> wide = in_f32(job, target)) {
    note = fmt::format("oneDNN lacks {} on this CPU, so both sides run f32", narrow_types_of(job.program()));
    job = *wide;
  }
  const gen::Program program = job.program();
  check_room(program, settings.device);
  Trials trials(job, target, matching_schedules(list_schedules(program, target), settings.schedule));
  const std::string vendor_fault = target.is_gpu() ? fault_of_vendor(trials) : "";
  trials.start();

  const TuningKey key(program, target, settings.device.name);
  const auto known = settings.schedule.empty() ? table.find(key, trials.candidates(), false) : std::nullopt;
  Budget budget = settings.budget;
  if (known && known->is_complete && !settings.retunes) budget.seconds = 0;
  const Tuning tuning = tune(trials, known ? known->candidate : 0, budget, [&](const Tuning& state) {
    settings.tell_progress(fmt::format("{} of {} schedules tried, best {:.4g} ms", state.tried(),
                                       trials.candidates().size(), state.best_ns / 1e6));
  });
  const std::string schedule = tuning.best ? to_text(trials.candidates()[*tuning.best].schedule) : "";
  if (tuning.best && budget.seconds > 0 && settings.schedule.empty())
    table.store(key, {schedule, tuning.best_ns, tuning.tried(), !tuning.was_interrupted});
  settings.tell_trials(program, tuning.trials);
  check_interruption();

  Result result{program.name,   program.params,  {}, effort_of(program), schedule,
                tuning.tried(), tuning.dropped()};
  const bool is_all_wrong = !tuning.best && std::ranges::any_of(tuning.trials, &Trial::is_wrong);
  settings.tell_progress("racing");
  try {
    if (!is_all_wrong && vendor_fault.empty()) result.race = trials.race(tuning.best);
  } catch (const MissingTool&) {
    throw;
  } catch (const Error& error) {
    check_interruption();
    result.race.mistake = fmt::format("the race failed: {}", error.what());
  }
  const bool wants_pytorch = job.against == Against::torch ||
                             (job.against == Against::usual && !vendor_problem_of(job, target.is_gpu()));
  if (wants_pytorch && tuning.best && result.race.mistake.empty()) {
    settings.tell_progress("racing PyTorch");
    add_pytorch(result.race, job, schedule, settings.device);
  }
  if (result.is_verified()) result.load_line = load_line(job, target, schedule);
  if (is_all_wrong) {
    result.race.mistake = tuning.first_failure();
  } else {
    result.race.add_note(note_on(tuning));
  }
  result.race.add_note(result.race.mistake);
  result.race.add_note(vendor_fault);
  result.race.add_note(note);
  result.error = tuning.best ? vendor_fault : "no schedule runs: " + result.race.note;
  if (!target.is_gpu() && std::ranges::count(program.tensors, gen::Type::tf32, &gen::Tensor::type) > 0)
    result.race.add_note("a CPU computes tf32 as f32");
  return result;
}

}  // namespace kprof::bench
