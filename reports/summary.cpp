#include "reports/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "core/text.h"
#include "ops/kernels/short_name.h"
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

std::string device_label(const LaunchRef& ref) {
  if (ref.activity().kind == Activity::Kind::host) return "CPU";
  if (ref.launch().device == absent) return "unnamed GPU";
  const Device& device = ref.trace().devices[ref.launch().device];
  const std::string name = device.name.empty() ? "unnamed GPU" : device.name;
  const std::string architecture = name_of(device.architecture);
  return architecture.empty() ? name : fmt::format("{} ({})", name, architecture);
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
      if (seen_devices.emplace(activity.process, activity.device).second) ++devices_[device_label(ref)];
      if (ref.launch().tensor_core == TensorCoreUse::unknown)
        unknown_tensor_core_duration_ += activity.duration;
      if (!call.cost()) add_unexplained(ref);
      if (call.cost() && call.cost()->accuracy != Accuracy::exact) assumed_duration_ += activity.duration;
    }
  }
}

void Summary::add_unexplained(const LaunchRef& ref) {
  Unexplained& unexplained = unexplained_[std::get<NoCost>(*ref.call().estimate).gap];
  unexplained.duration += ref.activity().duration;
  auto op = unexplained.by_op.find(ref.op());
  if (op == unexplained.by_op.end()) op = unexplained.by_op.emplace(ref.op(), 0).first;
  op->second += ref.activity().duration;
}

std::string Summary::title() const {
  std::vector<std::string> devices;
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
  const bool only_host = counts_.begin()->first == Activity::Kind::host;
  std::string text = fmt::format("{} of {} time in {}", human_duration(whole_.duration),
                                 only_host ? "CPU" : "GPU", fmt::join(parts, ", "));
  if (only_host) return text + "; the trace has no GPU work";
  text += fmt::format("; {} on tensor cores",
                      human_share(share_of(whole_.tensor_core_duration, whole_.duration)));
  if (unknown_tensor_core_duration_ > 0) {
    text +=
        fmt::format(", {} unknown", human_share(share_of(unknown_tensor_core_duration_, whole_.duration)));
  }
  return text;
}

std::string Summary::advice(Gap gap, const Unexplained& unexplained) const {
  std::vector<std::pair<std::string, Total>> ops(unexplained.by_op.begin(), unexplained.by_op.end());
  std::ranges::stable_sort(ops, std::greater(), [](const auto& op) { return op.second; });
  std::string names;
  for (std::size_t i = 0; i < std::min<std::size_t>(ops.size(), 3); ++i)
    names += (i > 0 ? ", " : "") + ellipsize(ops[i].first, 40);
  if (ops.size() > 3) names += fmt::format(" and {} more", ops.size() - 3);

  const bool is_kineto = formats_.contains("PyTorch profiler");
  switch (gap) {
    case Gap::no_launch_record:
      return "unattributed: the launch is not in the trace; call torch.cuda.synchronize() before profiling "
             "starts";
    case Gap::outside_any_op:
      return is_kineto ? "unattributed: launched outside any op"
                       : "unattributed: launched outside any op; mark ops with "
                         "torch.autograd.profiler.emit_nvtx(record_shapes=True)";
    case Gap::graph_replay:
      return counts_.contains(Activity::Kind::graph)
                 ? "unattributed: graphs traced as a whole; record with nsys profile --cuda-graph-trace=node"
                 : "unattributed: replayed by a graph; profile a step without graphs to see its ops";
    case Gap::no_shapes:
      return fmt::format("unmodelled: no shapes; record with {}(record_shapes=True)",
                         is_kineto ? "torch.profiler.profile" : "torch.autograd.profiler.emit_nvtx");
    case Gap::no_model: return "unmodelled: no cost model for " + names;
    case Gap::missing_argument: return "unmodelled: the trace lacks an argument of " + names;
    case Gap::unexpected_arguments: return "unmodelled: unexpected arguments to " + names;
  }
  return {};
}

std::vector<std::string> Summary::gaps() const {
  std::vector<std::pair<Total, std::string>> causes;
  for (const auto& [gap, unexplained] : unexplained_)
    causes.emplace_back(unexplained.duration, advice(gap, unexplained));
  std::ranges::stable_sort(causes, std::greater());
  std::vector<std::string> lines;
  for (const auto& [duration, text] : causes) {
    lines.push_back(
        fmt::format("{:>6}  {}", human_share(share_of(duration, whole_.duration)), printable(text)));
  }
  return lines;
}

void Summary::print(const Screen& screen, std::ostream& out) const {
  const std::size_t width = screen.width.value_or(default_width);
  const Screen fitted{.width = width, .colour = screen.colour, .may_drop_columns = true};
  out << screen.bold(ellipsize(printable(title()), width)) << '\n';
  print_wrapped(overview(), width, 0, out);

  out << '\n';
  const Columns of_family =
      columns("family,calls,duration_ns,share,tflops,gbytes_per_s,tensor_core_share,modelled_share");
  print_terminal(longest_groups(families_, of_family, whole_, most_families), fitted, out);
  out << '\n';
  const Columns of_op =
      op_columns("params,duration_ns,share,tflops,gbytes_per_s,tensor_core,calls,direction");
  print_terminal(longest_groups(ops_, of_op, whole_, most_ops), fitted, out);

  std::string coverage = fmt::format("{} of the time has a cost",
                                     human_share(share_of(whole_.modelled_duration, whole_.duration)));
  if (assumed_duration_ > 0)
    coverage += fmt::format(" ({} assumed or an upper bound)",
                            human_share(share_of(assumed_duration_, whole_.duration)));
  out << '\n'
      << screen.bold(ellipsize(coverage + (unexplained_.empty() ? "." : ". The rest:"), width)) << '\n';
  for (const std::string& line : gaps()) print_wrapped(line, width, 8, out);
}

}  // namespace kprof
