#include "core/json.h"

#include <utility>

#include "reports/printers/printers.h"

namespace kprof {
namespace {

constexpr int schema_version = 1;

/// Only ASCII comes out, so no name can steer a terminal.
std::string dump(const nlohmann::ordered_json& value) {
  return value.dump(-1, ' ', true, nlohmann::ordered_json::error_handler_t::replace);
}

/// Numbers are written directly, since a sum can exceed the library's 64 bits.
std::string value_of(const Cell& cell, Unit unit) {
  if (is_empty(cell)) return "null";
  return unit == Unit::text ? dump(plain_text(cell)) : plain_text(cell);
}

}  // namespace

void print_json(const Table& batch, bool is_last, RowStream& stream) {
  std::ostream& out = stream.out;
  if (!std::exchange(stream.has_head, true))
    out << "{\"schema\":" << schema_version << ",\"view\":" << dump(batch.view) << ",\"rows\":[";
  for (std::size_t row = 0; row < batch.row_count; ++row) {
    out << (std::exchange(stream.has_rows, true) ? ",\n{" : "\n{");
    for (std::size_t column = 0; column < batch.headings.size(); ++column) {
      const Heading& heading = *batch.headings[column];
      out << (column == 0 ? "\"" : ",\"") << heading.name
          << "\":" << value_of(batch.cell(row, column), heading.unit);
    }
    out << '}';
  }
  if (!is_last) return;

  auto warnings = nlohmann::ordered_json::array();
  for (const auto& [file, counter, count, message] : batch.warnings)
    warnings.push_back({{"file", file}, {"counter", counter}, {"count", count}, {"message", message}});
  out << "\n],\"warnings\":" << dump(warnings);
  if (!batch.notes.empty()) out << ",\"notes\":" << dump(batch.notes);
  out << "}\n";
}

}  // namespace kprof
