#include "reports/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "core/text.h"
#include "ops/kernels/short_name.h"
#include "reports/figures.h"
#include "reports/printers/human.h"
#include "reports/views.h"

namespace kprof {
namespace {

constexpr std::size_t default_width = 120;
constexpr std::size_t most_families = 6;
constexpr std::size_t most_ops = 8;

/// A launch whose own op is unknown goes by its kernel's name.
const Column op_or_kernel{
    {"op", "Op", Unit::text, "",
     [](std::string_view name) {
       return name.starts_with("aten::") ? std::string(name.substr(6)) : short_kernel_name(name);
     }},
    [](const LaunchRef& ref) {
      const bool has_op = ref.call().op != absent && ref.call().status() != Status::unattributed;
      return has_op ? Cell(ref.op()) : find_column("kernel")->of_launch(ref);
    }};

Columns columns(std::string_view names) { return parse_columns(find_view("op"), names); }

Columns op_columns(std::string_view after_op) {
  Columns result = columns(after_op);
  result.insert(result.begin(), &op_or_kernel);
  return result;
}

double share_of(Total part, Total whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

/// The `count` groups that take the most time, without the columns that would be empty.
Table longest_groups(const Grouping& grouping, Columns shown, const Totals& whole, std::size_t count) {
  std::vector<std::size_t> rows(grouping.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, std::greater(),
                           [&](std::size_t group) { return grouping.totals(group).duration; });
  rows.resize(std::min(count, rows.size()));
  std::erase_if(shown, [&](const Column* column) {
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

/// Breaks at spaces. Further lines are indented.
void print_wrapped(std::string_view text, std::size_t width, std::size_t indent, std::ostream& out) {
  width = std::max(width, indent + 20);
  std::string rest(text);
  while (display_width(rest) > width) {
    const std::size_t space = rest.rfind(' ', width);
    if (space == std::string::npos || space <= indent) break;
    out << std::string_view(rest).substr(0, space) << '\n';
    rest.replace(0, space + 1, indent, ' ');
  }
  out << ellipsize(rest, width) << '\n';
}

}  // namespace

Summary::Summary() : families_(columns("family"), {}), ops_(op_columns("params,direction"), {}) {}

void Summary::add(const Source& source) {
  const Analysis& analysis = source.analysis;
  files_.push_back(std::filesystem::path(source.file).filename());
  formats_.insert(analysis.trace.format);
  is_synthetic_ |= analysis.trace.diagnostics.count(Anomaly::synthetic) > 0;

  std::set<std::pair<std::int64_t, std::int64_t>> seen_devices;
  for (const Call& call : analysis.calls) {
    for (const Index launch : call.launches) {
      const LaunchRef ref{&source, launch};
      const Activity& activity = ref.activity();
      whole_.add(ref);
      families_.add(ref);
      ops_.add(ref);
      ++counts_[activity.kind];
      if (seen_devices.emplace(activity.process, activity.device).second) add_device(ref);
      if (ref.launch().tensor_core == TensorCoreUse::unknown)
        unknown_tensor_core_duration_ += activity.duration;
      if (call.step != absent) in_steps_.add(ref);
      coverage_.add(ref);
    }
  }
  notes_.merge(missing_peaks(analysis));
}

void Summary::add_device(const LaunchRef& ref) {
  const Index index = ref.launch().device;
  if (index == absent) {
    devices_["CPU"] = 1;
    return;
  }
  const Device& device = ref.trace().devices[index];
  const std::string architecture = name_of(device.architecture);
  ++devices_[architecture.empty() ? device.name : fmt::format("{} ({})", device.name, architecture)];
  const std::optional<DevicePeaks>& peaks = ref.source->analysis.peaks[index];
  if (peaks && !peaks->basis.empty()) {
    notes_.insert(fmt::format("\"{}\" is not listed, so its peaks are {}; --peaks FILE overrides them",
                              device.name, peaks->basis));
  }
}

std::string Summary::title() const {
  std::vector<std::string> devices;
  devices.reserve(devices_.size());
  for (const auto& [label, count] : devices_)
    devices.push_back(count == 1 ? label : fmt::format("{} × {}", count, label));
  return fmt::format("{}{}: {}, {}", is_synthetic_ ? "SYNTHETIC " : "",
                     files_.size() == 1 ? files_.front() : counted(files_.size(), "file", "files"),
                     fmt::join(formats_, " and "), fmt::join(devices, ", "));
}

std::string Summary::overview() const {
  constexpr std::array<std::array<std::string_view, 2>, 5> nouns{
      {{"kernel", "kernels"}, {"copy", "copies"}, {"memset", "memsets"}, {"graph", "graphs"}, {"op", "ops"}}};
  std::vector<std::string> parts;
  for (const auto& [kind, count] : counts_) {
    const auto& [one, many] = nouns[static_cast<std::size_t>(kind)];
    parts.push_back(counted(count, one, many));
  }
  const bool only_host = is_host_only();
  std::string text = fmt::format("{} of {} time in {}", human_duration(whole_.duration),
                                 only_host ? "CPU" : "GPU", fmt::join(parts, ", "));
  if (only_host) return text + "; the trace has no GPU work";
  text += fmt::format("; {} on tensor cores",
                      human_share(share_of(whole_.tensor_core_duration, whole_.duration)));
  if (unknown_tensor_core_duration_ > 0) {
    text +=
        fmt::format(", {} unknown", human_share(share_of(unknown_tensor_core_duration_, whole_.duration)));
  }
  return text + utilisation();
}

std::string Summary::utilisation() const {
  const Cell mfu = figures::mfu(in_steps_, whole_);
  if (is_empty(mfu)) return "";
  const Cell hfu = figures::hfu(in_steps_, whole_);
  const Heading& heading = find_column("mfu")->heading;
  return fmt::format("; MFU {}{}", human_text(mfu, heading),
                     hfu == mfu ? "" : ", HFU " + human_text(hfu, heading));
}

void Summary::print(const Screen& screen, std::ostream& out) const {
  const std::size_t width = screen.width.value_or(default_width);
  const Screen fitted{.width = width, .colour = screen.colour, .may_drop_columns = true};
  out << screen.bold(ellipsize(printable(title()), width)) << '\n';
  print_wrapped(overview(), width, 0, out);

  const auto print_longest = [&](const Grouping& grouping, Columns shown, std::size_t count) {
    if (is_host_only())
      std::erase_if(shown, [](const Column* c) { return c->heading.name.starts_with("tensor_core"); });
    out << '\n';
    print_terminal(longest_groups(grouping, shown, whole_, count), fitted, out);
  };
  print_longest(families_,
                columns("family,calls,duration_ns,share,tflops,gbytes_per_s,efficiency,tensor_core_share,"
                        "modelled_share,bus_gbytes_per_s"),
                most_families);
  print_longest(
      ops_,
      op_columns("params,duration_ns,share,tflops,gbytes_per_s,efficiency,tensor_core,direction,calls,bound"),
      most_ops);

  out << '\n' << screen.bold(ellipsize(coverage_.headline(), width)) << '\n';
  for (const std::string& line : coverage_.details()) print_wrapped(line, width, Coverage::share_width, out);
  for (const std::string& note : notes_) print_wrapped("Note: " + printable(note), width, 2, out);
}

}  // namespace kprof
