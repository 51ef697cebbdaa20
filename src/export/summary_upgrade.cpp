#include "export/summary_upgrade.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "core/lists.h"
#include "core/short_paths.h"
#include "core/units.h"
#include "export/digest_json.h"
#include "reports/pages/summary.h"

namespace kprof {
namespace {

using Json = nlohmann::json;
using Costs = std::map<WorkName, StepCost>;

/// The weakest accuracy of any matrix work.
Accuracy matrix_accuracy(const Json& families) {
  Accuracy weakest = Accuracy::exact;
  for (const Json& group : families) {
    const std::string name = group.at("cells").value("family", "");
    if (name == name_of(Family::gemm) || name == name_of(Family::conv) || name == name_of(Family::attention))
      weakest = std::max(weakest, group.at("totals").value("accuracy", Accuracy::exact));
  }
  return weakest;
}

/// Format 1 has one sum of matrix time for all windows, and one accuracy for all costs.
void upgrade_totals(Json& totals, Accuracy of_matrix_work) {
  for (const char* windows : {"steady", "unsteady"}) {
    Json& sums = totals[windows];
    for (const char* time : {"matrix_duration", "unrated_matrix_duration"})
      sums[time] = totals.value(time, Json(0));
    sums["compute_accuracy"] = std::min(totals.value("accuracy", Accuracy::exact), of_matrix_work);
  }
}

void upgrade_file(Json& file) {
  for (const Json& step : file.value("warm_up_steps", Json::array()))
    file["left_out"].push_back({{"step", step}, {"is_warm_up", true}});
  if (!file["diagnostics"].contains("cut_short")) return;
  for (Json& window : file.at("windows")) window["is_cut_off"] = true;  // it does not tell which
}

/// Format 1 has an op's time by step, and by kernel. Each kernel gets its share of each step, so that the
/// op's own figures stay exact.
void split_by_kernel(const WorkName& name, const Json& stored, Costs& costs) {
  StepCost rest = stored.get<StepCost>();
  const Total calls = rest.calls;
  std::size_t kernels_left = stored.at("duration_by_kernel").size();
  for (const auto& [kernel, time] : stored.at("duration_by_kernel").get<std::map<std::string, Total>>()) {
    WorkName own_name = name;
    own_name.kernel = kernel;
    StepCost own;
    const Total whole = rest.duration();
    const bool is_last = --kernels_left == 0;
    for (auto& [step, left] : rest.duration_by_step) {
      const double share = std::clamp(share_of(time, whole), 0.0, 1.0);
      own.duration_by_step[step] = is_last ? left : static_cast<Total>(share * static_cast<double>(left));
      left -= own.duration_by_step[step];
    }
    own.calls = std::exchange(rest.calls, 0);
    own.launches = calls;
    merge_into(costs[own_name], own);
  }
}

/// Earlier summaries have the sizes and the type of a piece of work as one text.
WorkName work_named(const Json& stored) {
  auto name = stored.get<WorkName>();
  if (stored.contains("dtype")) return name;
  const std::string text = name.params;
  std::vector<std::string_view> sizes;
  for (std::string_view item : split(text, ',')) {
    if (consume_prefix(item, "dtype=")) {
      name.dtype = item;
    } else if (item != "ta=1" && item != "tb=1") {
      sizes.push_back(item);
    }
  }
  name.params = fmt::to_string(fmt::join(sizes, ","));
  return name;
}

void upgrade_summary_1(Json& summary) {
  Json& groupings = summary.at("groupings");
  const Accuracy accuracy = matrix_accuracy(groupings.value("family", Json::array()));
  for (Json& groups : groupings) {
    for (Json& group : groups) upgrade_totals(group.at("totals"), accuracy);
  }
  for (Json& node : summary.at("modules")) upgrade_totals(node.at("totals"), accuracy);
  upgrade_totals(summary.at("overview").at("totals"), accuracy);
  for (Json& file : summary.at("files")) upgrade_file(file);

  groupings[std::string(steady_families)] = groupings.value("family", Json::array());
  groupings[std::string(steady_ops)] = groupings.value("op_or_kernel", Json::array());
  summary["overview"]["has_per_step_tables"] = false;
}

/// Earlier summaries have no replay, and give each finding a saving that is only a bound.
void keep_savings(Json& summary) {
  ProcessReplay replay{.has_only_bounds = true};
  for (const Json& file : summary.at("files")) {
    for (const Window& window : file.at("windows").get<std::vector<Window>>()) {
      ++replay.kept.steps;
      replay.kept.measured += static_cast<double>(window.length);
    }
  }
  replay.kept.replayed = replay.kept.measured;
  replay.all = replay.kept;
  replay.outcomes.push_back({.time = replay.kept.measured});
  for (Json& merged : summary.at("findings")) {
    Json& stored = merged.at("finding");
    stored["stake"] = stored.value("saving", Json(0));
    merged["best_stake"] = merged.value("best_saving", Json(0));
    const auto finding = stored.get<advice::Finding>();
    replay.outcomes.push_back(
        {.findings = {finding.id()}, .time = replay.kept.measured - static_cast<double>(finding.stake)});
  }
  summary["replays"] = StoredReplays{{replay}};
}

using Texts = std::vector<std::string*>;

/// Adds the texts that have this key, at any depth.
void collect(Json& json, std::string_view key, Texts& texts) {
  if (!json.is_structured()) return;
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (json.is_object() && item->is_string() && item.key() == key)
      texts.push_back(item->get_ptr<std::string*>());
    collect(*item, key, texts);
  }
}

void shorten_together(const Texts& texts, std::string_view (*path_in)(std::string_view)) {
  const auto paths = transformed(texts, [&](const std::string* text) { return std::string(path_in(*text)); });
  const ShortPaths shorten(paths);
  for (std::size_t i = 0; i < texts.size(); ++i) texts[i]->replace(0, paths[i].size(), shorten(paths[i]));
}

void shorten_details(Json& json) {
  if (json.is_string()) json = without_folders(json.get_ref<const std::string&>());
  if (!json.is_structured()) return;
  for (Json& part : json) shorten_details(part);
}

/// Earlier summaries may have the absolute paths of files and source lines.
void shorten_stored_paths(Json& digest) {
  Texts files;
  collect(digest.at("files"), "name", files);
  collect(digest, "file", files);
  shorten_together(files, [](std::string_view path) { return path; });
  Texts sources;
  collect(digest, "source", sources);
  shorten_together(sources, file_of_source);
  for (Json& file : digest.at("files")) {
    if (file.contains("diagnostics")) shorten_details(file["diagnostics"]);
  }
}

}  // namespace

void upgrade_summary(Json& summary, std::uint64_t version) {
  if (version == 1) upgrade_summary_1(summary);
  if (!summary.contains("replays")) keep_savings(summary);
  Costs costs;
  for (const Json& entry : summary.at("step_costs")) {
    if (version == 1) {
      split_by_kernel(work_named(entry.at(0)), entry.at(1), costs);
    } else {
      merge_into(costs[work_named(entry.at(0))], entry.at(1).get<StepCost>());
    }
  }
  summary["step_costs"] = costs;
  shorten_stored_paths(summary);
}

}  // namespace kprof
