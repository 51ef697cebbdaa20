#include "reports/pages/report_page.h"

#include <fmt/format.h>

#include <map>

#include "core/lists.h"
#include "core/text.h"
#include "reports/pages/memory_page.h"
#include "reports/pages/sentences.h"
#include "reports/pages/summary.h"
#include "reports/tables/views.h"

namespace kprof {
namespace {

constexpr std::size_t most_rows = 1000;
constexpr std::size_t most_points = 300;

/// The chart takes these, in this order.
constexpr std::string_view wall_time_columns =
    "wall_ns,compute_ns,communication_ns,copy_ns,idle_launch_ns,idle_sync_ns,idle_data_ns,idle_host_ns,idle_"
    "other_ns,unknown_ns";

/// Those that get a table. Where the page has a chart, it shows other columns than a terminal does.
const std::map<std::string_view, std::string> columns_by_view{
    {"step", fmt::format("step,{},mfu,phase,warm_up,slow,whole,peak_allocated_bytes", wall_time_columns)},
    {"rank", fmt::format("rank,{},wait_ns,late_ns,straggler,mfu", wall_time_columns)},
    {"module", ""},
    {"family", ""},
    {"op", ""},
    {"kernel", ""},
    {"range", ""}};

Query query_for(const View& view, bool has_counters = false) {
  const std::string& columns = columns_by_view.at(view.name);
  return view.schema.query(
      {.columns = columns.empty() ? view.columns_for_people(has_counters) : columns, .max_rows = most_rows});
}

struct Roof {
  std::string_view device;
  std::string_view unit;
  double tflops;
  double gbytes_per_s;
};

const SchemaOf<Roof> roof_schema(
    "roofs",
    {
        {{"device", "Device"}, [](const Roof& roof) { return Cell(roof.device); }},
        {{"unit", "Unit"}, [](const Roof& roof) { return Cell(roof.unit); }},
        {{"tflops", "TFLOP/s", Unit::rate}, [](const Roof& roof) { return Cell(roof.tflops); }},
        {{"gbytes_per_s", "GB/s", Unit::rate}, [](const Roof& roof) { return Cell(roof.gbytes_per_s); }},
    });

Table roofs_of(const Overview& overview) {
  constexpr auto units = std::to_array<std::pair<std::string_view, double Peaks::*>>(
      {{"f32", &Peaks::fp32}, {"TF32", &Peaks::tf32}, {"16-bit", &Peaks::fp16}, {"f8", &Peaks::fp8}});
  std::vector<Roof> roofs;
  for (const auto& [device, peaks] : overview.peaks) {
    for (const auto& [unit, rate] : units) {
      if (peaks.*rate > 0) roofs.push_back({device, unit, peaks.*rate, peaks.memory});
    }
  }
  return roof_schema.table(roof_schema.query(), std::move(roofs));
}

std::string caption_of(const TypicalStep& step, const Digest& digest) {
  std::string text =
      step.number == absent ? "The whole trace" : fmt::format("Step {}, one of median length", step.number);
  if (digest.files.size() == 1) return text + '.';
  return fmt::format("{}, of {}{}.", text, step.rank ? fmt::format("rank {}", *step.rank) : step.file,
                     step.in_collectives > 0 ? ", which spends the least time in collectives" : "");
}

}  // namespace

Needs report_page_needs() {
  Needs needs = summary_needs();
  needs.parts.insert(typeid(Memory));
  needs.replay.has_path = needs.replay.has_typical_step = true;
  for (const auto& [name, columns] : columns_by_view)
    find_view(name).add_needs(query_for(find_view(name)), needs);
  return needs;
}

Page report_page(const Digest& digest) {
  using enum PageSection::Kind;
  if (digest.has_only_memory()) return memory_page(digest);
  const Overview& overview = digest.overview;
  Page page{.title = summary_title(digest), .lines = summary_lines(digest)};
  page.footnotes.push_back(coverage_headline(overview.coverage));
  for (const std::string& line : coverage_details(overview)) page.footnotes.emplace_back(trim(line));
  for (const std::string& note : summary_notes(digest)) page.footnotes.push_back("Note: " + note);

  page.sections.push_back({"Advice", findings, advice_view().table(advice_view().schema.query(), digest)});

  const Job job(digest);
  if (const auto& step = digest.replays.typical_step; step && !step->rows.empty()) {
    PageSection& section = page.sections.emplace_back("Timeline", timeline);
    section.rows.notes = {caption_of(*step, digest)};
    section.step = step.get();
    for (const PricedFinding& priced : priced_findings(digest, job))
      section.finding_ids.push_back(priced.merged->finding.id());
  }
  if (!digest.replays.typical_step && job.all().steps > 0)
    page.footnotes.emplace_back("Note: a summary has no launches, so there is no timeline");
  if (job.is_faithful() && !job.has_only_bounds()) {
    const View& path = critical_path_view();
    page.sections.push_back(
        {"Critical path", table, path.table(path.schema.query({.max_rows = most_rows}), digest)});
    page.sections.front().rows.notes.resize(digest.findings.all.empty() ? 1 : 0);  // the path has them
  }

  const auto view = [&](std::string_view name) {
    return find_view(name).table(query_for(find_view(name), overview.totals["measured_duration"] > 0),
                                 digest);
  };
  const bool has_timeline = digest.windows().time.total() > 0;
  const PageSection::Kind by_window = has_timeline ? wall_time : table;
  page.sections.push_back({"Steps", by_window, view("step")});
  if (view("rank").row_count > 1) page.sections.push_back({"Ranks", by_window, view("rank")});
  if (!digest.idle.by_name.empty())
    page.sections.push_back(
        {"Idle time", table, idle_view().table(idle_view().schema.query({.max_rows = most_rows}), digest)});
  if (overview.totals["flops"] > 0 && !overview.is_host_only()) {
    page.sections.push_back(
        {"Roofline", roofline,
         longest_ops(digest, "params,direction,family,duration_ns,share,flops,bytes,tflops,efficiency",
                     most_points),
         roofs_of(overview)});
  }
  if (view("module").row_count > 1) page.sections.push_back({"Modules", table, view("module")});
  page.sections.push_back({"Families", table, view("family")});
  page.sections.push_back({"Ops", table, view("op")});
  if (!overview.is_host_only()) page.sections.push_back({"Kernels", table, view("kernel")});
  if (view("range").row_count > 1) page.sections.push_back({"Ranges", table, view("range")});
  if (!digest.memory.devices.empty()) append(page.sections, memory_sections(digest));
  return page;
}

}  // namespace kprof
