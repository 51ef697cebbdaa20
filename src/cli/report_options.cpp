#include "cli/report_options.h"

#include <CLI/App.hpp>

#include "cli/terminal.h"
#include "core/file.h"
#include "core/lists.h"
#include "core/text.h"
#include "load/counters.h"
#include "load/input_files.h"
#include "ops/serving/model_config.h"

namespace kprof {
namespace {

using Strings = std::vector<std::string>;

constexpr std::size_t most_rows_on_a_page = 5000;
constexpr unsigned most_jobs = 1024;
constexpr unsigned most_gpus = 1024;

CLI::Option* as_filter(CLI::Option* option) { return option->group(filters_group)->allow_extra_args(false); }

/// Its items are separated by commas, and `parse` reads each.
CLI::Option* add_list_filter(CLI::App& command, const char* name, auto& items, auto parse, const char* help) {
  const auto add = [&items, parse](const Strings& texts) { append(items, transformed(texts, parse)); };
  return as_filter(command.add_option_function<Strings>(name, add, help))->delimiter(',');
}

void add_number_filter(CLI::App& command, const char* name, std::vector<NumberRange>& ranges,
                       const char* help) {
  const auto parse = [name](const std::string& text) { return parse_number_range(text, name); };
  add_list_filter(command, name, ranges, parse, help)->type_name("N[-M],...");
}

CLI::Validator whole_number() {
  return {[](const std::string& n) { return parse_number<std::size_t>(n) ? "" : "it takes a whole number"; },
          ""};
}

}  // namespace

void KnowledgeFiles::add_to(CLI::App& command) {
  const auto add = [&](const std::string& name, Strings& files, const char* variable, const char* help) {
    add_option(command, name + " FILE", files, help)
        ->envname(variable)
        ->allow_extra_args(false)
        ->group("Your own files");
  };
  add("--costs", costs_, "KPROF_COSTS", "FLOPs and bytes of your own ops");
  add("--peaks", peaks_, "KPROF_PEAKS", "Peak rates of your devices");
  add("--tensor-core-rules", tensor_core_rules_, "KPROF_TENSOR_CORE_RULES", "Rules for kernel names");
  add_option(command, "--model PATH", model_,
             "The served model's config.json or folder, for costs without shapes")
      ->group("Your own files");
  add_option(command, "--tensor-parallel N", tensor_parallel_,
             "The GPUs that each of its layers is split over, if the trace does not tell")
      ->group("Your own files")
      ->check(whole_number())
      ->check(CLI::Range(1U, most_gpus).description(""))
      ->needs("--model");
  add_option(command, "--capture PATH", captures_,
             "Traces of graph captures, or of the same job without graphs")
      ->allow_extra_args(false)
      ->group("Your own files");
  add_option(command, "--step-range NAME", step_range_, "Ranges of this name are the steps, counted from 0");
}

void KnowledgeFiles::add_counters_to(CLI::App& command) {
  add_option(command, "--counters FILE", counters_,
             "Nsight Compute's CSV or report of the same program, for measured FLOPs and bytes")
      ->group("Your own files");
}

Knowledge KnowledgeFiles::read() const {
  Knowledge knowledge{.step_range = step_range_};
  for (const std::string& file : costs_) knowledge.ops.add(read_text_file(file), file);
  for (const std::string& file : peaks_) knowledge.peaks.add(read_text_file(file), file);
  for (const std::string& file : tensor_core_rules_)
    knowledge.tensor_core_rules.prepend(read_text_file(file), file);
  if (!model_.empty())
    knowledge.model = std::make_shared<ServedModel>(ServedModel{read_model_config(model_), tensor_parallel_});
  for (const std::string& path : captures_) {
    if (std::error_code error; !std::filesystem::exists(std::filesystem::status(path, error)))
      throw FileError("{}: cannot open it: {}", path, error.message());
    knowledge.captures.emplace_back(path);
  }
  if (!counters_.empty()) knowledge.counters = read_counters(counters_, warn);
  return knowledge;
}

std::vector<std::filesystem::path> KnowledgeFiles::paths() const {
  std::vector<std::filesystem::path> all;
  for (const auto* files : {&costs_, &peaks_, &tensor_core_rules_}) append(all, *files);
  if (!model_.empty()) all.push_back(find_model_config(model_));
  if (!counters_.empty()) all.emplace_back(counters_);
  append(all, captures_);
  for (const std::string& path : captures_) {
    if (std::filesystem::is_directory(path)) append(all, files_below(path));
  }
  return all;
}

void RowOptions::add_to(CLI::App& command, const std::function<const Schema&()>& schema) {
  const auto formats = [] { return usage::names_of(all_formats()); };
  const auto column_names = [schema] { return usage::names_of(schema().headings); };
  add_option(command, "--format NAME", format_name, usage::one_of(formats()), formats);
  add_option(command, "-o,--output FILE", output, "Write to a file, whose extension implies the format");
  add_force_option(command, force);
  const auto add_list = [&](const std::string& name, std::string& list, const char* help) {
    add_option(command, name + " NAME,...", list, help, column_names)->group(rows_group)->join(',');
  };
  add_list("-c,--columns", columns, "Columns, or all");
  add_list("--sort", order, "Columns; add :asc or :desc to turn one round");
}

void RowOptions::add_top_to(CLI::App& command) {
  add_option(command, "--top N", top, "Only the first rows; 0 for all")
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

void ChangeOptions::add_to(CLI::App& command, const std::string& help) {
  const auto beginnings = [] {
    usage::Names names = usage::names_of(replay::change_forms());
    for (auto& name : names)
      name.text.resize(std::min(name.text.find_first_of(":="), name.text.size() - 1) + 1);
    return names;
  };
  add_option(command, "--change CHANGE", texts_, help, beginnings)->allow_extra_args(false);
}

std::vector<replay::Change> ChangeOptions::parse(const PeakTable& peaks) const {
  auto changes =
      transformed(texts_, [&](const std::string& text) { return replay::parse_change(text, peaks); });
  if (std::ranges::count(changes, replay::Change::Kind::device, &replay::Change::kind) > 1)
    throw UsageError("--change device=NAME can be given only once");
  std::ranges::sort(changes, {}, &replay::Change::text);
  return changes;
}

void add_launch_filters(CLI::App& command, Filter& filter) {
  as_filter(add_option(command, "--op NAME,...", filter.ops, "Op, op class or caller: aten::addmm, conv"))
      ->delimiter(',');
  as_filter(add_option(command, "--kernel TEXT", filter.kernels, "Any part of the kernel's name"));
  CLI::Option* family =
      add_list_filter(command, "--family", filter.families, parse_family, "gemm, conv, attention and so on");
  usage::offer(family, [] { return usage::names_of(family_names); })->type_name("NAME,...");
  as_filter(add_option(command, "--module NAME", filter.modules, "A module and those inside it"));
  as_filter(add_option(command, "--range NAME", filter.ranges, "The innermost user range"));
  as_filter(add_option(command, "--within RANGE", filter.within,
                       "Launched, on any thread, while such a range was open"));
}

void ReadOptions::add_to(CLI::App& command) {
  add_number_filter(command, "--step", filter.steps, "Steps");
  usage::offer(add_list_filter(command, "--phase", filter.phases, parse_phase,
                               "prefill, decode, mixed, train or eval"),
               [] { return usage::names_of(std::span(phase_names).subspan(1)); })
      ->type_name("NAME,...");
  add_number_filter(command, "--rank", filter.ranks, "Ranks");
  add_number_filter(command, "--device", filter.devices, "GPUs");
  knowledge.add_to(command);
  add_option(command, "-j,--jobs N", limits.jobs, "Cores to read on (default: all)")
      ->group("Many files")
      ->check(whole_number())
      ->check(CLI::Range(0U, most_jobs).description(""));
  add_option(command, "--memory-limit SIZE", limits.memory_bytes,
             "For the files that are read at once (default: 4GiB); under 195MiB, long recordings are read in "
             "shorter stretches too")
      ->group("Many files")
      ->transform(CLI::AsSizeValue(true).description(""));
}

bool was_given_any_in(const CLI::App& command, std::string_view group) {
  return std::ranges::any_of(command.get_options(), [&](const CLI::Option* option) {
    return option->count() > 0 && option->get_group() == group;
  });
}

}  // namespace kprof
