#include <fmt/format.h>

#include <cmath>

#include "core/units.h"
#include "reports/pages/diff_text.h"
#include "reports/pages/sentences.h"
#include "reports/tables/schema.h"

namespace kprof {
namespace {

constexpr std::size_t most_named = 8;
constexpr double least_share = 0.002;  // of the longer step

struct Part {
  std::string name;
  Total time;
};

const SchemaOf<Part> schema("parts", {{{"name", "Part"}, [](const Part& part) { return Cell(part.name); }},
                                      {{"change_ns", "Change", Unit::time_change},
                                       [](const Part& part) { return Cell(part.time); }},
                                      {{"time_ns", "Time", Unit::duration}, [](const Part& part) {
                                         return Cell(std::max<Total>(part.time, 0));
                                       }}});

std::string label_of(const WorkName& name) {
  std::string label;
  for (const std::string& word : {name.op_class, name.kernel, name.module, name.params, name.direction}) {
    if (!word.empty()) label += (label.empty() ? "" : " ") + word;
  }
  return label.empty() ? name.family : label;
}

}  // namespace

Table parts_of_change(const Diff& diff, const Digest& before, const Digest& after) {
  const WindowSums was = before.windows();
  const WindowSums is = after.windows();
  const Total old_step = was.mean_of(was.length);
  const Total new_step = is.mean_of(is.length);
  std::vector<Part> parts{{"Before", old_step}};
  Total rest = new_step - old_step;
  const auto add = [&](std::string name, Total time) {
    if (std::abs(share_of(time, std::max(old_step, new_step))) < least_share) return false;
    parts.push_back({std::move(name), time});
    rest -= time;
    return true;
  };
  const auto change_of = [&](Use use) { return is.mean_of(is.time[use]) - was.mean_of(was.time[use]); };
  const bool are_on_gpus = was.time.total() > 0 && is.time.total() > 0;

  Total other_work = change_of(Use::compute) + change_of(Use::copy);
  for (const WorkChange& work : diff.work) {
    const bool has_own_part = are_on_gpus && work.name.family == name_of(Family::communication);
    if (parts.size() > most_named || work.verdict == Verdict::same || has_own_part) continue;
    const Total time = whole_ns(work.time.difference());
    if (add(label_of(work.name), time)) other_work -= time;
  }
  if (are_on_gpus) {
    add("other GPU work, and its overlap", other_work);
    for (const Use use :
         {Use::communication, Use::launch, Use::sync, Use::data, Use::host, Use::other, Use::unknown})
      add(std::string(words_for(use).noun), change_of(use));
  }
  if (rest != 0) parts.push_back({"all else", rest});
  parts.push_back({"After", new_step});
  return schema.table(schema.query(), std::move(parts));
}

}  // namespace kprof
