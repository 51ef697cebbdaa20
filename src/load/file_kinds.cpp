#include "load/file_kinds.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/file.h"
#include "core/json_scan.h"
#include "core/text.h"
#include "export/summary_file.h"
#include "parsers/ncu/reader.h"
#include "parsers/sqlite/stored_trace.h"
#include "reports/tables/columns.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using Text = std::string_view;

Text first_line(Text text) { return text.substr(0, text.find('\n')); }

bool contains_any(Text text, std::initializer_list<Text> parts) {
  return std::ranges::any_of(parts, [&](Text part) { return contains(text, part); });
}

bool is_cubin(Text head) {
  constexpr std::size_t machine_offset = 18;
  return head.starts_with("\177ELF") && head.size() > machine_offset &&
         head.substr(machine_offset).starts_with("\xBE\0"sv);
}

bool is_own_json(Text head) {
  if (head.starts_with(R"({"schema":)")) return contains(first_line(head), R"(,"view":")");
  return consume_prefix(head, R"({"displayTimeUnit":"ns","traceEvents":[)") && consume_prefix(head, "\n") &&
         head.starts_with(R"({"ph":"M","name":"process_name","pid":1,"args":{"name":")");
}

/// As CSV, Markdown or a table, it begins with the names or titles of columns.
bool begins_rows(Text line) {
  const auto is_heading = [&](const ReportColumn& column) {
    const std::string title(column.heading.title);
    if (line.ends_with('\r')) return std::ranges::count(split(trim(line), ','), column.heading.name) > 0;
    return contains(line, "| " + title + " |") ||
           contains("  " + std::string(line) + "  ", "  " + title + "  ");
  };
  return std::ranges::any_of(all_columns(), is_heading) || (line.ends_with('\r') && contains(line, "_ns"));
}

/// The summary's title, advice, or what a diff says without rows.
bool begins_prose(Text head) {
  return contains_any(first_line(head), {": PyTorch profiler", ": PyTorch memory snapshot",
                                         ": kprof recording", ": Nsight Systems", ": Nsight Compute",
                                         ": nvprof", ": XLA profiler", ": PyProf", ": rocprofv3", ": rpd"}) ||
         head.starts_with("No advice: ") || contains(first_line(head), " went from ") ||
         (head.starts_with("1. ") && contains(head, "\n   → "));
}

bool is_binary(Text head) {
  return std::ranges::any_of(head, [](unsigned char c) { return c < '\a' || (c > '\r' && c < '\x1b'); }) ||
         head.starts_with("\x1F") || head.starts_with("\x28\xB5") || head.starts_with("BZh");
}

/// The CSV of Nsight Compute, nvprof and rocprof, and the first line of Nsight's own reports.
bool is_profilers_text(const fs::path& path, Text head) {
  constexpr std::array extensions{".nsys-rep", ".qdrep", ".qdstrm", ".ncu-rep"};
  return std::ranges::count(extensions, path.extension()) > 0 ||
         contains_any(head, {"==PROF==", "== NVPROF is profiling", "== Profiling result"}) ||
         contains_any(first_line(head),
                      {"NVIDIA Tegra Profiler Report", "Kernel Name", "Kernel_Name", "KernelName",
                       "Correlation_Id", "Correlation_ID", "CorrId", "Agent_Type", "TotalDurationNs"});
}

}  // namespace

FileKind kind_of_file(const fs::path& path) try {
  const std::string head = head_of(path);
  if (head.empty()) return FileKind::other;
  if (is_summary_file(path)) return FileKind::summary;
  if (is_export(head)) return FileKind::database;
  if (head.starts_with("\x93NUMPY") || is_cubin(head) || is_own_json(head)) return FileKind::result;
  if (is_binary(head) || starts_like_json(head)) return FileKind::trace;
  if (contains(head, "<title>kprof</title>") || begins_prose(head)) return FileKind::result;
  if (is_profilers_text(path, head) || is_ncu_csv(head)) return FileKind::trace;
  return begins_rows(first_line(head)) ? FileKind::result : FileKind::other;
} catch (const FileError&) {
  return FileKind::trace;
}

}  // namespace kprof
