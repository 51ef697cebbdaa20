#include "reports/pages/memory_page.h"

#include <fmt/format.h>

#include "core/lists.h"
#include "core/text.h"
#include "reports/pages/memory_text.h"
#include "reports/pages/summary.h"
#include "reports/tables/memory_views.h"

namespace kprof {
namespace {

constexpr std::size_t default_width = 120;
constexpr std::size_t most_rows_on_page = 1000;

/// Does any block have a name of that sort?
bool has_names(const DeviceMemory& device, std::string Holder::* name) {
  return std::ranges::any_of(device.at_peak, [&](const auto& entry) { return !(entry.first.*name).empty(); });
}

/// What is live at the peak, in each view that the trace has names for.
std::vector<PageSection> breakdowns(const Digest& digest, std::size_t most_rows) {
  std::vector<PageSection> sections{
      {.title = "Memory by kind", .rows = fullest_device_table("kind", digest, SIZE_MAX)}};
  for (const auto& [view, name] : {std::pair("module", &Holder::module), std::pair("op", &Holder::op),
                                   std::pair("source", &Holder::source)}) {
    if (has_names(digest.memory.fullest(), name))
      sections.push_back({.title = fmt::format("Memory by {}", view),
                          .rows = fullest_device_table(view, digest, most_rows)});
  }
  return sections;
}

Table devices_table(const Digest& digest, std::size_t most_rows) {
  const View& view = find_memory_view("rank");
  Table table = without_idle_columns(
      view.table(view.schema.query({.order = "peak_bytes", .max_rows = most_rows}), digest));
  table.notes.clear();
  return table;
}

bool lacks_stacks(const Digest& digest) {
  return digest.overview.formats.contains("PyTorch profiler") &&
         !has_names(digest.memory.fullest(), &Holder::module);
}

}  // namespace

void print_memory_advice(const Digest& digest, const Screen& screen, std::ostream& out) {
  const std::size_t width = screen.width.value_or(default_width);
  const auto print_line = [&](const std::string& line) {
    print_wrapped(printable("   " + line), width, 3, out);
  };
  std::size_t number = 0;
  for (const MemoryAdvice& advice : memory_advice(digest.memory.fullest())) {
    out << screen.bold(printable(
               fmt::format("{}. {}{}{}", ++number, advice.title,
                           advice.saving ? ": about " + human_bytes(*advice.saving) : "",
                           advice.cost ? ", at a cost of " + human_duration(*advice.cost) + " a step" : "")))
        << '\n';
    print_line(advice.evidence + '.');
    if (!advice.module.empty() && !contains(advice.title, advice.module)) print_line("In " + advice.module);
    if (!advice.source.empty()) print_line("At " + advice.source);
    print_line("→ " + advice.change + '.');
  }
  if (number == 0) out << "No advice: no rule finds 5% of the peak to free.\n";
}

void print_memory(const Digest& digest, const Screen& screen, std::ostream& out) {
  constexpr std::size_t most_rows = 6;
  const std::size_t width = screen.width.value_or(default_width);
  const Screen fitted{.width = width, .colour = screen.colour, .may_drop_columns = true};
  const DeviceMemory& device = digest.memory.fullest();
  out << screen.bold(ellipsize(printable(summary_title(digest)), width)) << '\n';
  for (const std::string& line : memory_lines(digest)) print_wrapped(line, width, 2, out);
  if (!memory_advice(device).empty()) print_memory_advice(digest, fitted, out << '\n');

  std::vector<Table> tables = transformed(breakdowns(digest, most_rows), &PageSection::rows);
  if (digest.memory.devices.size() > 1) tables.push_back(devices_table(digest, most_rows));
  for (Table& table : tables) {
    table.omitted_rows = 0;
    if (table.row_count > 0) print_terminal(table, fitted, out << '\n');
  }
  std::vector<std::string> notes = memory_notes(digest);
  if (lacks_stacks(digest))
    notes.emplace_back(
        "The trace has no modules, which advice on checkpointing needs; profile with with_stack=True.");
  if (!notes.empty()) out << '\n';
  for (const std::string& note : notes) print_wrapped(note, width, 2, out);
}

std::vector<PageSection> memory_sections(const Digest& digest) {
  std::vector<PageSection> sections{{"Memory", PageSection::Kind::memory_curve, memory_curve(digest)}};
  sections.front().rows.notes =
      transformed(memory_lines(digest), [](const std::string& line) { return line + '.'; });
  append(sections.front().rows.notes, memory_notes(digest));
  if (Table advice = memory_advice_view().table(memory_advice_view().schema.query(), digest);
      advice.row_count > 0)
    sections.push_back({"Advice on memory", PageSection::Kind::memory_findings, std::move(advice)});
  append(sections, breakdowns(digest, most_rows_on_page));
  if (digest.memory.fullest().steps.size() > 1)
    sections.push_back(
        {.title = "Memory by step", .rows = fullest_device_table("step", digest, most_rows_on_page)});
  if (digest.memory.devices.size() > 1)
    sections.push_back({.title = "Memory by device", .rows = devices_table(digest, most_rows_on_page)});
  return sections;
}

Page memory_page(const Digest& digest) {
  return {.title = summary_title(digest), .sections = memory_sections(digest)};
}

}  // namespace kprof
