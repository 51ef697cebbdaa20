#include "bench/trials.h"

#include "core/json.h"
#include "core/text.h"
#include "os/environment.h"

namespace kprof::gen {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Target, isa, sm, has_wgmma, processors, has_vnni)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceFacts, name, target, free_bytes, cache_bytes)
}  // namespace kprof::gen

namespace kprof::bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Estimate, median, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, ns, speedup, mistake)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RaceResult, generated_ns, vendor, vendor_ns, vendor_first_ns, speedup,
                                   copy_speedup, dense_speedup, max_error, mistake, note)

namespace {

using nlohmann::json;

constexpr double seconds_to_start = 120;

json to_json(std::optional<std::size_t> number) { return number ? json(*number) : json(); }

}  // namespace

gen::DeviceFacts find_device(const std::string& target, int threads) {
  const std::optional<gen::Target> named =
      target == "gpu" ? std::nullopt : std::optional(gen::parse_target(target, threads));
  Worker worker([&](const std::string&) {
    gen::DeviceFacts facts = (named ? gen::open_device(*named) : gen::open_gpu())->facts();
    if (named) facts.target.has_wgmma = named->has_wgmma;
    return json(facts).dump();
  });
  return json::parse(worker.ask("facts", seconds_to_start));
}

/// The worker's side.
class Trials::Stage {
 public:
  explicit Stage(const Trials& trials) : trials_(trials), device_(gen::open_device(trials.target_)) {}

  json answer(const json& question) {
    if (question[0] == "vendor") return refusal_of_vendor();
    if (!track_) track_.emplace(*device_, trials_.program_);
    if (question[0] == "start") return {};
    if (question[0] == "try") return try_out(question[1], question[2]);
    entrants_.clear();
    const std::optional<gen::Kernel> kernel =
        question[1].is_null() ? std::nullopt : std::optional(trials_.kernel(question[1]));
    return bench::race(*device_, *track_, trials_.job_, kernel ? &*kernel : nullptr);
  }

 private:
  std::string refusal_of_vendor() try {
    if (const std::optional<Problem> problem = vendor_problem_of(trials_.job_))
      baseline_of(*device_, *problem);
    return {};
  } catch (const Unsupported& error) {
    return error.what();
  }

  const Entrant& entrant(std::size_t candidate) {
    if (!entrants_.contains(candidate))
      entrants_[candidate] = track_->enter(device_->load(trials_.kernel(candidate)));
    return entrants_[candidate];
  }

  Trial try_out(std::size_t candidate, const json& rival) {
    std::erase_if(entrants_, [&](const auto& entry) { return rival != entry.first; });
    const gen::Runner runner = device_->load(trials_.kernel(candidate));
    const gen::Comparison comparison =
        track_->check(runner, gen::Data::small_integers, track_->program()).comparison;
    if (!comparison.passed()) return {.mistake = comparison.mistake};
    const Entrant& own = entrants_[candidate] = track_->enter(runner);
    if (rival.is_null()) return {own.rough_ns};

    // A win is confirmed at more length, so that noise does not lead the search.
    Pairing pairing = track_->pair(own, entrant(rival), quick);
    if (pairing.ratio.median > 1 && pairing.ratio.low < 1.02)
      pairing = track_->pair(own, entrant(rival), {0.3, 3, 25});
    return {pairing.first_ns, pairing.ratio.median};
  }

  const Trials& trials_;
  std::unique_ptr<gen::Device> device_;
  std::optional<Track> track_;
  std::map<std::size_t, Entrant> entrants_;
};

Trials::Trials(Job job, gen::Target target, gen::Candidates candidates)
    : job_(std::move(job)),
      program_(job_.program()),
      target_(target),
      candidates_(std::move(candidates)),
      worker_([this](const std::string& question) {
        if (!stage_) stage_ = std::make_shared<Stage>(*this);
        return json_text(stage_->answer(json::parse(question)));
      }) {}

gen::Kernel Trials::kernel(std::size_t candidate) const {
  return gen::generate(program_, target_, candidates_[candidate].schedule);
}

/// For `runs` runs at a tenth of the model's speed, and for the checks around them.
double Trials::seconds_for(double runs) const {
  return (10 * runs * candidates_.front().cost + 50 * static_cast<double>(gen::operand_bytes(program_))) /
         1e9;
}

void Trials::start() { worker_.ask(json::array({"start"}).dump(), seconds_to_start + seconds_for(20)); }

std::string Trials::ask(const std::string& question, double seconds) {
  start();  // anew, if a kernel has ended the worker
  return worker_.ask(question,
                     seconds + parse_number<double>(environment_value("KPROF_HANG_SECONDS")).value_or(20));
}

std::string Trials::refusal_of_vendor() {
  return json::parse(worker_.ask(json::array({"vendor"}).dump(), seconds_to_start));
}

Trial Trials::try_out(std::size_t candidate, std::optional<std::size_t> rival) {
  return json::parse(ask(json::array({"try", candidate, to_json(rival)}).dump(), seconds_for(20)));
}

RaceResult Trials::race(std::optional<std::size_t> candidate) {
  const std::string answer =
      ask(json::array({"race", to_json(candidate)}).dump(), seconds_to_start + seconds_for(200));
  worker_.stop();
  return json::parse(answer);
}

}  // namespace kprof::bench
