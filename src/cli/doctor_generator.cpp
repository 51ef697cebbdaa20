#include <fmt/format.h>

#include <algorithm>

#include "bench/vendors/vendors.h"
#include "cli/doctor_checks.h"
#include "gen/run/compilers.h"
#include "os/child_process.h"
#include "os/code_cache.h"
#include "os/vendor_library.h"

namespace kprof {
namespace {

constexpr const char* trial_source = R"(
extern "C" void kprof_trial(int* numbers) {
#pragma omp parallel for
  for (int i = 0; i < 2; ++i) numbers[i] = i;
})";

constexpr const char* general_remedy = "Mend this, and run kprof doctor again.";

template <typename Check>
Finding finding_of(const std::string& subject, Check check) try {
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

std::string verdict_of(const std::vector<Finding>& findings) {
  const auto outlook = [&](std::string_view job, std::initializer_list<std::string_view> needs) {
    std::string missing;
    for (const Finding& finding : findings) {
      if (!finding.remedy.empty() && std::ranges::count(needs, finding.subject) > 0)
        missing += (missing.empty() ? "" : ", ") + finding.subject;
    }
    return missing.empty() ? fmt::format("{} has all that it needs.", job)
                           : fmt::format("{} lacks: {}.", job, missing);
  };
  return fmt::format("{}\n{}\n{}\n{}", outlook("kprof gen --emit ptx or cubin", {"NVRTC"}),
                     outlook("kprof eval on the CPU or with --emulate", {"compiler"}),
                     outlook("kprof bench on the CPU", {"compiler", "oneDNN"}),
                     outlook("kprof bench on a GPU", {"GPU", "NVRTC", "cuBLASLt", "cuDNN"}));
}

}  // namespace

Diagnosis diagnose_generator() {
  const std::vector findings{check_cache(),
                             finding_of("compiler", try_compiler),
                             finding_of("oneDNN", [] { return describe(bench::onednn_library()); }),
                             finding_of("GPU", try_gpu),
                             finding_of("NVRTC", try_nvrtc),
                             finding_of("cuBLASLt", [] { return describe(bench::cublaslt_library()); }),
                             finding_of("cuDNN", [] { return describe(bench::cudnn_library()); })};
  return {findings, verdict_of(findings)};
}

}  // namespace kprof
