#include "cli/usage/names.h"

#include <algorithm>
#include <array>

#include "bench/results_table.h"
#include "bench/suites.h"
#include "core/text.h"
#include "gen/ops/library.h"
#include "gen/schedule.h"
#include "gen/target.h"
#include "ops/family.h"
#include "pyprof/printer.h"
#include "reports/pages/advice_text.h"
#include "reports/printers/printers.h"
#include "reports/tables/diff_table.h"
#include "reports/tables/views.h"

namespace kprof::usage {
namespace {

template <typename Range>
Names plain(const Range& texts) {
  Names names;
  for (const auto& text : texts) names.push_back({std::string(text)});
  return names;
}

Names listed(std::string_view texts) { return plain(split(texts, ' ')); }

template <typename Range>
Names described(const Range& items, const char* suffix = "") {
  Names names;
  for (const auto& item : items) names.push_back({std::string(item.name) + suffix, std::string(item.help)});
  return names;
}

Names named(const std::vector<const Heading*>& headings) {
  Names names;
  for (const Heading* heading : headings)
    names.push_back({std::string(heading->name), std::string(heading->help)});
  return names;
}

Names report_columns(const Reading& line) {
  if (line.value_of("--advice")) return named(advice_view().schema.headings);
  if (line.value_of("--idle")) return named(idle_view().schema.headings);
  return named(find_view(line.value_of("--by").value_or("op")).schema.headings);
}

Names diff_columns(const Reading& /*line*/) { return named(diff_schema().headings); }

Names pyprof_columns(const Reading& /*line*/) {
  const std::string reference = pyprof::describe_columns();
  Names names;
  for (const std::string_view line : split(reference, '\n')) {
    const std::string_view name = split(line, ' ').front();
    names.push_back({std::string(name), std::string(trim(trim(line).substr(name.size())))});
  }
  return names;
}

Names formats(const Reading& /*line*/) {
  Names names;
  for (const Format& format : all_formats()) names.push_back({std::string(format.name)});
  return names;
}

Names parameters(const Reading& line) {
  const std::string op = line.value_of("OP").value_or("");
  // A user's op is not read, since its file may be a terminal or a pipe.
  if (std::ranges::count(gen::op_names(), op) == 0) return {};
  const std::string list = gen::parameter_names(gen::find_op(op));
  Names names;
  for (const std::string_view name : split(list, ',')) names.push_back({std::string(trim(name)) + "="});
  return names;
}

struct Rule {
  std::string_view command;  // empty for any
  std::string_view argument;
  Names (*names)(const Reading&);
};

// The first that fits applies. tests/install/test_completion.py gives each name to its command.
constexpr auto rules = std::to_array<Rule>({
    {"report", "--by", [](const Reading&) { return described(all_views()); }},
    {"report", "--columns", report_columns},
    {"report", "--sort", report_columns},
    {"diff", "--by", [](const Reading&) { return listed("op module op_class family"); }},
    {"diff", "--columns", diff_columns},
    {"diff", "--sort", diff_columns},
    {"export", "--format", [](const Reading&) { return listed("sqlite perfetto summary"); }},
    {"prof", "-c", pyprof_columns},
    {"gen", "--emit", [](const Reading&) { return listed("source ir ptx cubin op"); }},
    {"bench", "--suite", [](const Reading&) { return described(bench::all_suites()); }},
    {"bench", "--columns", [](const Reading&) { return named(bench::results_schema().headings); }},
    {"completion", "SHELL", [](const Reading&) { return listed("bash zsh fish"); }},
    {"", "--format", formats},
    {"", "--family", [](const Reading&) { return plain(family_names); }},
    {"", "--target", [](const Reading&) { return plain(gen::target_names()); }},
    {"", "--schedule", [](const Reading&) { return described(gen::schedule_fields(), "="); }},
    {"", "OP", [](const Reading&) { return plain(gen::op_names()); }},
    {"", "PARAMS", parameters},
});

}  // namespace

Names names_for(const Argument& argument, const Reading& line) try {
  for (const Rule& rule : rules) {
    if (rule.argument == argument.name && (rule.command.empty() || rule.command == line.command->name))
      return rule.names(line);
  }
  return {};
} catch (const UsageError&) {
  return {};  // they depend on another word, which is wrong
}

Names command_names(const Grammar& command) { return described(command.commands); }

Names option_names(const Grammar& command) {
  std::vector<Argument> visible = command.options;
  std::erase_if(visible, [](const Argument& option) { return option.is_hidden; });
  return described(visible);
}

}  // namespace kprof::usage
