#include "reports/printers/timeline_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/lists.h"
#include "core/text.h"
#include "ops/kernels/kernel_name.h"

namespace kprof {
namespace {

using Json = nlohmann::json;

constexpr std::size_t longest_name = 80;
constexpr std::size_t most_findings = 31;  // JavaScript's bit operations have 32, with a sign

std::string title_of(const TypicalStep::Row& row, bool has_several_devices) {
  if (row.lane.is_host) return row.has_ops ? fmt::format("Thread {}", row.lane.id) : "";
  if (row.lane.device == absent) return "gloo";
  return has_several_devices ? fmt::format("GPU {}, stream {}", row.lane.device, row.lane.id)
                             : fmt::format("Stream {}", row.lane.id);
}

}  // namespace

Json timeline_json(const TypicalStep& step, std::span<const std::string> finding_ids) {
  std::vector<std::uint32_t> page_bits;
  for (const std::string& id : step.findings) {
    const auto place = static_cast<std::size_t>(std::ranges::find(finding_ids, id) - finding_ids.begin());
    page_bits.push_back(place < std::min(most_findings, finding_ids.size()) ? 1U << place : 0);
  }
  std::set<std::int64_t> devices;
  for (const TypicalStep::Row& row : step.rows) devices.insert(row.lane.device);
  devices.erase(absent);

  std::vector<std::string_view> kinds;
  Json rows = Json::array();
  for (const TypicalStep::Row& row : step.rows) {
    const bool is_bare_thread =
        row.lane.is_host && !row.has_ops && (rows.empty() || (&row)[-1].lane != row.lane);
    Json& shown = rows.emplace_back(Json{
        {"title", is_bare_thread ? fmt::format("Thread {}", row.lane.id) : title_of(row, devices.size() > 1)},
        {"boxes", Json::array()},
        {"critical", transformed(row.critical, [&](Interval time) {
           return std::array{time.start - step.time.start, time.length()};
         })}});
    for (const TypicalStep::Box& box : row.boxes) {
      if (std::ranges::count(kinds, box.kind) == 0) kinds.push_back(box.kind);
      std::uint32_t findings = 0;
      for (std::size_t i = 0; i < page_bits.size(); ++i) findings |= (box.findings >> i & 1) * page_bits[i];
      shown["boxes"].push_back({box.start - step.time.start, box.length(),
                                std::ranges::find(kinds, box.kind) - kinds.begin(), box.name, box.kernel,
                                std::lround(1000 * box.efficiency), findings, box.count,
                                box.is_of_step ? 1 : 0});
    }
  }
  const auto shortened = [](const std::string& name) {
    return ellipsize(
        printable(name.starts_with("void ") || name.size() > longest_name ? short_kernel_name(name) : name),
        longest_name);
  };
  return {{"length", step.time.length()},
          {"kinds", kinds},
          {"names", transformed(step.names, shortened)},
          {"rows", std::move(rows)}};
}

}  // namespace kprof
