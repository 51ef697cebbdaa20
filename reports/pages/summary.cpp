#include "reports/pages/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <iterator>

#include "core/lists.h"
#include "core/text.h"
#include "reports/pages/memory_page.h"
#include "reports/pages/sentences.h"
#include "reports/printers/human.h"
#include "reports/tables/columns.h"

namespace kprof {
namespace {

using Group = Grouping::Group;

constexpr std::size_t default_width = 120;
constexpr std::size_t most_findings = 3;

/// A serving engine's phases have little in common, so each has its own rows.
constexpr ReportColumn serving_phase{
    {"serving_phase", "Phase", Unit::text, "of a serving step"}, [](const LaunchRef& l) {
      return is_serving(l.call().phase) ? text_cell(name_of(l.call().phase)) : Cell();
    }};

ReportColumns with_phase(ReportColumns columns) {
  columns.insert(columns.begin() + 1, &serving_phase);
  return columns;
}

/// The windows that a group's sums are divided by.
Total windows_of(const Group& group, const Grouping& grouping, const Digest& digest, Total all) {
  for (const auto& [phase, totals] : digest.overview.serving) {
    if (grouping.cell(group, serving_phase.heading.name) == text_cell(name_of(phase)))
      return std::max<Total>(totals.windows().count, 1);
  }
  return all;
}

ReportColumns op_columns(std::string_view after_op) {
  ReportColumns result = columns_named(after_op);
  result.insert(result.begin(), &op_or_kernel_column());
  return result;
}

/// With steps, sums are shown per step and device.
const Heading* heading_of(const ReportColumn& column, bool has_steps) {
  static constexpr Heading time{"duration_ns", "Time/step", Unit::duration, "per step and device"};
  static constexpr Heading calls{"calls", "Calls/step", Unit::count, "per step and device"};
  static constexpr Heading flops{"flops", "FLOPs/step", Unit::flops, "per step and device"};
  static constexpr Heading bytes{"bytes", "Bytes/step", Unit::bytes, "per step and device"};
  static constexpr Heading measured_flops{"measured_flops", "Meas. FLOPs/step", Unit::flops,
                                          "per step and device"};
  static constexpr Heading measured_bytes{"measured_bytes", "DRAM/step", Unit::bytes, "per step and device"};
  for (const Heading* heading : {&time, &calls, &flops, &bytes, &measured_flops, &measured_bytes}) {
    if (has_steps && heading->name == column.heading.name) return heading;
  }
  return &column.heading;
}

/// The `count` groups that take the most time, without the columns that would be empty.
Table longest_groups(const Digest& digest, const Grouping& grouping, ReportColumns shown, std::size_t count) {
  shown = with_phase(std::move(shown));
  Total whole = 0;
  for (const Group& group : grouping.groups()) whole += group.totals["duration"];
  auto rows = transformed(grouping.groups(), [](const Group& group) { return &group; });
  std::ranges::stable_sort(rows, std::greater(), [](const Group* row) { return row->totals["duration"]; });
  rows.resize(std::min(count, rows.size()));
  const auto is_blank = [&](const ReportColumn* column, const Group* row) {
    return is_empty(column->cell(grouping, *row, whole));
  };
  std::erase_if(shown, [&](const ReportColumn* column) {
    if (digest.overview.is_host_only() && column->heading.name.starts_with("tensor_core")) return true;
    return column != shown.front() && std::ranges::all_of(rows, std::bind_front(is_blank, column));
  });

  Table table{.row_count = rows.size()};
  const bool is_per_step = digest.has_steps() && digest.overview.has_per_step_tables.holds;
  for (const ReportColumn* column : shown) table.headings.push_back(heading_of(*column, is_per_step));
  table.cell = [&digest, &grouping, whole, rows, shown, headings = table.headings,
                all = digest.windows().count](std::size_t row, std::size_t column) {
    const Cell cell = shown[column]->cell(grouping, *rows[row], whole);
    if (headings[column] == &shown[column]->heading || is_empty(cell)) return cell;
    const Total sum = std::get<Total>(cell);
    const Total windows = windows_of(*rows[row], grouping, digest, all);
    const bool is_fraction = headings[column]->unit == Unit::count && sum % windows != 0;
    return is_fraction ? Cell(share_of(sum, windows)) : Cell(sum / windows);
  };
  table.accuracy = [rows, shown](std::size_t row, std::size_t column) {
    return shown[column]->accuracy(rows[row]->totals);
  };
  return table;
}

std::string utilisation(const Totals& totals) {
  const ReportColumn& column = *find_column("mfu");
  const Cell mfu = column.cell(GroupRow{totals});
  if (is_empty(mfu)) return "";
  const Cell hfu = find_column("hfu")->cell(GroupRow{totals});
  const auto marked = [&](const Cell& cell) {
    return human_text(cell, column.heading, column.accuracy(totals));
  };
  return fmt::format("; MFU {}{}", marked(mfu), hfu == mfu ? "" : ", HFU " + marked(hfu));
}

std::string totals_line(const Digest& digest) {
  constexpr std::array<std::array<std::string_view, 2>, 5> nouns{
      {{"kernel", "kernels"}, {"copy", "copies"}, {"memset", "memsets"}, {"graph", "graphs"}, {"op", "ops"}}};
  const Overview& overview = digest.overview;
  const Totals& whole = overview.totals;
  std::vector<std::string> parts;
  for (const auto& [kind, count] : overview.counts) {
    const auto& [one, many] = nouns[static_cast<std::size_t>(kind)];
    parts.push_back(counted(count, one, many));
  }
  std::string text = fmt::format("{} of {} time in {}", human_duration(whole["duration"]),
                                 overview.is_host_only() ? "CPU" : "GPU",
                                 parts.empty() ? "no launches" : fmt::format("{}", fmt::join(parts, ", ")));
  if (overview.is_host_only())
    return text + (whole["untimed_duration"] > 0 ? "; the GPU's work is not in the trace"
                                                 : "; the trace has no GPU work");
  text += fmt::format("; {} on tensor cores",
                      human_share(share_of(whole["tensor_core_duration"], whole["duration"])));
  if (overview.unknown_tensor_core_duration > 0)
    text += fmt::format(", {} unknown",
                        human_share(share_of(overview.unknown_tensor_core_duration, whole["duration"])));
  if (100 * whole["overlap"] > whole["duration"])
    text += fmt::format("; {} overlaps within streams", human_duration(whole["overlap"]));
  if (digest.has_steps() && overview.serving.empty()) text += utilisation(whole);
  if (whole.peak_allocated != absent) text += "; peak memory " + human_bytes(whole.peak_allocated);
  return text;
}

/// Empty without counters.
std::string counters_line(const Totals& whole) {
  if (whole["measured_duration"] == 0) return "";
  const auto figure = [&](std::string_view name) {
    const ReportColumn& column = *find_column(name);
    return human_text(column.cell(GroupRow{whole}), column.heading, column.accuracy(whole));
  };
  std::vector<std::string> ratios;
  if (whole["compared_flops"] > 0) ratios.push_back(figure("flops_ratio") + " times the counted FLOPs");
  if (whole["compared_bytes"] > 0) ratios.push_back(figure("bytes_ratio") + " times the counted bytes");
  return fmt::format("Counters cover {} of the time{}", figure("measured_share"),
                     ratios.empty() ? "" : "; where it has a cost, they measure " + listed(ratios));
}

}  // namespace

Needs summary_needs() {
  Needs needs{parts_of<Overview, IdleTimes, Findings, Replays>()};
  needs.groupings = {
      {steady_families, group_by(with_phase(columns_named("family")), {})},
      {steady_ops, group_by(with_phase(op_columns("params,direction")), columns_named("family"))}};
  for (auto& [name, by] : needs.groupings) by.is_per_step = true;
  return needs;
}

std::string summary_title(const Digest& digest) {
  const Overview& overview = digest.overview;
  const auto devices = transformed(overview.devices.by_model, [](const auto& entry) {
    const auto& [model, count] = entry;
    return count == 1 || model == "CPU" ? model : fmt::format("{} × {}", count, model);
  });
  const std::string& first = digest.files.front().name;
  const bool is_one =
      std::ranges::count(digest.files, first, &Digest::File::name) == std::ssize(digest.files);
  return fmt::format("{}{}: {}{}{}", overview.is_synthetic ? "SYNTHETIC " : "",
                     is_one ? std::filesystem::path(first).filename().string()
                            : counted(digest.files.size(), "file", "files"),
                     fmt::join(overview.formats, " and "), devices.empty() ? "" : ", ",
                     fmt::join(devices, ", "));
}

std::vector<std::string> summary_notes(const Digest& digest) {
  std::vector<std::string> notes;
  append(notes, notes_on(digest.overview));
  const WindowSums windows = digest.windows();
  const auto is_whole = [](const Digest::File& file) {
    return std::ranges::all_of(file.windows, &Window::is_whole);
  };
  if (!digest.overview.is_host_only() && !std::ranges::all_of(digest.files, is_whole))
    notes.emplace_back(digest.has_steps()
                           ? "no step is whole, so the tables lack part of a step's work, and there is no MFU"
                           : "the trace lost some of its work, which the tables lack too");
  if (const Job job(digest); !digest.findings.all.empty() && !job.predicts())
    notes.push_back("the advice has no savings: " + why_no_prediction(job));
  if (5 * windows.time[Use::other] > windows.length)
    notes.emplace_back(
        "the GPU is often idle for no known cause; the trace may lack API calls or kernels, or another "
        "process may share the GPU");
  if (!digest.has_steps() && 2 * windows.time[Use::host] > windows.length)
    notes.push_back(fmt::format(
        "the host's work may happen only once; mark steps with {}, or name their ranges with --step-range",
        is_of_xla(digest.overview) ? "jax.profiler.StepTraceAnnotation" : "prof.step()"));
  return notes;
}

std::vector<std::string> summary_lines(const Digest& digest) {
  std::vector<std::string> lines{totals_line(digest)};
  append(lines, step_lines(digest));
  if (std::string line = counters_line(digest.overview.totals); !line.empty())
    lines.push_back(std::move(line));
  if (const auto stall = untold_stall(digest, most_findings)) lines.push_back(*stall);
  if (std::string verdict = straggler_line(compare_ranks(digest), digest); !verdict.empty())
    lines.push_back(printable(verdict));
  return lines;
}

Table longest_ops(const Digest& digest, std::string_view columns, std::size_t count) {
  return longest_groups(digest, digest.groupings.at(steady_ops), op_columns(columns), count);
}

void print_summary(const Digest& digest, const Screen& screen, std::ostream& out) {
  if (digest.has_only_memory()) return print_memory(digest, screen, out);
  const std::size_t width = screen.width.value_or(default_width);
  const Screen fitted{.width = width, .colour = screen.colour, .may_drop_columns = true};
  out << screen.bold(ellipsize(printable(summary_title(digest)), width)) << '\n';
  for (const std::string& line : summary_lines(digest)) print_wrapped(line, width, 2, out);

  // The tables give way to the advice, so that all of it stays on one screen.
  const bool has_advice = !digest.findings.all.empty();
  if (has_advice) {
    out << '\n';
    print_advice(digest, fitted, most_findings, 1, out);
    if (const std::size_t count = digest.findings.all.size(); count > 1) {
      const std::size_t more = count - std::min(count, most_findings);
      print_wrapped(fmt::format("--advice gives all the evidence{}",
                                more > 0 ? ", and " + counted(more, "more finding", "more findings") : ""),
                    width, 0, out);
    }
  }
  const std::array tables{
      longest_groups(digest, digest.groupings.at(steady_families),
                     columns_named("family,calls,duration_ns,share,tflops,gbytes_per_s,efficiency,"
                                   "tensor_core_share,modelled_share,bus_gbytes_per_s"),
                     has_advice ? 4 : 6),
      longest_ops(digest,
                  "params,duration_ns,share,flops_ratio,bytes_ratio,tflops,gbytes_per_s,efficiency,"
                  "tensor_core,measured_flops,measured_bytes,direction,calls,bound",
                  has_advice ? 5 : 8)};
  for (const Table& table : tables) print_terminal(table, fitted, out << '\n');

  const Overview& overview = digest.overview;
  out << '\n' << screen.bold(ellipsize(coverage_headline(overview.coverage), width)) << '\n';
  for (const std::string& line : coverage_details(overview)) print_wrapped(line, width, coverage_indent, out);
  for (const std::string& note : summary_notes(digest))
    print_wrapped("Note: " + printable(note), width, 2, out);
}

}  // namespace kprof
