#include "parsers/rocm/run_files.h"

#include <fmt/format.h>

#include <array>
#include <string>

#include "core/text.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kernel_trace_ending = "kernel_trace.csv";

struct TraceName {
  std::string prefix;  ///< With the folder.
  std::string_view ending;
  std::string_view compression;
};

std::optional<TraceName> parse_name(const fs::path& file) {
  std::string_view name = file.native();
  std::string_view compression;
  for (const std::string_view extension : {".gz", ".zst"}) {
    if (compression.empty() && consume_suffix(name, extension)) compression = extension;
  }
  for (const std::string_view ending : {kernel_trace_ending.data(), "results.json", "results.db"}) {
    if (consume_suffix(name, ending)) return TraceName{std::string(name), ending, compression};
  }
  return std::nullopt;
}

}  // namespace

bool is_kernel_trace_csv(const fs::path& file) {
  const std::optional<TraceName> name = parse_name(file);
  return name && name->ending == kernel_trace_ending;
}

std::optional<fs::path> table_beside(const fs::path& kernel_trace, std::string_view table) {
  const std::optional<TraceName> name = parse_name(kernel_trace);
  if (!name || name->ending != kernel_trace_ending) return std::nullopt;
  return fmt::format("{}{}.csv{}", name->prefix, table, name->compression);
}

std::vector<fs::path> companions_of(const fs::path& trace) {
  constexpr std::array domains{"kernel",        "hip_api",           "hsa_api",        "marker_api",
                               "memory_copy",   "memory_allocation", "scratch_memory", "rccl_api",
                               "rocdecode_api", "rocjpeg_api",       "regions",        "domain"};
  const std::optional<TraceName> name = parse_name(trace);
  if (!name) return {};
  std::vector<fs::path> paths;
  const auto add = [&](std::string_view ending) {
    paths.emplace_back(fmt::format("{}{}{}", name->prefix, ending, name->compression));
  };
  for (const std::string domain : domains) {
    add(domain + "_stats.csv");
    if (domain != "kernel") add(domain + "_trace.csv");
  }
  for (const char* ending : {"agent_info.csv", "counter_collection.csv", "results.pftrace", "results.otf2"})
    add(ending);
  return paths;
}

bool are_named_as_one_run(const fs::path& a, const fs::path& b) {
  const std::optional<TraceName> first = parse_name(a);
  const std::optional<TraceName> second = parse_name(b);
  return first && second && first->prefix == second->prefix && first->ending != second->ending;
}

}  // namespace kprof
