#include "reports/tables/diff_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace kprof {
namespace {

using enum Unit;

struct Row : WorkChange {
  std::string_view scope = "work";
  std::string old_kernels;
  std::string new_kernels;
  std::string remark;
  bool is_known = true;

  bool is_work() const { return scope == "work"; }
  Cell if_known(Cell cell) const { return is_known ? cell : Cell(); }
};
using R = const Row&;

// clang-format off
const SchemaOf<Row> schema("diff", {
    {always({"scope", "Scope", text, "wall, gpu and gpu_local (without collectives) for a whole step, work for the rest"}),
     [](R r) { return Cell(r.scope); }},
    {{"op_class", "Class", text, "the op's class, or the kernel where the op is unknown"},
     [](R r) { return Cell(r.name.op_class); }},
    {{"params", "Params", text, "sizes, without the type and the transpositions"},
     [](R r) { return Cell(r.name.params); }},
    {{"direction", "Pass", text, "forward, backward or recompute"},
     [](R r) { return Cell(r.name.direction); }},
    {{"module", "Module", text, "module path, if all of the row has the same"},
     [](R r) { return Cell(r.name.module); }},
    {{"family", "Family", text, "the op's family"},
     [](R r) { return Cell(r.name.family); }},
    {{"verdict", "Verdict", text, "slower, faster, same, new or vanished"},
     [](R r) { return r.if_known(name_of(r.verdict)); }},
    {always({"before_ns", "Before", duration, "per step and device: the median for a whole step, the mean for work"}),
     [](R r) { return Cell(whole_ns(r.time.before)); }},
    {always({"after_ns", "After", duration, "per step and device"}),
     [](R r) { return Cell(whole_ns(r.time.after)); }},
    {{"change_ns", "Change", time_change, "after less before"},
     [](R r) { return r.if_known(whole_ns(r.time.after) - whole_ns(r.time.before)); }},
    {{"change", "By", share_change, "the same, over before"},
     [](R r) { return r.time.before == 0 ? Cell() : r.if_known(r.time.relative()); }},
    {{"noise_ns", "Noise", duration, "the change that the spread between steps could explain"},
     [](R r) { return r.time.noise ? whole_ns(*r.time.noise) : Cell(); }},
    {{"calls_before", "Calls before", rate, "per step and device"},
     [](R r) { return r.is_work() ? r.before.calls : Cell(); }},
    {{"calls_after", "Calls after", rate, "per step and device"},
     [](R r) { return r.is_work() ? r.after.calls : Cell(); }},
    {{"kernels_before", "Old kernels", text, "those that no longer run for it"},
     [](R r) { return Cell(r.old_kernels); }},
    {{"kernels_after", "New kernels", text, "those that did not run for it before"},
     [](R r) { return Cell(r.new_kernels); }},
    {{"remark", "Remark", text, "a change of type, kernels or calls, in a few words"},
     [](R r) { return Cell(r.remark); }},
    {{"kernel", "Kernel", text, "its short name, under --by kernel"},
     [](R r) { return Cell(r.name.kernel); }},
});
// clang-format on

std::string first_few(std::span<const std::string> kernels) {
  constexpr std::size_t most = 3;
  if (kernels.size() <= most) return fmt::to_string(fmt::join(kernels, "; "));
  return fmt::format("{}; and {} more", fmt::join(kernels.first(most), "; "), kernels.size() - most);
}

std::string remark_on(const Row& row) {
  const WorkChange::Side& was = row.before;
  const WorkChange::Side& is = row.after;
  std::vector<std::string> remarks;
  if (!was.dtypes.empty() && !is.dtypes.empty() && was.dtypes != is.dtypes)
    remarks.push_back(fmt::format("{} → {}", fmt::join(was.dtypes, "+"), fmt::join(is.dtypes, "+")));
  if (was.calls > 0 && is.calls > 0) {
    if (std::abs(is.calls - was.calls) >= 0.5)
      remarks.push_back(fmt::format("{:.0f} → {:.0f} calls", was.calls, is.calls));
    if (!row.new_kernels.empty()) remarks.push_back("now " + row.new_kernels);
    if (row.new_kernels.empty() && !row.old_kernels.empty()) remarks.push_back("without " + row.old_kernels);
  }
  return fmt::to_string(fmt::join(remarks, ", "));
}

}  // namespace

const Schema& diff_schema() { return schema; }

Table diff_table(const Diff& diff, const Query& query, DiffExtras extras) {
  std::vector<Row> rows;
  for (const StepChange& figure : diff.figures) {
    if (extras.totals)
      rows.push_back({{.verdict = figure.median.verdict(), .time = figure.median}, name_of(figure.scope)});
  }
  for (const WorkChange& work : diff.work) {
    Row row{work, "work", first_few(work.before.own_kernels), first_few(work.after.own_kernels)};
    row.remark = remark_on(row);
    if (extras.unchanged || row.verdict != Verdict::same || !row.remark.empty())
      rows.push_back(std::move(row));
  }
  for (Row& row : rows) row.is_known = diff.lossy_file.empty();
  return schema.table(query, std::move(rows));
}

}  // namespace kprof
