#include "reports/tables/memory_views.h"

#include <fmt/format.h>

#include "core/lists.h"
#include "core/units.h"
#include "reports/pages/memory_text.h"
#include "reports/tables/holder_columns.h"

namespace kprof {
namespace {

using enum Unit;
using Devices = std::span<const DeviceMemory>;

/// The blocks that one view takes as one. Its holder has only that view's keys.
struct HeldRow {
  const DeviceMemory* device;
  Holder holder;
  Total blocks = 0;
  MemoryLevel level;
};

struct StepRow {
  const DeviceMemory* device;
  std::int64_t step;
  StepMemory memory;
  std::optional<Total> at_end;
  std::optional<Total> growth;
};

struct DeviceRow {
  const DeviceMemory* device;
};

Cell known(std::int64_t figure) { return figure == absent ? Cell() : Cell(Total{figure}); }
Cell known(std::optional<Total> figure) { return figure ? Cell(*figure) : Cell(); }

template <typename Row>
std::vector<Column<Row>> after_device(const std::vector<Column<Row>>& rest) {
  std::vector<Column<Row>> columns{
      {always({"file", "File", text, "the trace"}), [](const Row& r) { return Cell(r.device->file); }},
      {{"rank", "Rank", id, "of the trace"},
       [](const Row& r) { return known(r.device->rank.value_or(absent)); }},
      {{"device", "GPU", id, "empty for the host"}, [](const Row& r) { return known(r.device->device); }}};
  append(columns, rest);
  return columns;
}

/// The columns of a row that has a `level`.
template <typename Row>
std::vector<Column<Row>> kind_columns() {
  using enum MemoryKind;
  // clang-format off
  return {
    {always({"before_trace_bytes", "Before the trace", bytes, "the part that was allocated before the trace began"}), [](const Row& r) { return Cell(r.level[before_trace]); }},
    {always({"weights_bytes", "Weights", bytes, "the part that is parameters and buffers"}), [](const Row& r) { return Cell(r.level[weights]); }},
    {always({"optimizer_state_bytes", "Optimizer state", bytes, "that an optimizer keeps between its steps"}), [](const Row& r) { return Cell(r.level[optimizer_state]); }},
    {always({"gradients_bytes", "Gradients", bytes, "that a backward pass leaves behind"}), [](const Row& r) { return Cell(r.level[gradients]); }},
    {always({"other_bytes", "Other", bytes, "that is inputs, or of no other kind"}), [](const Row& r) { return Cell(r.level[other]); }},
    {always({"activations_bytes", "Activations", bytes, "that a forward pass keeps"}), [](const Row& r) { return Cell(r.level[activations]); }},
    {always({"temporaries_bytes", "Temporaries", bytes, "that is freed within the pass that allocates it"}), [](const Row& r) { return Cell(r.level[temporaries]); }}};
  // clang-format on
}

const SchemaOf<HeldRow>& held_schema(std::string_view view) {
  static const auto schemas = [] {
    std::map<std::string_view, SchemaOf<HeldRow>> all;
    for (const std::string_view name : {"kind", "module", "op", "source", "site"}) {
      auto columns =
          filtered(holder_columns<HeldRow>(), [&](const auto& c) { return is_key(name, c.heading.name); });
      append(columns, std::vector<Column<HeldRow>>{
                          {always({"live_bytes", "Live", bytes, "at the device's peak"}),
                           [](const HeldRow& r) { return Cell(r.level.allocated()); }},
                          {always({"share", "Share", share, "of the peak"}),
                           [](const HeldRow& r) {
                             return Cell(share_of(r.level.allocated(), r.device->peak.level.allocated()));
                           }},
                          {{"blocks", "Blocks", count, "how many allocations that is"},
                           [](const HeldRow& r) { return r.blocks == 0 ? Cell() : Cell(r.blocks); }}});
      if (!is_key(name, "kind")) append(columns, kind_columns<HeldRow>());
      all.try_emplace(name, "memory", after_device(columns));
    }
    return all;
  }();
  return schemas.at(view);
}

// clang-format off
const SchemaOf<StepRow> step_schema("memory", after_device<StepRow>({
    {always({"step", "Step", id, "its number"}), [](const StepRow& r) { return known(r.step); }},
    {always({"peak_bytes", "Peak", bytes, "the most that was allocated"}), [](const StepRow& r) { return Cell(r.memory.peak); }},
    {{"reserved_bytes", "Reserved", bytes, "the most that the allocator had from the driver"}, [](const StepRow& r) { return known(r.memory.reserved); }},
    {{"end_bytes", "At its end", bytes, "what was still allocated at the end of the step"}, [](const StepRow& r) { return known(r.at_end); }},
    {{"growth_bytes", "Growth", bytes_change, "since the end of the step before; of a device, per step, if it keeps growing"}, [](const StepRow& r) { return known(r.growth); }},
}));

template <Total Segments::* figure>
Cell of_segments(const DeviceRow& r) { return r.device->segments ? Cell((*r.device->segments).*figure) : Cell(); }

const SchemaOf<DeviceRow> device_schema("memory", after_device<DeviceRow>({
    {always({"peak_bytes", "Peak", bytes}), [](const DeviceRow& r) { return Cell(r.device->peak.level.allocated()); }},
    {{"reserved_bytes", "Reserved", bytes}, [](const DeviceRow& r) { return known(r.device->most_reserved); }},
    {{"capacity_bytes", "Capacity", bytes, "the size of the device's memory"}, [](const DeviceRow& r) { return r.device->capacity > 0 ? known(r.device->capacity) : Cell(); }},
    {{"peak_step", "In step", id, "that has the peak"}, [](const DeviceRow& r) { return known(r.device->peak.level.step); }},
    {{"growth_bytes", "Growth", bytes_change}, [](const DeviceRow& r) { return known(r.device->growth()); }},
    {{"failed_bytes", "Failed", bytes, "the size of the last allocation that found no room"}, [](const DeviceRow& r) { return r.device->failure ? Cell(r.device->failure->bytes) : Cell(); }},
    {{"segments", "Segments", count, "that the allocator had when a snapshot was taken"}, of_segments<&Segments::count>},
    {{"segments_bytes", "Their size", bytes, "what was reserved then"}, of_segments<&Segments::reserved>},
    {{"in_use_bytes", "In use", bytes, "what was allocated then"}, of_segments<&Segments::allocated>},
}));

const SchemaOf<MemoryAdvice> advice_schema("memory_advice", {
    {always({"rule", "Rule", text, "growth, fragmentation, checkpoint or optimizer"}), [](const MemoryAdvice& a) { return Cell(a.rule); }},
    {always({"title", "Finding", text, "what is wrong"}), [](const MemoryAdvice& a) { return Cell(a.title); }},
    {{"saving_bytes", "Frees about", bytes, "how much lower the peak would be"}, [](const MemoryAdvice& a) { return known(a.saving); }},
    {{"cost_ns", "Costs about", duration, "the time that the change adds to a step"}, [](const MemoryAdvice& a) { return known(a.cost); }},
    {always({"evidence", "Evidence", text, "from the fullest device"}), [](const MemoryAdvice& a) { return Cell(a.evidence); }},
    {always({"change", "Change", text, "what to do"}), [](const MemoryAdvice& a) { return Cell(a.change); }},
    {{"module", "Module", text, "that it is about"}, [](const MemoryAdvice& a) { return Cell(a.module); }},
    {{"source", "Source", text, "likewise the line"}, [](const MemoryAdvice& a) { return Cell(a.source); }},
});
// clang-format on

Table held_table(std::string_view view, const Query& query, Devices devices) {
  std::vector<HeldRow> rows;
  for (const DeviceMemory& device : devices) {
    std::map<Holder, HeldRow> by_key;
    for (const auto& [holder, held] : device.at_peak) {
      const Holder key = key_in(view, holder);
      HeldRow& row = by_key.try_emplace(key, &device, key).first->second;
      row.blocks += held.blocks;
      row.level.by_kind[static_cast<std::size_t>(holder.kind)] += held.bytes;
    }
    auto own = transformed(by_key, [](const auto& entry) { return entry.second; });
    std::ranges::stable_sort(own, std::greater(), [](const HeldRow& row) { return row.level.allocated(); });
    append(rows, own);
  }
  return held_schema(view).table(query, std::move(rows));
}

Table step_table(const Query& query, Devices devices) {
  std::vector<StepRow> rows;
  for (const DeviceMemory& device : devices) {
    const std::map<std::int64_t, Total> ends = device.step_ends();
    for (const auto& [step, memory] : device.steps) {
      StepRow& row = rows.emplace_back(&device, step, memory);
      if (!ends.contains(step)) continue;
      row.at_end = memory.at_end;
      if (step > 0 && ends.contains(step - 1)) row.growth = memory.at_end - ends.at(step - 1);
    }
  }
  return step_schema.table(query, std::move(rows));
}

Table table_of(std::string_view view, const Query& query, Devices devices) {
  if (view == "step") return step_table(query, devices);
  if (view != "rank") return held_table(view, query, devices);
  return device_schema.table(query,
                             transformed(devices, [](const DeviceMemory& d) { return DeviceRow{&d}; }));
}

Table rows_of(const View& view, const Query& query, const Digest& digest) {
  Table table = table_of(view.name, query, digest.memory.devices);
  table.notes = memory_notes(digest);
  return table;
}

View view_of(std::string_view name, std::string_view help, const Schema& schema) {
  View view{name, help, schema, "all", rows_of, parts_of<Memory, ModuleTree>()};
  view.schema.label = fmt::format("--memory --by {}", name);
  return view;
}

}  // namespace

std::span<const View> memory_views() {
  static const std::array views{
      view_of("site", "what is live at the peak, by kind, module, op and line together", held_schema("site")),
      view_of("kind", "the same by kind", held_schema("kind")),
      view_of("module", "by module, split into kinds", held_schema("module")),
      view_of("op", "likewise by op", held_schema("op")),
      view_of("source", "likewise by line of your code", held_schema("source")),
      view_of("step", "each step's peak, and what it leaves behind", step_schema),
      view_of("rank", "each device's peak", device_schema)};
  return views;
}

const View& find_memory_view(std::string_view name) {
  return find_named(memory_views(), name, "view of memory", "with --memory, --by");
}

const View& memory_advice_view() {
  constexpr View::Rows rows = [](const View&, const Query& query, const Digest& digest) {
    return advice_schema.table(query, digest.memory.devices.empty() ? std::vector<MemoryAdvice>()
                                                                    : memory_advice(digest.memory.fullest()));
  };
  static const View view{"memory_advice", "", advice_schema, "all", rows, parts_of<Memory, ModuleTree>()};
  return view;
}

std::vector<const Heading*> memory_headings() {
  std::vector<const Heading*> all;
  for (const View& view : memory_views()) {
    for (const Heading* heading : view.schema.headings) {
      if (std::ranges::count(all, heading->name, &Heading::name) == 0) all.push_back(heading);
    }
  }
  return all;
}

Table fullest_device_table(std::string_view view, const Digest& digest, std::size_t most_rows) {
  const Query query = find_memory_view(view).schema.query({.max_rows = most_rows});
  return without_idle_columns(table_of(view, query, {&digest.memory.fullest(), 1}));
}

Table memory_curve(const Digest& digest) {
  struct Point {
    MemoryLevel level;
    bool has_clock;
  };
  static const SchemaOf<Point> schema("curve", [] {
    std::vector<Column<Point>> columns{
        {{"time", "Time", duration},
         [](const Point& p) {
           return p.has_clock ? Cell(Total{std::max<Nanoseconds>(p.level.time, 0)}) : Cell();
         }},
        {{"step", "Step", id}, [](const Point& p) { return known(p.level.step); }},
        {{"reserved", "Reserved", bytes}, [](const Point& p) { return known(p.level.reserved); }},
        {{"allocated", "Allocated", bytes}, [](const Point& p) { return Cell(p.level.allocated()); }}};
    append(columns, kind_columns<Point>());
    return columns;
  }());
  const DeviceMemory& device = digest.memory.fullest();
  return schema.all(
      transformed(device.curve, [&](const MemoryLevel& level) { return Point{level, device.has_clock}; }));
}

Table without_idle_columns(Table table) {
  const auto varies = [&](std::size_t column, const Cell& usual) {
    for (std::size_t row = 0; row < table.row_count; ++row) {
      if (const Cell cell = table.cell(row, column); cell != usual && !is_empty(cell)) return true;
    }
    return false;
  };
  if (table.row_count == 0) return table;
  std::vector<std::size_t> kept;
  for (std::size_t column = 0; column < table.headings.size(); ++column) {
    const std::string_view name = table.headings[column]->name;
    const bool names_device = name == "file" || name == "rank" || name == "device";
    if (name == "before_trace_bytes" || (name == "file" && varies(column + 1, table.cell(0, column + 1))))
      continue;
    const bool is_part = name.ends_with("_bytes") &&
                         std::ranges::count(memory_kind_names, name.substr(0, name.rfind('_'))) > 0;
    if (varies(column, names_device ? table.cell(0, column) : Cell(Total{is_part ? 0 : absent})))
      kept.push_back(column);
  }
  table.headings = transformed(kept, [&](std::size_t column) { return table.headings[column]; });
  table.cell = [kept, cell = table.cell](std::size_t row, std::size_t column) {
    return cell(row, kept[column]);
  };
  return table;
}

}  // namespace kprof
