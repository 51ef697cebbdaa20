#include <fmt/core.h>
#include <fmt/format.h>

#include "core/json.h"
#include "core/lists.h"
#include "core/text.h"
#include "reports/printers/human.h"
#include "reports/printers/printers.h"
#include "reports/printers/timeline_json.h"

// The page holds its content as JSON, which its script turns into text nodes. No name is ever parsed as HTML.

namespace kprof {
namespace {

using Json = nlohmann::json;

constexpr std::string_view style =
#include "printers/page.css.inc"
    ;
constexpr std::string_view chart_script =
#include "printers/charts.js.inc"
    ;
constexpr std::string_view memory_script =
#include "printers/memory.js.inc"
    ;
constexpr std::string_view timeline_script =
#include "printers/timeline.js.inc"
    ;
constexpr std::string_view page_script =
#include "printers/page.js.inc"
    ;

constexpr std::size_t longest_name = 600;

/// Null if it is empty, its text if that is all, and else its text and the value to sort by.
Json json_of(const Table& table, std::size_t row, std::size_t column) {
  const Cell cell = table.cell(row, column);
  if (is_empty(cell)) return nullptr;
  const std::string text = ellipsize(human_text(table, row, column), longest_name);
  if (const auto* integer = std::get_if<Total>(&cell))
    return Json::array({text, static_cast<double>(*integer)});
  if (const auto* real = std::get_if<double>(&cell)) return Json::array({text, *real});
  const std::string whole = ellipsize(printable(plain_text(cell)), longest_name);
  return whole == text ? Json(text) : Json::array({text, whole});
}

Json lines_of(const std::vector<std::string>& lines) { return transformed(lines, printable); }

Json json_of(const Table& table) {
  Json result{{"columns", Json::array()}, {"rows", Json::array()}, {"notes", lines_of(table.notes)}};
  for (const Heading* heading : table.headings) {
    if (heading == table.tree_heading) {
      result["treeColumn"] = result["columns"].size();
      result["depths"] = table.depths;
    }
    result["columns"].push_back(
        {{"name", heading->name},
         {"title", heading->title},
         {"help", heading->help},
         {"isText", heading->unit == Unit::text},
         {"isAmount", is_amount(heading->unit)},
         {"isShare", heading->unit == Unit::share || heading->unit == Unit::efficiency}});
  }
  for (std::size_t row = 0; row < table.row_count; ++row) {
    Json& cells = result["rows"].emplace_back(Json::array());
    for (std::size_t column = 0; column < table.headings.size(); ++column)
      cells.push_back(json_of(table, row, column));
  }
  for (const std::string& line : Legend(table).lines()) result["notes"].push_back(line);
  if (table.omitted_rows > 0) {
    result["notes"].push_back(
        fmt::format("{} left out, to keep this file small. CSV and JSON have every row.",
                    counted(table.omitted_rows, "more row is", "more rows are")));
  }
  return result;
}

Json json_of(const Page& page) {
  constexpr std::array kinds{"table",    "findings",  "wallTime",    "roofline",
                             "timeline", "waterfall", "memoryCurve", "memoryFindings"};
  Json result{{"title", printable(page.title)},
              {"lines", lines_of(page.lines)},
              {"footnotes", lines_of(page.footnotes)},
              {"sections", Json::array()},
              {"warnings", Json::array()}};
  for (const PageSection& section : page.sections) {
    result["sections"].push_back({{"title", section.title},
                                  {"kind", kinds[static_cast<std::size_t>(section.kind)]},
                                  {"table", json_of(section.rows)},
                                  {"roofs", json_of(section.roofs)}});
    if (section.step) result["sections"].back()["step"] = timeline_json(*section.step, section.finding_ids);
  }
  for (const Warning& warning : page.warnings) result["warnings"].push_back(human_text(warning));
  return result;
}

}  // namespace

void print_page(const Page& page, std::ostream& out) {
  out << R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>kprof</title>
<style>
)" << style
      << R"(</style>
<body>
<noscript>This report needs JavaScript. It loads nothing from elsewhere.</noscript>
<script type="application/json" id="content">)";
  // Only "<" can end the element early, and in JSON it stands only inside strings.
  for (const char c : json_text(json_of(page))) c == '<' ? out << "\\u003c" : out << c;
  out << "</script>\n<script>\n"
      << chart_script << memory_script << timeline_script << page_script << "</script>\n</html>\n";
}

void print_html(const Table& table, const Screen& /*screen*/, std::ostream& out) {
  print_page({.title = fmt::format("kprof: {}", table.view),
              .sections = {{.rows = table}},
              .warnings = table.warnings},
             out);
}

}  // namespace kprof
