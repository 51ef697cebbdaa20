#include "bench/pytorch/pytorch_race.h"

#include <fstream>

#include "bench/gpu_turn.h"
#include "bench/pytorch/python.h"
#include "core/file.h"
#include "core/json.h"
#include "core/scratch_folder.h"

// The other side is src/python/kprof/_race.py.

namespace kprof::bench {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

/// Enough for torch.compile with an empty cache on a busy machine.
constexpr double seconds_allowed = 900;

fs::path write_file(const fs::path& path, std::string_view bytes) {
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush))
    throw FileError("cannot write {} (see TMPDIR): {}", path.string(), last_system_error());
  return path;
}

json write_inputs(const gen::Program& program, const fs::path& folder) {
  json inputs = json::array();
  for (const gen::Array& array : timing_inputs(program)) {
    const fs::path file = write_file(folder / fmt::format("input{}", inputs.size()),
                                     {reinterpret_cast<const char*>(array.bytes.data()), array.bytes.size()});
    inputs.push_back({{"file", file}, {"dtype", name_of(array.type)}, {"shape", array.shape}});
  }
  return inputs;
}

json write_request(const Job& job, const std::string& schedule, const gen::DeviceFacts& device,
                   const fs::path& folder) {
  const gen::Program program = job.program();
  const Duration duration = thorough(device.target);
  return {{"op", job.op.is_built_in ? job.op.name : write_file(folder / "raced.op", job.op.text).string()},
          {"name", program.name},
          {"params", gen::parse_assignments(program.params)},
          {"all_params", program.parameters},
          {"reference", job.reference},
          {"schedule", schedule},
          {"target", device.target.name()},
          {"threads", device.target.is_gpu() ? 0 : device.target.processors},
          {"inputs", write_inputs(program, folder)},
          {"sets", sets_for(program, device)},
          {"gpu_lock", device.target.is_gpu() ? gpu_lock_file() : ""},
          {"batch_ns", duration.batch_ns},
          {"duration", {duration.seconds, duration.least_pairs, duration.most_pairs}}};
}

RaceResult result_of(const json& answer) {
  RaceResult result{.vendor = answer.at("rival"), .mistake = answer.at("mistake"), .note = answer.at("note")};
  if (!result.mistake.empty()) return result;
  const Pairing pairing = pairing_of(answer.at("generated_ns"), answer.at("rival_ns"));
  result.generated_ns = pairing.first_ns;
  result.vendor_ns = pairing.second_ns;
  result.vendor_first_ns = pairing.second_ns * answer.at("first_choice_ratio").get<double>();
  result.speedup = pairing.ratio;
  return result;
}

}  // namespace

RaceResult race_pytorch(const Job& job, const std::string& schedule, const gen::DeviceFacts& device) {
  if (!job.op.is_built_in && job.reference.empty())
    throw Unsupported("to race it against PyTorch, give --reference FILE.py");
  check_pytorch();
  const ScratchFolder scratch;
  const fs::path& folder = scratch.path();
  const fs::path request =
      write_file(folder / "request.json", json_text(write_request(job, schedule, device, folder)));
  run_python("kprof._race", {request, folder / "answer.json"}, folder, seconds_allowed);
  const json answer = json::parse(read_text_file(folder / "answer.json"));
  if (answer.contains("unsupported")) throw Unsupported("{}", answer["unsupported"].get<std::string>());
  if (answer.contains("error")) throw Error("{}", answer["error"].get<std::string>());
  return result_of(answer);
}

}  // namespace kprof::bench
