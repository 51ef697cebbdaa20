
#include "core/json.h"

#include <memory>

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

class JsonStream : public RowStream {
 public:
  using RowStream::RowStream;

 private:
  void print_head(const Table& table) override {
    out << "{\"schema\":" << schema_version << ",\"view\":" << dump(table.view) << ",\"rows\":[";
  }

  void print_rows(const Table& table) override {
    for (std::size_t row = 0; row < table.row_count; ++row) {
      out << (row_count() + row == 0 ? "\n{" : ",\n{");
      for (std::size_t column = 0; column < table.headings.size(); ++column) {
        const Heading& heading = *table.headings[column];
        out << (column == 0 ? "\"" : ",\"") << heading.name
            << "\":" << value_of(table.cell(row, column), heading.unit);
      }
      out << '}';
    }
  }

  void print_foot(const Table& table) override {
    auto warnings = nlohmann::ordered_json::array();
    for (const auto& [file, counter, count, message] : table.warnings) {
      warnings.push_back({{"file", file}, {"counter", counter}, {"count", count}, {"message", message}});
    }
    out << "\n],\"warnings\":" << dump(warnings);
    if (!table.notes.empty()) out << ",\"notes\":" << dump(table.notes);
    out << "}\n";
  }
};

}  // namespace

std::unique_ptr<RowStream> json_stream(std::ostream& out) { return std::make_unique<JsonStream>(out); }

}  // namespace kprof
