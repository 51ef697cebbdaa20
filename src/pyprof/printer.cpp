#include "pyprof/printer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/lists.h"
#include "core/text.h"

namespace kprof::pyprof {

struct Printer::Column {
  std::string_view name;
  std::string_view header;
  std::string Row::* value;
  std::size_t width;  // zero for a share of what is left
  bool is_number;
  std::string_view help;
};

namespace {

constexpr auto columns = std::to_array<Printer::Column>({
    {"idx", "Idx", &Row::idx, 7, true, "row number, from 1"},
    {"seq", "SeqId", &Row::seq, 7, false, "autograd's sequence id"},
    {"altseq", "AltSeqId", &Row::altseq, 7, false, "those of the ops inside"},
    {"tid", "TId", &Row::tid, 12, true, "launching thread"},
    {"layer", "Layer", &Row::layer, 10, false, "names from layer: ranges"},
    {"trace", "Trace", &Row::trace, 25, false, "file:line of each frame"},
    {"dir", "Direction", &Row::dir, 5, false, "fprop or bprop"},
    {"sub", "Sub", &Row::sub, 3, true, "position among the kernels of one op"},
    {"mod", "Module", &Row::mod, 15, false, "Python namespace of the op"},
    {"op", "Op", &Row::op, 15, false, "outermost marked op"},
    {"kernel", "Kernel", &Row::kernel, 0, false, "short name"},
    {"params", "Params", &Row::params, 0, false, "shapes and type"},
    {"sil", "Sil(ns)", &Row::sil, 10, true, "duration"},
    {"tc", "TC", &Row::tc, 2, false, "tensor cores: 1, 0, - (no matrix work) or na"},
    {"device", "Device", &Row::device, 3, true, "GPU"},
    {"stream", "Stream", &Row::stream, 3, true, "stream"},
    {"grid", "Grid", &Row::grid, 12, false, "x,y,z"},
    {"block", "Block", &Row::block, 12, false, "x,y,z"},
    {"flops", "FLOPs", &Row::flops, 12, true, "a multiply-add is 2"},
    {"bytes", "Bytes", &Row::bytes, 12, true, "of inputs and outputs, each element once"},
});

std::string_view last_frame(std::string_view frames) { return frames.substr(frames.find_last_of(",/") + 1); }

}  // namespace

std::vector<ColumnHelp> column_help() {
  return transformed(columns, [](const Printer::Column& each) { return ColumnHelp{each.name, each.help}; });
}

Printer::Printer(std::string_view names, bool as_csv, std::size_t width)
    : as_csv_(as_csv), is_fixed_(width > 0) {
  std::size_t needed = 0;
  std::size_t sharing = 0;
  for (const std::string_view name : split(names, ',')) {
    const auto* column = std::ranges::find(columns, to_lower(trim(name)), &Column::name);
    if (column == columns.end()) {
      const auto known = transformed(columns, &Column::name);
      throw UnknownName(trim(name), known, "there is no column \"{}\"; see --help", name);
    }
    columns_.push_back(column);
    needed += column->width;
    if (column->width == 0) ++sharing;
  }
  if (columns_.empty()) throw UsageError("-c names no column");
  if (is_fixed_ && width < needed) throw Error("the minimum width to print {} is {}", names, needed);
  if (is_fixed_ && sharing > 0) shared_width_ = (width - needed) / sharing;
}

std::string Printer::field(const Column& column, std::string_view text, bool is_header) const {
  if (as_csv_)
    return csv_quoted(text == "-" || column.is_number ? std::string(text) : spreadsheet_safe(text));
  std::string shown = printable(text.empty() ? "-" : text);
  if (!is_fixed_) return shown;
  const std::size_t width = column.width > 0 ? column.width : shared_width_;
  if (column.is_number && !is_header) return fmt::format("{:>{}}", shown, width);
  return fmt::format("{0:<{1}.{1}}", column.name == "trace" ? last_frame(shown) : shown, width);
}

void Printer::print(const std::vector<Row>& rows, std::ostream& out) const {
  const auto print_line = [&](const Row* row) {
    std::vector<std::string> fields;
    fields.reserve(columns_.size());
    for (const Column* column : columns_)
      fields.push_back(field(*column, row ? row->*column->value : column->header, !row));
    out << fmt::format("{}\n", fmt::join(fields, as_csv_ ? "," : " "));
  };
  print_line(nullptr);
  for (const Row& row : rows) print_line(&row);
}

}  // namespace kprof::pyprof
