#include "parsers/vendor_reports.h"

#include <fmt/ranges.h>
#include <glob.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "core/file.h"
#include "core/json_scan.h"
#include "core/lists.h"
#include "core/short_paths.h"
#include "core/text.h"
#include "os/environment.h"
#include "os/files.h"
#include "parsers/sqlite/plain_database.h"

namespace kprof {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

struct Exporter {
  std::string_view product;
  std::string_view program;
  std::string_view variable;  ///< It names the program, wherever that is.
  std::string_view magic;
  std::string_view extensions;  ///< The first is today's.
  std::string_view export_extension;
  std::string_view arguments;     ///< Without EXPORT, the export is its standard output.
  std::string_view usual_places;  ///< Patterns, besides PATH and the CUDA toolkit.
};

namespace {

constexpr Exporter nsys{
    .product = "Nsight Systems",
    .program = "nsys",
    .variable = "KPROF_NSYS",
    .magic = "NVIDIA Tegra Profiler Report",
    .extensions = ".nsys-rep .qdrep",
    .export_extension = ".sqlite",
    .arguments = "export --type sqlite --output EXPORT REPORT",
    .usual_places = "/opt/nvidia/nsight-systems/*/bin/nsys /opt/nvidia/nsight-systems-cli/*/bin/nsys"};

constexpr Exporter ncu{
    .product = "Nsight Compute",
    .program = "ncu",
    .variable = "KPROF_NCU",
    .magic = "NVR\0"sv,
    .extensions = ".ncu-rep",
    .export_extension = ".csv",
    .arguments = "--import REPORT --csv --page raw --print-units base",
    .usual_places = "/opt/nvidia/nsight-compute/*/ncu /usr/local/NVIDIA-Nsight-Compute*/ncu"};

bool has_its_extension(const Exporter& exporter, const fs::path& path) {
  return std::ranges::count(split(exporter.extensions, ' '), path.extension().native()) > 0;
}

/// The match with the highest version in its path, or nothing.
std::string newest_match(const std::string& pattern) {
  glob_t matches{};
  std::string newest;
  if (glob(pattern.c_str(), 0, nullptr, &matches) == 0) {  // NOLINT(concurrency-mt-unsafe): only for a ~
    const auto is_older = [](const char* a, const char* b) { return strverscmp(a, b) < 0; };
    newest = std::ranges::max(std::span(matches.gl_pathv, matches.gl_pathc), is_older);
  }
  globfree(&matches);
  return newest;
}

std::optional<fs::path> find_exporter(const Exporter& exporter) {
  if (const std::string chosen(environment_value(exporter.variable)); !chosen.empty())
    return find_program(chosen);
  std::vector<std::string> places{std::string(exporter.program)};
  for (const fs::path toolkit :
       {environment_value("CUDA_HOME"), environment_value("CUDA_PATH"), "/usr/local/cuda"sv}) {
    if (!toolkit.empty()) places.push_back(toolkit / "bin" / exporter.program);
  }
  append(places, transformed(split_list(exporter.usual_places, " "), newest_match));
  for (const std::string& place : places) {
    if (auto program = find_program(place)) return program;
  }
  // Nsight Compute brings an nsys of its own.
  const std::optional<fs::path> other = &exporter == &nsys ? find_exporter(ncu) : std::nullopt;
  if (!other) return std::nullopt;
  return find_program(canonical(*other).parent_path() / "host/target-linux-x64/nsys");
}

Command command_of(const Exporter& exporter, const std::string& program, const std::string& report,
                   const std::string& exported) {
  Command command{program};
  for (const std::string_view word : split(exporter.arguments, ' ')) {
    command.emplace_back(word);
    if (word == "REPORT") command.back() = report;
    if (word == "EXPORT") command.back() = exported;
  }
  return command;
}

bool prints_export(const Exporter& exporter) { return !contains(exporter.arguments, "EXPORT"); }

std::string shell_word(const fs::path& path) {
  std::string text = (path.native().starts_with('-') ? "./" : "") + path.native();
  const auto is_safe = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("/._-+", {&c, 1});
  };
  if (std::ranges::all_of(text, is_safe)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

std::string command_for_user(const Exporter& exporter, const fs::path& report) {
  const std::string exported = shell_word(usual_export(exporter, report));
  Command command = command_of(exporter, std::string(exporter.program), shell_word(report), exported);
  if (prints_export(exporter)) append(command, std::array{std::string(">"), exported});
  return fmt::format("{}", fmt::join(command, " "));
}

/// Its last lines, without progress bars. nsys complains on standard error, and ncu on standard output.
std::string complaint_in(const fs::path& output, const fs::path& errors) {
  constexpr std::size_t most_lines = 2;
  constexpr std::size_t most_columns = 400;
  std::string text = contents_of(errors);
  if (trim(text).empty()) text = contents_of(output);
  std::ranges::replace(text, '\r', '\n');
  const auto lines = filtered(transformed(split(text, '\n'), trim), [](std::string_view line) {
    return !line.empty() && !(line.starts_with('[') && line.ends_with(']')) && !line.starts_with('"');
  });
  const auto last = std::span(lines).last(std::min(lines.size(), most_lines));
  return ellipsize(without_folders(fmt::format("{}", fmt::join(last, " "))), most_columns);
}

}  // namespace

const Exporter* exporter_for(const fs::path& path, std::string_view head) {
  for (const Exporter* exporter : {&nsys, &ncu}) {
    if (head.starts_with(exporter->magic)) return exporter;
  }
  if (head.empty() || is_sqlite(head) || starts_like_json(head) ||
      head.starts_with("version https://git-lfs"))
    return nullptr;
  if (has_its_extension(nsys, path)) return &nsys;
  return has_its_extension(ncu, path) ? &ncu : nullptr;
}

bool is_installed(const Exporter& exporter) { return find_exporter(exporter).has_value(); }

fs::path usual_export(const Exporter& exporter, const fs::path& report) {
  fs::path exported = report;
  return has_its_extension(exporter, report) ? exported.replace_extension(exporter.export_extension)
                                             : exported.concat(exporter.export_extension);
}

ExportedReport::ExportedReport(const Exporter& exporter, const fs::path& report, InputStream& input) {
  // The exporter sees only plain names, since it would read options and patterns into the user's.
  const fs::path name = fs::path("report").replace_extension(
      has_its_extension(exporter, report) ? report.extension() : split(exporter.extensions, ' ').front());
  const fs::path exported = usual_export(exporter, name);
  const std::string by_hand = command_for_user(exporter, report == "-" ? name : report);
  const std::optional<fs::path> program = find_exporter(exporter);
  if (!program) {
    throw FileError("it is an {} report, and {} is not found (see {}). Export it with: {}", exporter.product,
                    exporter.program, exporter.variable, by_hand);
  }
  const std::string head = head_of(report);
  std::error_code error;
  const fs::path real = canonical(report, error);
  const bool is_plain = !error && !head.empty() && input.head().starts_with(head);  // not piped or compressed
  if (!is_plain || symlink(real.c_str(), (folder_.path() / name).c_str()) != 0)
    save_as(input, folder_.path() / name);

  const fs::path output = prints_export(exporter) ? exported : "output.log";
  const int status =
      folder_.run(command_of(exporter, absolute(*program), name, exported), output, "errors.log");
  path_ = folder_.path() / exported;
  if (const fs::space_info disk = space(folder_.path(), error); disk.capacity > 0 && disk.available == 0)
    throw FileError("its export does not fit in the temporary folder (see TMPDIR)");  // ncu would not notice
  if (status == 0 && !head_of(path_).empty()) return;
  const std::string complaint = complaint_in(folder_.path() / output, folder_.path() / "errors.log");
  throw FileError("{} {}{}; to try it yourself: {}", exporter.program,
                  status == 0 ? "exported nothing" : fmt::format("failed with status {}", status),
                  complaint.empty() ? "" : fmt::format(": \"{}\"", complaint), by_hand);
}

}  // namespace kprof
