#include "parsers/input/csv_table.h"

#include <csv.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <new>

#include "core/text.h"
#include "parsers/record_limits.h"

namespace kprof {
namespace {

constexpr std::size_t max_columns = 100'000;
constexpr std::size_t missing = SIZE_MAX;

}  // namespace

/// Gathers one row's cells from libcsv.
class CsvTable::Splitter {
 public:
  explicit Splitter(char separator) {
    csv_init(&parser_, CSV_REPALL_NL);
    csv_set_delim(&parser_, separator);
    csv_set_blk_size(&parser_, 64 << 10);
  }
  ~Splitter() { csv_free(&parser_); }
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;

  /// Starts a row, or goes on with one that is open.
  void add_line(std::string_view line) {
    if (!is_open_) {
      bytes_ = 0;
      text_.clear();
      ends_.clear();
    }
    is_open_ = true;
    bytes_ += line.size() + 1;
    for (const std::string_view part : {line, std::string_view("\n")}) {
      if (csv_parse(&parser_, part.data(), part.size(), end_cell, end_row, this) != part.size())
        throw std::bad_alloc();
    }
  }

  /// The last line ended inside quotes.
  bool is_open() const { return is_open_; }
  bool is_blank() const { return text_.empty(); }
  std::size_t bytes() const { return bytes_; }
  std::size_t size() const { return ends_.size(); }

  std::string_view operator[](std::size_t cell) const {
    if (cell >= size()) return {};
    const std::size_t start = cell == 0 ? 0 : ends_[cell - 1];
    return std::string_view(text_).substr(start, ends_[cell] - start);
  }

  std::vector<std::string> cells() const {
    std::vector<std::string> cells;
    cells.reserve(size());
    for (std::size_t cell = 0; cell < size(); ++cell) cells.emplace_back((*this)[cell]);
    return cells;
  }

 private:
  static void end_cell(void* text, std::size_t size, void* splitter) {
    Splitter& self = *static_cast<Splitter*>(splitter);
    if (self.size() > max_columns) return;
    self.text_ += trim({static_cast<const char*>(text), size});
    self.ends_.push_back(self.text_.size());
  }
  static void end_row(int /*terminator*/, void* splitter) {
    static_cast<Splitter*>(splitter)->is_open_ = false;
  }

  csv_parser parser_{};
  std::string text_;
  std::vector<std::size_t> ends_;
  std::size_t bytes_ = 0;
  bool is_open_ = false;
};

std::unique_ptr<CsvTable::Splitter> CsvTable::split_header(std::string_view line, Names key_columns) {
  const std::string folded = to_lower(line);
  if (!std::ranges::all_of(key_columns, [&](auto name) { return contains(folded, to_lower(name)); }))
    return nullptr;
  for (const char separator : {',', ';', '\t'}) {
    auto splitter = std::make_unique<Splitter>(separator);
    splitter->add_line(line);
    const std::vector<std::string> cells = splitter->cells();
    const auto is_there = [&](std::string_view name) {
      return std::ranges::any_of(cells, [&](const auto& cell) { return equal_ignoring_case(cell, name); });
    };
    if (!splitter->is_open() && std::ranges::all_of(key_columns, is_there)) return splitter;
  }
  return nullptr;
}

bool CsvTable::has_header(std::string_view text, Names key_columns) {
  consume_prefix(text, utf8_byte_order_mark);
  for (const std::string_view part : split(text, '\n')) {
    for (const std::string_view line : split(part, '\r')) {
      if (split_header(line, key_columns)) return true;
    }
  }
  return false;
}

CsvTable::CsvTable(ByteSource& source, Names key_columns, Diagnostics& diagnostics)
    : source_(source), key_columns_(key_columns), diagnostics_(diagnostics) {
  while (const std::optional<std::string_view> line = lines_.next()) {
    if (start_table(*line)) return;
  }
  throw FileError("it has no CSV header with the columns '{}'{}{}", fmt::join(key_columns, "', '"),
                  source.fault().empty() ? "" : "; ", source.fault());
}

CsvTable::~CsvTable() = default;

bool CsvTable::start_table(std::string_view line) {
  std::unique_ptr<Splitter> splitter = split_header(line, key_columns_);
  if (!splitter) return false;
  if (splitter->size() > max_columns)
    throw FileError("it has more than the limit of {} columns", max_columns);
  splitter_ = std::move(splitter);
  header_ = splitter_->cells();
  for (Selected& column : selected_) column.position = position_of(column.name);
  header_sign_ = header_[position_of(key_columns_.back())];
  fewest_cells_ = header_.size();
  ++table_number_;
  return true;
}

std::size_t CsvTable::position_of(std::string_view name) const {
  const auto found =
      std::ranges::find_if(header_, [&](const auto& cell) { return equal_ignoring_case(cell, name); });
  return found == header_.end() ? missing : found - header_.begin();
}

CsvTable::Column CsvTable::column(std::string_view name) {
  const auto known = std::ranges::find(selected_, name, &Selected::name);
  if (known != selected_.end()) return static_cast<Column>(known - selected_.begin());
  selected_.push_back({std::string(name), position_of(name)});
  return Column{selected_.size() - 1};
}

bool CsvTable::has(Column column) const {
  return selected_[static_cast<std::size_t>(column)].position != missing;
}

std::string_view CsvTable::text(Column column) const {
  return (*splitter_)[selected_[static_cast<std::size_t>(column)].position];
}

/// Editors may drop the last line's end, so that alone does not show a cut.
bool CsvTable::is_whole_row() {
  is_cut_ = !lines_.is_terminated() && (splitter_->size() < fewest_cells_ || !source_.fault().empty());
  fewest_cells_ = std::min(fewest_cells_, splitter_->size());
  return !is_cut_;
}

bool CsvTable::next_row() {
  while (const std::optional<std::string_view> line = lines_.next()) {
    if (contains(*line, header_sign_) && start_table(*line)) continue;
    if (!splitter_->is_open() && (line->starts_with("==") || line->starts_with("\"=="))) continue;
    splitter_->add_line(*line);
    if (splitter_->bytes() > max_record_bytes) {
      throw FileError("the row at line {} is longer than the limit of {} MiB; a quote may be left open",
                      lines_.number(), max_record_bytes >> 20);
    }
    if (!splitter_->is_open() && !splitter_->is_blank() && is_whole_row()) return true;
  }
  if (!source_.fault().empty()) {
    diagnostics_.note(Anomaly::cut_short, source_.fault());
  } else if (is_cut_ || splitter_->is_open()) {
    diagnostics_.note(Anomaly::cut_short, fmt::format("line {}", line()));
  }
  numbers_.finish();
  return false;
}

}  // namespace kprof
