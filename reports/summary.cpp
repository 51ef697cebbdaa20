#include "reports/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "core/text.h"
#include "reports/advice_views.h"
#include "reports/figures.h"
#include "reports/printers/human.h"
#include "reports/stragglers.h"

namespace kprof {
namespace {

constexpr std::size_t default_width = 120;
constexpr std::size_t most_findings = 3;
constexpr std::string_view named_ops = "op_or_kernel";

Columns columns_named(std::string_view names) { return parse_columns(find_view("op"), names); }

Columns op_columns(std::string_view after_op) {
  Columns result = columns_named(after_op);
  result.insert(result.begin(), &op_or_kernel_column());
  return result;
}

/// The `count` groups that take the most time, without the columns that would be empty.
Table longest_groups(const Digest& digest, const Grouping& grouping, Columns shown, std::size_t count) {
  const Totals& whole = digest.overview.totals;
  std::vector<std::size_t> rows(grouping.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, std::greater(),
                           [&](std::size_t group) { return grouping.totals(group).duration; });
  rows.resize(std::min(count, rows.size()));
  std::erase_if(shown, [&](const Column* column) {
    if (digest.overview.is_host_only() && column->heading.name.starts_with("tensor_core")) return true;
    return column != shown.front() && std::ranges::all_of(rows, [&](std::size_t row) {
             return is_empty(grouping.cell(row, *column, whole));
           });
  });
  Table table{.row_count = rows.size()};
  for (const Column* column : shown) table.headings.push_back(&column->heading);
  table.cell = [&grouping, &whole, rows, shown](std::size_t row, std::size_t column) {
    return grouping.cell(rows[row], *shown[column], whole);
  };
  return table;
}

std::string utilisation(const Totals& totals) {
  const Cell mfu = figures::mfu(totals, totals);
  if (is_empty(mfu)) return "";
  const Cell hfu = figures::hfu(totals, totals);
  const Heading& heading = find_column("mfu")->heading;
  return fmt::format("; MFU {}{}", human_text(mfu, heading),
                     hfu == mfu ? "" : ", HFU " + human_text(hfu, heading));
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
  std::string text = fmt::format("{} of {} time in {}", human_duration(whole.duration),
                                 overview.is_host_only() ? "CPU" : "GPU",
                                 parts.empty() ? "no launches" : fmt::format("{}", fmt::join(parts, ", ")));
  if (overview.is_host_only()) return text + "; the trace has no GPU work";
  text +=
      fmt::format("; {} on tensor cores", human_share(share_of(whole.tensor_core_duration, whole.duration)));
  if (overview.unknown_tensor_core_duration > 0)
    text += fmt::format(", {} unknown",
                        human_share(share_of(overview.unknown_tensor_core_duration, whole.duration)));
  if (digest.has_steps()) text += utilisation(whole);
  if (whole.peak_allocated != absent) text += "; peak memory " + human_bytes(whole.peak_allocated);
  return text;
}

std::string steps_phrase(const Digest& digest, const WindowSums& windows) {
  const std::string length = human_duration(windows.length / windows.count);
  if (!digest.has_steps()) return fmt::format("No steps are marked; the trace spans {}", length);
  std::set<std::int64_t> steps;
  std::set<std::int64_t> warm_up;
  for (const Digest::File& file : digest.files) {
    for (const Window& window : file.windows) steps.insert(window.step);
    warm_up.insert(file.warm_up_steps.begin(), file.warm_up_steps.end());
  }
  const std::string left_out = warm_up.empty()
                                   ? ""
                                   : fmt::format(", without warm-up step{} {}", warm_up.size() > 1 ? "s" : "",
                                                 fmt::join(warm_up, ", "));
  return steps.size() == 1 ? fmt::format("The step takes {}{}", length, left_out)
                           : fmt::format("A step takes {} (mean of {}{})", length, steps.size(), left_out);
}

/// Parts under half a percent are left to `--by timeline`.
std::string wall_time_line(const Digest& digest, const WindowSums& windows) {
  constexpr std::array<std::string_view, use_names.size()> labels{
      "compute", "exposed communication", "exposed copies",  "launch-bound",
      "syncs",   "data loading",          "other host work", "other"};
  std::vector<std::string> busy;
  std::vector<std::string> idle;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const double share = share_of(windows.time.parts[i], windows.length);
    if (share >= 0.005 || i == 0)
      (static_cast<Use>(i) < Use::launch ? busy : idle)
          .push_back(fmt::format("{} {}", human_share(share), labels[i]));
  }
  return fmt::format("{}: {}, {} idle{}", steps_phrase(digest, windows), fmt::join(busy, ", "),
                     human_share(share_of(windows.time.idle(), windows.length)),
                     idle.empty() || 20 * windows.time.idle() < windows.length
                         ? ""
                         : fmt::format(" ({})", fmt::join(idle, ", ")));
}

}  // namespace

Needs summary_needs() {
  Needs needs{.overview = true, .advice = true};
  needs.add_view(find_view("family"), {});
  needs.groupings[named_ops] = {op_columns("params,direction"), columns_named("family")};
  return needs;
}

std::string summary_title(const Digest& digest) {
  const Overview& overview = digest.overview;
  std::vector<std::string> devices;
  devices.reserve(overview.devices.size());
  for (const auto& [label, count] : overview.devices)
    devices.push_back(count == 1 || label == "CPU" ? label : fmt::format("{} × {}", count, label));
  return fmt::format("{}{}: {}, {}", overview.is_synthetic ? "SYNTHETIC " : "",
                     digest.files.size() == 1
                         ? std::filesystem::path(digest.files.front().name).filename().string()
                         : counted(digest.files.size(), "file", "files"),
                     fmt::join(overview.formats, " and "), fmt::join(devices, ", "));
}

std::vector<std::string> summary_notes(const Digest& digest) {
  std::vector<std::string> notes(digest.overview.notes.begin(), digest.overview.notes.end());
  const WindowSums windows = digest.windows();
  if (5 * windows.time[Use::other] > windows.length)
    notes.emplace_back(
        "the GPU is often idle with work queued; another process may share it, or the trace may lack "
        "kernels");
  if (!digest.has_steps() && 2 * windows.time[Use::host] > windows.length)
    notes.emplace_back(
        "the host's work may be start-up; mark steps with prof.step(), or with ranges named \"step N\"");
  return notes;
}

std::vector<std::string> summary_lines(const Digest& digest) {
  std::vector<std::string> lines{totals_line(digest)};
  if (const WindowSums windows = digest.windows(); windows.time.total() > 0)
    lines.push_back(wall_time_line(digest, windows));
  if (std::string verdict = compare_ranks(digest).verdict; !verdict.empty())
    lines.push_back(printable(verdict));
  return lines;
}

Table longest_ops(const Digest& digest, std::string_view columns, std::size_t count) {
  return longest_groups(digest, digest.groupings.at(named_ops), op_columns(columns), count);
}

void print_summary(const Digest& digest, const Screen& screen, std::ostream& out) {
  const std::size_t width = screen.width.value_or(default_width);
  const Screen fitted{.width = width, .colour = screen.colour, .may_drop_columns = true};
  out << screen.bold(ellipsize(printable(summary_title(digest)), width)) << '\n';
  for (const std::string& line : summary_lines(digest)) print_wrapped(line, width, 2, out);

  // The tables give way to the advice, so that all of it stays on one screen.
  const bool has_advice = !digest.findings.empty();
  if (has_advice) {
    out << '\n';
    print_advice(digest, fitted, most_findings, 1, out);
    if (digest.findings.size() > 1) {
      const std::size_t more = digest.findings.size() - std::min(digest.findings.size(), most_findings);
      print_wrapped(fmt::format("--advice gives all the evidence{}",
                                more > 0 ? ", and " + counted(more, "more finding", "more findings") : ""),
                    width, 0, out);
    }
  }
  out << '\n';
  print_terminal(longest_groups(digest, digest.groupings.at("family"),
                                columns_named("family,calls,duration_ns,share,tflops,gbytes_per_s,efficiency,"
                                              "tensor_core_share,modelled_share,bus_gbytes_per_s"),
                                has_advice ? 4 : 6),
                 fitted, out);
  out << '\n';
  print_terminal(
      longest_ops(digest,
                  "params,duration_ns,share,tflops,gbytes_per_s,efficiency,tensor_core,direction,calls,bound",
                  has_advice ? 5 : 8),
      fitted, out);

  const Overview& overview = digest.overview;
  out << '\n' << screen.bold(ellipsize(overview.coverage.headline(), width)) << '\n';
  for (const std::string& line : overview.coverage.details())
    print_wrapped(line, width, Coverage::share_width, out);
  for (const std::string& note : summary_notes(digest))
    print_wrapped("Note: " + printable(note), width, 2, out);
}

}  // namespace kprof
