#include "reports/tables/views.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/lists.h"
#include "reports/pages/sentences.h"

namespace kprof {
namespace {

using Group = Grouping::Group;

Table all_groups(const View& view, const Digest& digest, std::vector<RankWait> waits) {
  const Grouping& grouping = digest.groupings.at(view.name);
  Table all{view.name, view.schema.headings, grouping.groups().size()};
  all.cell = [&, waits = std::move(waits)](std::size_t row, std::size_t column) {
    return view.columns[column]->cell(grouping, grouping.groups()[row], digest.duration,
                                      waits.empty() ? RankWait() : waits[row]);
  };
  all.accuracy = [&](std::size_t row, std::size_t column) {
    return view.columns[column]->accuracy(grouping.groups()[row].totals);
  };
  return all;
}

Table group_rows(const View& view, const Query& query, const Digest& digest) {
  return select(query, all_groups(view, digest, {}));
}

Table rank_rows(const View& view, const Query& query, const Digest& digest) {
  RankComparison ranks = compare_ranks(digest);
  std::vector<RankWait> waits;
  for (const Group& group : digest.groupings.at(view.name).groups()) {
    const auto* rank = std::get_if<Total>(&group.cells.front());
    waits.push_back(rank ? ranks.waits[static_cast<std::int64_t>(*rank)] : RankWait());
  }
  Table table = select(query, all_groups(view, digest, std::move(waits)));
  table.notes = rank_notes(ranks, digest);
  return table;
}

/// The rows are the tree's nodes. Those that have launches of their own are groups too.
Table module_rows(const View& view, const Query& query, const Digest& digest) {
  const Grouping& grouping = digest.groupings.at(view.name);
  const std::vector<ModuleTree::Node>& nodes = digest.modules.nodes();
  Table all{view.name, view.schema.headings, nodes.size()};
  all.cell = [&](std::size_t row, std::size_t place) {
    const ReportColumn& column = *view.columns[place];
    const Cell path = text_cell(nodes[row].path);
    if (&column == view.keys.front()) return path;
    if (column.trait == ReportColumn::Trait::sums_subtree)
      return column.cell({nodes[row].totals, digest.duration, {}, nodes[row].repeats});
    if (const Group* own = grouping.find({path})) return column.cell(grouping, *own, digest.duration);
    return column.is_attribute() ? Cell() : column.cell({Totals(), digest.duration});
  };
  all.accuracy = [&](std::size_t row, std::size_t place) {
    const ReportColumn& column = *view.columns[place];
    const Group* own = grouping.find({text_cell(nodes[row].path)});
    return column.accuracy(own && column.trait != ReportColumn::Trait::sums_subtree ? own->totals
                                                                                    : nodes[row].totals);
  };
  if (query.is_reordered) return select(query, all);

  // A module takes at least the time of any inside it, so the longest ones always make a whole tree.
  std::vector<std::size_t> rows = rows_shown(query, all);
  digest.modules.arrange(rows);
  Table table = select(query, all, rows);
  table.tree_heading = &view.keys.front()->heading;
  for (const std::size_t row : rows) table.depths.push_back(nodes[row].depth);
  return table;
}

void refuse_column_of_other_views(std::string_view name) {
  const ReportColumn* column = find_column(trim(name));
  if (!column) return;
  std::vector<std::string_view> names;
  for (const View& view : all_views()) {
    if (std::ranges::count(view.columns, column) > 0) names.push_back(view.name);
  }
  throw UsageError("the column \"{}\" is only in --by {}", name, fmt::join(names, ", "));
}

/// The lists of columns are written as on the command line. The keys are its first columns.
View view_of(std::string_view name, std::string_view help, std::string_view keys,
             std::string_view main_columns, std::string_view order, View::Rows rows = group_rows,
             Parts parts = {}) {
  View view{name,         help, {name, {}, order, fmt::format("--by {}", name), refuse_column_of_other_views},
            main_columns, rows, std::move(parts)};
  view.columns = view.keys = columns_named(keys);
  for (const ReportColumn& column : all_columns()) {
    const bool has_it = column.views.empty() ? view.is_grouped() || column.is_of_launches()
                                             : std::ranges::count(split(column.views, ' '), name) > 0;
    if (has_it && std::ranges::count(view.keys, &column) == 0) view.columns.push_back(&column);
  }
  for (const ReportColumn* column : view.columns) view.schema.headings.push_back(&column->heading);
  return view;
}

}  // namespace

std::span<const View> all_views() {
  // clang-format off
  // The name, the help, the keys, the columns that people see, and the order.
  static const std::array views{
    view_of("op", "each op, with its params and direction", "op,params,direction",
     "op,params,duration_ns,share,calls,direction,tflops,gbytes_per_s,efficiency,tensor_core,bound,slack_ns,flops,bytes", "duration_ns"),
    view_of("kernel", "each kernel name", "kernel",
     "kernel,op,duration_ns,share,launches,tflops,gbytes_per_s,efficiency,tensor_core,slack_ns,flops,bytes", "duration_ns"),
    view_of("family", "each family of ops", "family",
     "family,calls,duration_ns,share,tflops,gbytes_per_s,efficiency,tensor_core_share,modelled_share,flops,bytes", "duration_ns"),
    view_of("module", "the tree of modules, with forward and backward side by side", "module",
     "module,repeats,tree_ns,tree_share,forward_ns,backward_ns,recompute_ns,tree_efficiency,forward_flops,backward_flops", "tree_ns", module_rows, parts_of<ModuleTree>()),
    view_of("range", "each innermost user range", "range",
     "range,duration_ns,share,forward_ns,backward_ns,recompute_ns,efficiency,tflops,gbytes_per_s,calls", "duration_ns"),
    view_of("step", "each step, with where its time went, and its MFU and HFU", "step,phase",
     "step,phase,prefill_tokens,decode_tokens,wall_ns,duration_ns,mfu,hfu,idle_ns,warm_up,slow,whole,forward_ns,backward_ns,recompute_ns,modelled_share,launches,flops", "step"),
    view_of("phase", "each phase, such as prefill and decode, with tokens a second and a step's floor", "phase",
     "phase,wall_ns,prefill_tokens,decode_tokens,tokens_per_s,floor_ns,mbu,mfu,idle_ns,duration_ns,share,modelled_share", "duration_ns"),
    view_of("rank", "each rank of a distributed job, and which the others wait for", "rank",
     "rank,wall_ns,compute_ns,communication_ns,idle_ns,wait_ns,late_ns,straggler,mfu,bus_gbytes_per_s,duration_ns,peak_allocated_bytes", "rank", rank_rows),
    view_of("timeline", "each step on each device, with idle time by cause", "rank,device,step,phase",
     "rank,device,step,wall_ns,compute_ns,communication_ns,copy_ns,idle_launch_ns,idle_sync_ns,idle_data_ns,idle_host_ns,"
     "idle_other_ns,phase,warm_up,peak_allocated_bytes", "rank,device,step"),
    view_of("source", "each line of your code that launches work", "source",
     "source,duration_ns,share,calls,op,tflops,gbytes_per_s,efficiency,module", "duration_ns"),
    view_of("launch", "each kernel, copy and memset, in order of time", "",
     "start_ns,duration_ns,kernel,op,params,flops,bytes,tensor_core,efficiency,tflops,gbytes_per_s", "", nullptr),
  };
  // clang-format on
  return views;
}

const View& find_view(std::string_view name) { return find_named(all_views(), name, "view", "--by"); }

std::string View::columns_for_people(bool has_counters) const {
  std::vector<std::string_view> names = split(main_columns, ',');
  if (has_counters && std::ranges::count(names, "tflops") > 0) {
    const std::ptrdiff_t first_columns = is_grouped() ? 4 : 5;
    names.insert(names.begin() + first_columns,
                 "flops_ratio,bytes_ratio,measured_flops,flops,measured_bytes,bytes");
  }
  return fmt::format("{}", fmt::join(names, ","));
}

bool View::needs_peaks(const Query& query) const {
  const auto needs_them = [&](std::size_t place) {
    return columns[place]->trait == ReportColumn::Trait::needs_peaks;
  };
  return !columns.empty() && std::ranges::any_of(query.needed_columns(), needs_them);
}

void View::add_needs(const Query& query, Needs& needs) const {
  merge_into(needs.parts, parts);
  needs.replay.has_path |= this == &critical_path_view();
  if (!is_grouped()) return;
  const auto shown = transformed(query.needed_columns(), [&](std::size_t place) { return columns[place]; });
  needs.groupings[name] = group_by(keys, shown);
  needs.has_slack |= std::ranges::count(shown, find_column("slack_ns")) > 0;
  needs.has_shares |= std::ranges::any_of(
      shown, [](const ReportColumn* column) { return column->heading.unit == Unit::share; });
}

Needs with_all_views(Needs needs) {
  for (const View& view : all_views()) view.add_needs(view.schema.query(), needs);
  for (const View* view : {&advice_view(), &idle_view(), &critical_path_view()}) view->add_needs({}, needs);
  needs.parts.insert(typeid(Memory));
  return needs;
}

Table table_of_launches(std::span<const LaunchRef> launches) {
  static const View& view = find_view("launch");
  Table all{view.name, view.schema.headings, launches.size()};
  all.cell = [launches](std::size_t row, std::size_t column) {
    return view.columns[column]->cell(launches[row]);
  };
  all.accuracy = [launches](std::size_t row, std::size_t column) {
    return view.columns[column]->accuracy(launches[row]);
  };
  return all;
}

}  // namespace kprof
