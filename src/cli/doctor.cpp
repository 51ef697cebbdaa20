#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <iostream>

#include "bench/vendors/vendors.h"
#include "cli/commands.h"
#include "core/error.h"
#include "core/file.h"
#include "core/lists.h"
#include "core/scratch_folder.h"
#include "core/text.h"
#include "gen/run/compilers.h"
#include "os/child_process.h"
#include "os/code_cache.h"
#include "os/libraries.h"
#include "os/vendor_library.h"
#include "parsers/read_trace.h"
#include "record/common/file_names.h"
#include "record/common/settings.h"
#include "record/cupti/cupti_search.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

constexpr const char* general_remedy = "Mend this, and run kprof doctor again.";

struct Finding {
  std::string subject;
  std::string state;
  std::string remedy;  ///< Empty if all is well.
};

struct Diagnosis {
  std::vector<Finding> findings;
  std::string verdict;
};

constexpr const char* trial_script = R"(
import torch
print("torch:", torch.__version__)
print("cuda:", torch.version.cuda or "")
x = torch.ones(64, 64, device="cuda" if torch.cuda.is_available() else "cpu")
(x @ x).sum().item()
print("cupti:", next((line.split(None, 5)[5] for line in open("/proc/self/maps") if "/libcupti" in line), ""))
)";

/// What came of recording `trial_script`.
struct Trial {
  std::string output;
  bool saw_ops = false;
  bool saw_kernels = false;

  /// The rest of the first line that starts so.
  std::string line(std::string_view start) const {
    for (std::string_view text : split(output, '\n')) {
      if (consume_prefix(text, start)) return std::string(trim(text));
    }
    return {};
  }
};

Trial try_recording(const fs::path& python) {
  const ScratchFolder folder;
  const fs::path recording = folder.path() / "trial.sqlite";
  for (const record::Option& option : record::options()) set_environment(option.variable, "");
  run_unnoticed(
      {fs::canonical("/proc/self/exe"), "record", "-o", recording, "--", python, "-c", trial_script},
      folder.path() / "log");
  Trial trial{read_text_file(folder.path() / "log")};
  try {
    const Trace trace = std::move(read_traces(record::preferred_name(recording)).front());
    trial.saw_ops =
        std::ranges::any_of(trace.spans, [](const Span& span) { return span.arguments != absent; });
    trial.saw_kernels = !trace.activities.empty();
  } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): nothing was recorded, and the output says why
  }
  return trial;
}

Finding check_recorder() try {
  const fs::path library = recorder_library();
  const fs::path writer = record::support_folder(library) / "kprof-writer";
  if (!find_program(writer)) throw FileError("{} is missing", writer.string());
  if constexpr (KPROF_RECORDS_GPU) return {"recorder", library};
  return {"recorder", library.string() + " was built without CUDA's headers, and sees CPU ops only",
          "Install the CUDA toolkit, and build again with -DKPROF_CUDA_ROOT=FOLDER."};
} catch (const FileError& error) {
  return {"recorder", error.what(), "Build or install kprof again."};
}

Finding check_driver() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (!driver)
    return {"driver", "libcuda.so.1 was not found",
            "Install NVIDIA's driver, or start the container with its GPUs."};
  const auto call = [&]<typename... Arguments>(const char* name, Arguments... arguments) {
    auto* function = find_function<int(Arguments...)>(driver, name);
    return function ? function(arguments...) : -1;
  };
  int version = 0;
  int count = 0;
  call("cuDriverGetVersion", &version);
  const std::string state = fmt::format("for CUDA {}.{}", version / 1000, version % 1000 / 10);
  if (const int error = call("cuInit", 0U);
      error != 0 || call("cuDeviceGetCount", &count) != 0 || count == 0) {
    return {"driver", fmt::format("{}, but it finds no GPU (error {})", state, error),
            "Check nvidia-smi and CUDA_VISIBLE_DEVICES."};
  }
  std::array<char, 256> name{};
  call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), 0);
  return {"driver", fmt::format("{}, with {} x {}", state, count, name.data())};
}

Finding check_cupti(const Trial& trial) try {
  if (const std::string path = trial.line("cupti:"); !path.empty())
    return {"CUPTI", path + ", as PyTorch loads it"};
  return {"CUPTI", record::find_cupti().path};
} catch (const Error& error) {
  return {"CUPTI", error.what(), "It comes with the CUDA toolkit, and with PyTorch's CUDA wheels."};
}

Finding check_compiler() try { return {"compiler", find_compiler().front()}; } catch (const Error& error) {
  return {"compiler", error.what(), "Install g++, or set CXX. It is needed once for each PyTorch."};
}

Finding check_torch(const std::optional<fs::path>& python, const std::string& name, const Trial& trial) {
  constexpr const char* choose = "Name the interpreter that you train with: kprof doctor --python PROGRAM";
  if (!python) return {"PyTorch", fmt::format("{} was not found", name), choose};
  const std::string version = trial.line("torch:");
  if (version.empty()) return {"PyTorch", fmt::format("{} cannot import torch", python->string()), choose};
  const std::string cuda = trial.line("cuda:");
  return {"PyTorch", fmt::format("{} for {}, in {}", version, cuda.empty() ? "the CPU" : "CUDA " + cuda,
                                 python->string())};
}

Finding check_trial(const Trial& trial, bool has_gpu) {
  const std::string warning = trial.line("kprof: warning:");
  if (trial.saw_ops && (!has_gpu || (trial.saw_kernels && warning.empty())))
    return {"trial",
            trial.saw_kernels ? "recorded an op with its kernels" : "recorded an op with its arguments"};
  const std::vector<std::string_view> lines = split(trial.output, '\n');
  return {"trial",
          warning.empty() && !lines.empty() ? std::string(lines.back())
                                            : warning.substr(0, warning.find("; `kprof")),
          general_remedy};
}

std::string verdict_of(const Trial& trial, bool can_trace_gpu) {
  const bool has_full_ops = trial.saw_ops && !contains(trial.output, "emit_nvtx");
  if (trial.saw_kernels) {
    return has_full_ops ? "kprof record will see GPU kernels and PyTorch's ops, with all their arguments."
                        : "kprof record will see GPU kernels, but not all of PyTorch's arguments.";
  }
  if (has_full_ops)
    return "kprof record will see PyTorch's ops on the CPU, and no GPU work from this PyTorch.";
  if (can_trace_gpu) return "kprof record should see GPU kernels and NVTX ranges; no trial has shown it.";
  return "kprof record will see neither GPU work nor PyTorch's ops. kprof report needs none of the above.";
}

/// Looks at each thing that recording needs, and tries a recording with `python`.
Diagnosis diagnose_recording(const std::string& python) {
  const std::optional<fs::path> interpreter = find_program(python);
  const Trial trial = interpreter ? try_recording(*interpreter) : Trial();
  std::vector findings{check_recorder(), check_driver(), check_cupti(trial)};
  const bool can_trace_gpu = std::ranges::all_of(findings, &std::string::empty, &Finding::remedy);
  findings.push_back(check_compiler());
  findings.push_back(check_torch(interpreter, python, trial));
  if (findings.back().remedy.empty())
    findings.push_back(check_trial(trial, can_trace_gpu && !trial.line("cuda:").empty()));
  return {findings, verdict_of(trial, can_trace_gpu)};
}

constexpr const char* trial_source = R"(
extern "C" void kprof_trial(int* numbers) {
#pragma omp parallel for
  for (int i = 0; i < 2; ++i) numbers[i] = i;
})";

Finding finding_of(const std::string& subject, auto check) try {
  return {subject, check()};
} catch (const MissingTool& error) {
  return {subject, error.problem, error.remedy.empty() ? general_remedy : error.remedy};
} catch (const Error& error) {
  return {subject, error.what(), general_remedy};
}

Finding check_cache() try {
  return {"cache", code_folder("kernels").parent_path()};
} catch (const FileError& error) {
  return {"cache", error.what(),
          "Set KPROF_CACHE_DIR to a folder of your own, or each process will compile its code again."};
}

std::string try_compiler() {
  gen::load_function(gen::compile_for_host(trial_source, {"-std=c++17", "-fopenmp"}), "kprof_trial");
  return find_compiler().front() + ", with OpenMP";
}

std::string describe(const bench::Library& library) {
  if (const int driver = driver_major_version(); driver != 0 && driver < library.cuda_major) {
    throw MissingTool(fmt::format("{} is for CUDA {}, and the driver for CUDA {}", library.path.string(),
                                  library.cuda_major, driver),
                      "Install its wheel whose name ends in -cu12, or a later driver.");
  }
  return fmt::format("{}, in {}", library.name.substr(library.name.find(' ') + 1), library.path.string());
}

std::string try_nvrtc() {
  const gen::NvrtcVersion nvrtc = gen::nvrtc_version();
  gen::compile_for_gpu("__global__ void trial() {}", gen::parse_target("sm_80"));
  return describe({fmt::format("NVRTC {}.{}", nvrtc.major, nvrtc.minor), nvrtc.path, nvrtc.major});
}

std::string try_gpu() {
  const gen::DeviceFacts gpu = gen::open_gpu()->facts();
  return fmt::format("{}, as {}", gpu.name, gpu.target.name());
}

std::string outlook(const std::vector<Finding>& findings, std::string_view job, std::string_view needs) {
  const std::vector<Finding> missing = filtered(findings, [&](const Finding& finding) {
    return !finding.remedy.empty() && std::ranges::count(split(needs, ' '), finding.subject) > 0;
  });
  if (missing.empty()) return fmt::format("{} has all that it needs.", job);
  return fmt::format("{} lacks: {}.", job, fmt::join(transformed(missing, &Finding::subject), ", "));
}

/// Looks at each thing that gen, eval and bench need, and tries it.
Diagnosis diagnose_generator() {
  const std::vector findings{check_cache(),
                             finding_of("compiler", try_compiler),
                             finding_of("oneDNN", [] { return describe(bench::onednn_library()); }),
                             finding_of("GPU", try_gpu),
                             finding_of("NVRTC", try_nvrtc),
                             finding_of("cuBLASLt", [] { return describe(bench::cublaslt_library()); }),
                             finding_of("cuDNN", [] { return describe(bench::cudnn_library()); })};
  return {findings, fmt::format("{}\n{}\n{}\n{}", outlook(findings, "kprof gen --emit ptx or cubin", "NVRTC"),
                                outlook(findings, "kprof eval on the CPU or with --emulate", "compiler"),
                                outlook(findings, "kprof bench on the CPU", "compiler oneDNN"),
                                outlook(findings, "kprof bench on a GPU", "GPU NVRTC cuBLASLt cuDNN"))};
}

void print(std::string_view heading, const Diagnosis& diagnosis) {
  std::cout << heading << '\n';
  for (const auto& [subject, state, remedy] : diagnosis.findings) {
    std::cout << fmt::format("{:<4}{:<10}{}\n", remedy.empty() ? "ok" : "no", subject, printable(state));
    if (!remedy.empty()) std::cout << fmt::format("{:<14}{}\n", "", printable(remedy));
  }
  std::cout << diagnosis.verdict << '\n' << std::flush;
}

}  // namespace

void add_doctor_command(CLI::App& app) {
  const auto python = std::make_shared<std::string>("python3");
  CLI::App* command =
      app.add_subcommand("doctor", "Tell what is installed, what will work, and how to mend the rest");
  add_option(*command, "--python PROGRAM", *python, "The interpreter that you train with (default: python3)");
  command->footer("It records one small op, which also builds the PyTorch shim ahead of time.");
  command->callback([python] {
    print("For record:", diagnose_recording(*python));
    print("\nFor gen, eval and bench:", diagnose_generator());
  });
}

}  // namespace kprof
