#include <fmt/format.h>

#include <algorithm>

#include "bench/vendors/vendors.h"
#include "cli/doctor.h"
#include "core/lists.h"
#include "core/text.h"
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

std::string outlook(const std::vector<Finding>& findings, std::string_view job, std::string_view needs) {
  const std::vector<Finding> missing = filtered(findings, [&](const Finding& finding) {
    return !finding.remedy.empty() && std::ranges::count(split(needs, ' '), finding.subject) > 0;
  });
  if (missing.empty()) return fmt::format("{} has all that it needs.", job);
  return fmt::format("{} lacks: {}.", job, fmt::join(transformed(missing, &Finding::subject), ", "));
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
  return {findings, fmt::format("{}\n{}\n{}\n{}", outlook(findings, "kprof gen --emit ptx or cubin", "NVRTC"),
                                outlook(findings, "kprof eval on the CPU or with --emulate", "compiler"),
                                outlook(findings, "kprof bench on the CPU", "compiler oneDNN"),
                                outlook(findings, "kprof bench on a GPU", "GPU NVRTC cuBLASLt cuDNN"))};
}

}  // namespace kprof
