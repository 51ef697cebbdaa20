#include "gen/schedule.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "gen/syntax/parameters.h"

namespace kprof::gen {
namespace {

constexpr auto fields = std::to_array<ScheduleField>({
    {"loop", &Schedule::loop,
     "The main loop: decode for low-bit weights; on a GPU also fma, mma, wgmma, decode_mma, attention, "
     "attention_mma or rows"},
    {"tile_m", &Schedule::tile_m, "Rows of one task or block"},
    {"tile_n", &Schedule::tile_n, "Columns of one task or block"},
    {"tile_k", &Schedule::tile_k, "Depth of one step"},
    {"micro_m", &Schedule::micro_m, "Rows of a CPU's register tile"},
    {"micro_n", &Schedule::micro_n, "Columns of a CPU's register tile"},
    {"warps_m", &Schedule::warps_m, "Warps down a tile"},
    {"warps_n", &Schedule::warps_n, "Warps across a tile"},
    {"warps_k", &Schedule::warps_k, "Warps that share the depth or the keys of one step"},
    {"stages", &Schedule::stages, "Steps held in shared memory"},
    {"split", &Schedule::split, "Parts of the sum, which a second kernel adds up"},
    {"order", &Schedule::order,
     "Rows of tiles (GPU) or streams (CPU) walked together; 1 walks a CPU product by rows"},
    {"pack", &Schedule::pack,
     "1 first copies operands to the layout that the loop likes best; on a CPU, 2 or 4 also puts so many "
     "bf16 or i8 in a word; on a GPU, 2 stacks the taps of a convolution with few channels"},
    {"keep_stages", &Schedule::keep_stages,
     "1 stores stages, such as padding, instead of inlining or fusing them"},
    {"stream", &Schedule::stream, "1 writes past a CPU's caches"},
    {"ping_pong", &Schedule::ping_pong,
     "1 has two warpgroups take tiles in turn, so that one's epilogue overlaps the other's products"},
    {"stream_k", &Schedule::stream_k,
     "Tiles that do not fill a last wave are each shared by about so many blocks at most, in one kernel"},
    {"cluster", &Schedule::cluster, "2 has pairs of blocks load their common operand once for both"},
});

std::string value_text(const ScheduleField& field, int value) {
  return field.member == &Schedule::loop ? loop_names[value] : std::to_string(value);
}

}  // namespace

std::span<const ScheduleField> schedule_fields() { return fields; }

std::string to_text(const Schedule& schedule) {
  std::vector<std::string> items;
  for (const ScheduleField& field : fields) {
    if (const int value = schedule.*field.member)
      items.push_back(fmt::format("{}={}", field.name, value_text(field, value)));
  }
  return fmt::to_string(fmt::join(items, ","));
}

Candidates matching_schedules(Candidates candidates, std::string_view wanted) {
  for (const auto& [name, value] : parse_assignments(wanted)) {
    const auto* field = std::ranges::find(fields, name, &ScheduleField::name);
    if (field == fields.end()) {
      const auto names = transformed(fields, &ScheduleField::name);
      throw UnknownName(name, names, "a schedule has no {}; it has: {}", name, fmt::join(names, ", "));
    }
    std::set<int> legal;
    for (const Candidate& candidate : candidates) legal.insert(candidate.schedule.*field->member);
    const auto valid = transformed(legal, [&](int each) { return value_text(*field, each); });
    std::erase_if(candidates, [&, &value = value](const Candidate& candidate) {
      return value_text(*field, candidate.schedule.*field->member) != value;
    });
    if (candidates.empty())
      throw UsageError("no legal schedule has {}={}; here it can be: {}", name, value,
                       fmt::join(valid, ", "));
  }
  return candidates;
}

}  // namespace kprof::gen
