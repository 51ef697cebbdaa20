// It compiles a kernel's own text for the emulator. The "cubin" is the path of that library. A kernel whose
// source holds the text of STAND_IN_SPILLS is said to spill.

#include <cuda.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/bench/stand_ins/device.h"

using namespace kprof::stand_in;

namespace {

std::string host_source(const std::string& source) {
  const std::size_t start = source.find("\nusing Index = ");
  const std::string body = source.substr(start, source.find("\n#ifndef __CUDACC_RTC__") - start);
  std::string text = "#include \"gen/emulator/prelude.h\"\n" + body;
  std::istringstream lines(body);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("KERNEL(") && !line.starts_with("GREEDY_KERNEL(")) continue;
    const std::size_t name = line.find(" kprof_") + 1;
    const std::size_t cluster = line.find(" CLUSTER(");
    const auto pointers = std::ranges::count(line, '*');
    const int numbers = line.find("long long rows") == std::string::npos ? 0 : 1;
    text += fmt::format(R"(
struct Compiled_{0} {{ void (*run)(Machine*, void* const*); int counts[5]; }};
[[gnu::visibility("default")]] Compiled_{0} compiled_{0}{{
    [](Machine* m, void* const* a) {{ call_kernel({0}, m, a); }}, {{{1}, {2}, {3}, {4}, {5}}}}};)",
                        line.substr(name, line.find('(', name) - name),
                        std::stoi(line.substr(line.find('(') + 1)), pointers, numbers,
                        std::ranges::count(line, ',') + 1 - pointers - numbers,
                        cluster < name ? std::stoi(line.substr(line.find('(', cluster) + 1)) : 1);
  }
  return text;
}

std::string_view log_of(const std::string& path) {
  return std::filesystem::exists(path + ".spills") ? "ptxas info : Function properties\n 16 bytes stack "
                                                     "frame, 12 bytes spill stores, 20 bytes spill loads\n"
                                                   : "";
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvrtcCreateProgram(std::string** path, const char* source, const char* /*name*/, int /*count*/,
                       const char* const* /*headers*/, const char* const* /*header_names*/) {
  return status_of(1, [&] {
    *path = new std::string(
        std::filesystem::absolute(fmt::format("kernel{}", std::hash<std::string_view>()(source))));
    std::ofstream(**path + ".cpp") << host_source(source);
    const char* mark = std::getenv("STAND_IN_SPILLS");  // NOLINT(concurrency-mt-unsafe)
    if (mark && std::strstr(source, mark)) std::ofstream(**path + ".spills") << mark;
  });
}

int nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return 0;
}
const char* nvrtcGetErrorString(int /*status*/) { return "refused by the stand-in"; }

/// Like the real one, it starts the driver for the sake of its cache.
int nvrtcCompileProgram(const std::string* path, int count, const char* const* options) {
  if (std::find(options, options + count, std::string_view("--no-cache")) == options + count) cuInit(0);
  const std::string command = fmt::format(
      "'{0}' -std=c++17 -w -fwrapv -fno-strict-aliasing -fvisibility=hidden -shared -fPIC -I'{1}' '{2}.cpp' "
      "-o '{2}'",
      KPROF_HOST_COMPILER, KPROF_SOURCES, *path);
  return std::system(command.c_str());  // NOLINT(bugprone-command-processor, concurrency-mt-unsafe)
}

int nvrtcGetCUBINSize(const std::string* path, std::size_t* size) {
  *size = path->size() + 1;
  return 0;
}
int nvrtcGetCUBIN(const std::string* path, char* cubin) {
  std::copy_n(path->c_str(), path->size() + 1, cubin);
  return 0;
}
int nvrtcGetPTXSize(const std::string* /*path*/, std::size_t* size) { return static_cast<int>(*size = 0); }
int nvrtcGetProgramLogSize(const std::string* path, std::size_t* size) {
  *size = log_of(*path).size() + 1;
  return 0;
}
int nvrtcGetProgramLog(const std::string* path, char* log) {
  *std::ranges::copy(log_of(*path), log).out = '\0';
  return 0;
}
int nvrtcDestroyProgram(std::string** path) {
  delete *path;
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
