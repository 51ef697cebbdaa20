#include "bench/trials.h"

#include "bench/gpu_turn.h"
#include "core/json.h"
#include "core/text.h"
#include "os/environment.h"

namespace kprof::gen {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Target, isa, sm, has_wgmma, processors, has_vnni)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceFacts, name, target, free_bytes, cache_bytes)
}  // namespace kprof::gen

namespace kprof::bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Estimate, median, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pairing, first_ns, second_ns, ratio)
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
    if (question[0] == "vendor") return vendor() && vendor()->variants.empty() ? vendor()->caveat : "";
    if (!track_) track_.emplace(*device_, trials_.program_);
    if (question[0] == "start") return {};
    if (question[0] == "time") return time(question[1], question[2].is_null() ? question[1] : question[2]);
    if (question[0] == "check") return mistake_of(question[1]);
    entrants_.clear();
    track_->restore();
    const gen::Runner runner = question[1].is_null() ? nullptr : load(question[1]);
    return bench::race(*device_, *track_, trials_.job_, runner, vendor());
  }

 private:
  /// It is kept, because a library may compile its kernels.
  const std::optional<Baseline>& vendor() {
    if (!vendor_) vendor_ = vendor_of(*device_, trials_.job_);
    return vendor_;
  }

  gen::Runner load(std::size_t candidate) { return device_->load(trials_.kernel(candidate)); }

  const Entrant& entrant(std::size_t candidate, const gen::Kernel& kernel) {
    return cached(entrants_, candidate, [&] { return track_->enter(device_->load(kernel)); });
  }

  Pairing time(std::size_t candidate, std::size_t rival) {
    const std::array kernels{trials_.kernel(candidate), trials_.kernel(rival)};
    const GpuTurn turn(*device_);
    std::erase_if(entrants_, [&](const auto& entry) { return entry.first != rival; });
    const Entrant& own = entrant(candidate, kernels[0]);
    if (rival != candidate) return track_->challenge(own, entrant(rival, kernels[1]));
    return {.first_ns = track_->pair(own, own, {0, 1, 1}).second_ns, .ratio = {1, 1, 1}};
  }

  std::string mistake_of(std::size_t candidate) {
    return track_->check(load(candidate), gen::Data::small_integers, track_->program()).comparison.mistake;
  }

  const Trials& trials_;
  std::unique_ptr<gen::Device> device_;
  std::optional<Baseline> vendor_;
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

/// For `runs` runs at a tenth of the model's speed, and for the host's work on the operands around them.
double Trials::seconds_for(double runs, double ns_per_byte) const {
  const auto bytes = static_cast<double>(gen::operand_bytes(program_));
  return (10 * runs * candidates_.front().cost + ns_per_byte * bytes) / 1e9;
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

Pairing Trials::time(std::size_t candidate, std::optional<std::size_t> rival) {
  // A kernel that hangs on a GPU holds up all who wait for it, and there a timing takes little of the host.
  const double seconds = target_.is_gpu() ? seconds_for(20, 2) : seconds_for(20);
  return json::parse(ask(json::array({"time", candidate, to_json(rival)}).dump(), seconds));
}

std::string Trials::mistake_of(std::size_t candidate) {
  return json::parse(ask(json::array({"check", candidate}).dump(), seconds_for(20)));
}

RaceResult Trials::race(std::optional<std::size_t> candidate) {
  const std::string answer =
      ask(json::array({"race", to_json(candidate)}).dump(), seconds_to_start + seconds_for(200));
  worker_.stop();
  return json::parse(answer);
}

}  // namespace kprof::bench
