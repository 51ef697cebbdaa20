#include "record/common/settings.h"

#include <array>
#include <csignal>
#include <initializer_list>

#include "core/error.h"
#include "core/text.h"

namespace kprof::record {
namespace {

struct Unit {
  std::string_view suffix;
  double scale;
};

/// A number that is not negative, times its unit. The first unit that fits counts.
std::optional<std::int64_t> parse_quantity(std::string_view text, std::initializer_list<Unit> units) {
  for (const auto& [suffix, scale] : units) {
    if (!consume_suffix(text, suffix)) continue;
    const double quantity = parse_number<double>(text).value_or(-1) * scale;
    if (quantity >= 0 && quantity < 1e18) return static_cast<std::int64_t>(quantity);
    break;
  }
  return std::nullopt;
}

Nanoseconds parse_time(std::string_view text) {
  const auto time = parse_quantity(text, {{"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}, {"", 1e9}});
  if (!time) throw UsageError("expected a time such as 30, 500ms, 2.5s, 10m or 1h");
  return *time;
}

std::int64_t parse_size(std::string_view text) {
  const auto size = parse_quantity(text, {{"K", 0x1p10}, {"M", 0x1p20}, {"G", 0x1p30}, {"", 1}});
  if (!size) throw UsageError("expected a size such as 800K, 500M or 2G, or 0 for no limit");
  return *size;
}

StepRange parse_steps(std::string_view text) {
  const std::size_t dash = text.find('-');
  const auto first = parse_number<std::int64_t>(text.substr(0, dash));
  auto last = first;
  if (dash != std::string_view::npos)
    last = dash + 1 == text.size() ? INT64_MAX : parse_number<std::int64_t>(text.substr(dash + 1));
  if (!first || !last || *last < *first) throw UsageError("expected steps such as 5, 10-19 or 100-");
  return {*first, *last};
}

int parse_signal(std::string_view name) {
  consume_prefix(name, "SIG");
  if (name == "USR1") return SIGUSR1;
  if (name == "USR2") return SIGUSR2;
  throw UsageError("expected USR1 or USR2");
}

bool parse_switch(std::string_view text) {
  if (text != "0" && text != "1") throw UsageError("expected 0 or 1");
  return text == "1";
}

std::filesystem::path parse_output(std::string_view text) {
  if (text.empty() || text == "-" || text.ends_with('/')) throw UsageError("expected the name of a file");
  return text;
}

using Text = std::string_view;

constexpr auto all_options = std::to_array<Option>({
    {"-o,--output", variable::output, "FILE", "Where to record (default: kprof.sqlite)",
     [](Settings& s, Text value) { s.output = parse_output(value); }},
    {"--force", "KPROF_FORCE", "", "Overwrite the recording of an earlier run",
     [](Settings& s, Text value) { s.force = parse_switch(value); }},
    {"--steps", "KPROF_STEPS", "FIRST-LAST", "Record only these training steps, counted from 0",
     [](Settings& s, Text value) { s.steps = parse_steps(value); }},
    {"--delay", "KPROF_DELAY", "TIME", "Record nothing for this long after the command starts",
     [](Settings& s, Text value) { s.delay = parse_time(value); }},
    {"--duration", "KPROF_DURATION", "TIME", "Stop this long after recording began",
     [](Settings& s, Text value) { s.duration = parse_time(value); }},
    {"--signal", "KPROF_SIGNAL", "USR1|USR2", "Start paused; each such signal starts or pauses recording",
     [](Settings& s, Text value) { s.signal = parse_signal(value); }},
    {"--cuda-profiler-api", "KPROF_CUDA_PROFILER_API", "",
     "Record only between cudaProfilerStart and cudaProfilerStop",
     [](Settings& s, Text value) { s.cuda_profiler_api = parse_switch(value); }},
    {"--max-size", "KPROF_MAX_SIZE", "SIZE", "Stop when a file is this large (default: 4G; 0 for no limit)",
     [](Settings& s, Text value) { s.max_bytes = parse_size(value); }},
    {"--source-lines", "KPROF_SOURCE_LINES", "", "Record the Python line behind each op, at some cost",
     [](Settings& s, Text value) { s.source_lines = parse_switch(value); }},
    {"--memory", "KPROF_MEMORY", "", "Record each allocation and free of PyTorch's, at some cost",
     [](Settings& s, Text value) { s.memory = parse_switch(value); }},
});

}  // namespace

std::span<const Option> options() { return all_options; }

Settings settings_from_environment() {
  Settings settings;
  for (const Option& option : all_options) {
    const std::string_view value = environment_value(option.variable);
    try {
      if (!value.empty()) option.apply(settings, value);
    } catch (const UsageError& error) {
      throw UsageError("{}={}: {}", option.variable, value, error.what());
    }
  }
  return settings;
}

std::optional<Rank> rank_from_environment() {
  constexpr std::array launchers{
      std::pair{"RANK", "WORLD_SIZE"},
      std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
      std::pair{"PMI_RANK", "PMI_SIZE"},
      std::pair{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
  };
  for (const auto& [rank_variable, size_variable] : launchers) {
    const auto rank = parse_number<std::uint32_t>(environment_value(rank_variable));
    const auto size = parse_number<std::uint32_t>(environment_value(size_variable));
    if (rank && size) return Rank{*rank, *size};
  }
  return std::nullopt;
}

}  // namespace kprof::record
