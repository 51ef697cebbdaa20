#include "cli/report_options.h"

#include <CLI/CLI.hpp>

#include "cli/terminal.h"
#include "cli/usage/names.h"
#include "core/text.h"

namespace kprof {
namespace {

using Strings = std::vector<std::string>;

constexpr std::size_t most_rows_on_a_page = 5000;
constexpr unsigned most_jobs = 1024;

CLI::Option* as_filter(CLI::Option* option, const char* type) {
  return option->group(filters_group)->type_name(type)->allow_extra_args(false);
}

CLI::Validator whole_number() {
  return {[](const std::string& n) { return parse_number<std::size_t>(n) ? "" : "it takes a whole number"; },
          ""};
}

}  // namespace

void RowOptions::add_to(CLI::App& command, const std::function<const Schema&()>& schema) {
  const auto formats = [] { return usage::names_of(all_formats()); };
  const auto column_names = [schema] { return usage::names_of(schema().headings); };
  usage::offer(command.add_option("--format", format_name, usage::one_of(formats())), formats)
      ->type_name("NAME");
  command.add_option("-o,--output", output, "Write to a file, whose extension implies the format")
      ->type_name("FILE");
  add_force_option(command, force);
  usage::offer(command.add_option("-c,--columns", columns, "Columns, or all"), column_names)
      ->type_name("NAME,...")
      ->group(rows_group)
      ->join(',');
  usage::offer(command.add_option("--sort", order, "Columns; add :asc or :desc to turn one round"),
               column_names)
      ->type_name("NAME,...")
      ->group(rows_group)
      ->join(',');
}

void RowOptions::add_top_to(CLI::App& command) {
  command.add_option("--top", top, "Only the first rows; 0 for all")
      ->type_name("N")
      ->group(rows_group)
      ->check(whole_number());
}

Choice RowOptions::choice(std::string_view main_columns, const Screen& screen) const {
  const std::string_view usual = format().is_for_people ? main_columns : "all";
  Choice result{split(columns, ',').empty() ? std::string(usual) : columns, order, top.value_or(0)};
  if (!top && format().name == "html") result.max_rows = most_rows_on_a_page;
  if (!top && format().name == "table") result.max_rows = screen.max_rows;
  return result;
}

Screen RowOptions::screen(const Output& destination) const {
  Screen result = destination.is_file() ? Screen() : standard_output_screen();
  result.may_drop_columns = columns.empty();
  return result;
}

void add_launch_filters(CLI::App& command, Filter& filter) {
  const auto parse_families = [&filter](const Strings& names) {
    for (const std::string& name : names) filter.families.push_back(parse_family(name));
  };
  as_filter(command.add_option("--op", filter.ops, "Op, op class or caller: aten::addmm, conv"), "NAME,...")
      ->delimiter(',');
  as_filter(command.add_option("--kernel", filter.kernels, "Any part of the kernel's name"), "TEXT");
  CLI::Option* family =
      command.add_option_function<Strings>("--family", parse_families, "gemm, conv, attention and so on");
  as_filter(usage::offer(family, [] { return usage::names_of(family_names); }), "NAME,...")->delimiter(',');
  as_filter(command.add_option("--module", filter.modules, "A module and those inside it"), "NAME");
  as_filter(command.add_option("--range", filter.ranges, "The innermost user range"), "NAME");
  as_filter(
      command.add_option("--within", filter.within, "Launched, on any thread, while such a range was open"),
      "RANGE");
}

void add_window_filters(CLI::App& command, Filter& filter) {
  const auto add = [&](const char* name, std::vector<NumberRange>& ranges, const char* help) {
    const auto parse = [name, &ranges](const Strings& items) {
      for (const std::string& item : items) ranges.push_back(parse_number_range(item, name));
    };
    as_filter(command.add_option_function<Strings>(name, parse, help), "N[-M],...")->delimiter(',');
  };
  add("--step", filter.steps, "Steps");
  add("--rank", filter.ranks, "Ranks");
  add("--device", filter.devices, "GPUs");
}

void add_read_limits(CLI::App& command, ReadLimits& limits) {
  command.add_option("-j,--jobs", limits.jobs, "Cores to read on (default: all)")
      ->type_name("N")
      ->group("Many files")
      ->check(whole_number())
      ->check(CLI::Range(0U, most_jobs).description(""));
  command
      .add_option("--memory-limit", limits.memory_bytes,
                  "For the files that are read at once (default: 4GiB)")
      ->type_name("SIZE")
      ->group("Many files")
      ->transform(CLI::AsSizeValue(true).description(""));
}

bool was_given_any_in(const CLI::App& command, std::string_view group) {
  return !command
              .get_options([&](const CLI::Option* option) {
                return option->count() > 0 && option->get_group() == group;
              })
              .empty();
}

}  // namespace kprof
