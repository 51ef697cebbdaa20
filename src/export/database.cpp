#include "export/database.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>
#include <fstream>

#include "core/sqlite.h"
#include "os/guarded_folder.h"
#include "parsers/sqlite/stored_trace.h"
#include "reports/tables/memory_views.h"

namespace kprof {
namespace {

/// Stores tables with each text once, behind views that put the texts back.
class ViewWriter {
 public:
  explicit ViewWriter(Database& database) : database_(database) {
    database.execute("CREATE TABLE raw_strings (id INTEGER PRIMARY KEY, value TEXT NOT NULL)");
    insert_string_ = database.prepare("INSERT INTO raw_strings VALUES (?, ?)");
  }

  /// Rows are added to a view that was written before.
  void write(const std::string& view, const Table& table) {
    std::vector<std::string> stored;
    std::vector<std::string> shown;
    for (const Heading* heading : table.headings) {
      const std::string name = fmt::format("\"{}\"", heading->name);
      stored.push_back(name);
      shown.push_back(heading->unit == Unit::text
                          ? fmt::format("(SELECT value FROM raw_strings WHERE id = r.{0}) AS {0}", name)
                          : name);
    }
    database_.execute(
        fmt::format("CREATE TABLE IF NOT EXISTS raw_{0} ({1}); CREATE VIEW IF NOT EXISTS {0} AS SELECT {2} "
                    "FROM raw_{0} AS r",
                    view, fmt::join(stored, ", "), fmt::join(shown, ", ")));
    Statement insert = database_.prepare(fmt::format("INSERT INTO raw_{} VALUES ({})", view,
                                                     fmt::join(std::vector(stored.size(), '?'), ", ")));
    for (std::size_t row = 0; row < table.row_count; ++row) {
      insert.reset();
      for (std::size_t column = 0; column < stored.size(); ++column)
        bind(insert, static_cast<int>(column) + 1, table.cell(row, column));
      insert.step();
    }
  }

 private:
  void bind(Statement& insert, int position, const Cell& cell) {
    if (is_empty(cell)) return insert.bind_one(position, std::nullopt);
    if (const auto* real = std::get_if<double>(&cell)) return insert.bind_real(position, *real);
    if (const auto* integer = std::get_if<Total>(&cell)) {
      const bool fits = *integer >= INT64_MIN && *integer <= INT64_MAX;
      return fits ? insert.bind_one(position, static_cast<std::int64_t>(*integer))
                  : insert.bind_real(position, static_cast<double>(*integer));
    }
    const auto* text = std::get_if<std::string_view>(&cell);
    insert.bind_one(position, text ? id_of(*text) : id_of(plain_text(cell)));
  }

  std::int64_t id_of(std::string_view text) {
    const std::size_t known = strings_.size();
    const auto id = static_cast<std::int64_t>(strings_.intern(text));
    if (strings_.size() > known) insert_string_.run(id, text);
    return id;
  }

  Database& database_;
  Statement insert_string_;
  StringPool strings_;
};

/// Blames the temporary folder for the errors of `action`.
auto in_draft(auto action) try { return action(); } catch (const FileError& error) {
  throw FileError("cannot build the database in a temporary folder (see TMPDIR): {}", error.what());
}

Database open_draft(const std::filesystem::path& path) {
  std::ofstream(path).close();
  Database database = Database::open(path, Database::Access::write, Database::Locking::none);
  database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
  return database;
}

struct Draft {
  Database database;
  std::deque<StoredTraceWriter> stored;  // for the traces whose sources are still to come
  std::optional<ViewWriter> views;

  void add_traces(std::span<const Trace> traces) {
    in_draft([&] {
      for (const Trace& trace : traces) {
        stored.emplace_back(database, trace, &trace - traces.data());
        if (!trace.excerpt) stored.back().add(trace, {-max_time, max_time});
      }
      views.emplace(database);
    });
  }

  void add(const Source& source) {
    const Trace& trace = source.analysis.trace;
    in_draft([&] {
      if (trace.excerpt) stored.front().add(trace, source.analysis.owned);
      stored.front().add_measurements(trace, source.analysis.owned);
    });
    if (!trace.excerpt) stored.pop_front();
    const std::vector<LaunchRef> launches = Filter().select_in_order(source);
    in_draft([&] { views->write("launches", table_of_launches(launches)); });
  }
};

}  // namespace

void write_database(const SourceFeed& feed, std::ostream& out) {
  const GuardedFolder folder;
  const std::filesystem::path path = folder.path() / "export.sqlite";
  Draft draft{in_draft([&] { return open_draft(path); })};
  const Needs needs = with_all_views({});
  Digest digest(needs);
  feed({std::bind_front(&Draft::add, &draft), std::bind_front(&Draft::add_traces, &draft), needs,
        [&](Digest& part) { digest.merge(std::move(part)); }});
  in_draft([&] {
    for (const View& view : all_views()) {
      if (view.is_grouped())
        draft.views->write(fmt::format("by_{}", view.name), view.table(view.schema.query(), digest));
    }
    for (const View* view : {&advice_view(), &idle_view(), &critical_path_view(), &memory_advice_view()})
      draft.views->write(std::string(view->name), view->table(view->schema.query(), digest));
    for (const View& view : memory_views())
      draft.views->write(fmt::format("memory_by_{}", view.name), view.table(view.schema.query(), digest));
    draft.database.execute("COMMIT");
  });
  out << std::ifstream(path, std::ios::binary).rdbuf();
}

std::string file_exported_to(const std::filesystem::path& database) {
  const Database opened = Database::open_read_only(database);
  if (!opened.has_table("raw_launches") || !opened.has_table("raw_strings")) return {};
  Statement query =
      opened.prepare("SELECT value FROM raw_strings WHERE id = (SELECT file FROM raw_launches LIMIT 1)");
  return query.step() ? std::string(query.bytes(0)) : std::string();
}

}  // namespace kprof
