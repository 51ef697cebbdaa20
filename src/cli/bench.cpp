#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <memory>

#include "bench/pytorch/python.h"
#include "bench/results_table.h"
#include "bench/saving.h"
#include "bench/suites.h"
#include "bench/trials_table.h"
#include "cli/commands.h"
#include "cli/kernel_options.h"
#include "cli/report_options.h"
#include "cli/terminal.h"
#include "core/file.h"
#include "core/lists.h"
#include "core/text.h"
#include "os/vendor_library.h"

namespace kprof {
namespace {

using bench::Result;

struct Options {
  KernelOptions kernel;
  std::vector<std::string> suites;
  std::vector<std::string> traces;
  std::size_t top = 5;
  bench::Settings settings;
  RowOptions rows;
  KnowledgeFiles knowledge;
  std::string against;
  std::string reference;
  std::string trials;
  bool lists = false;
  bool emulates = false;
};

struct Rival {
  std::string_view name;
  std::string_view help;
  bench::Against against;
};

constexpr auto rivals = std::to_array<Rival>({
    {"torch", "The faster of eager PyTorch and torch.compile", bench::Against::torch},
    {"copy", "A copy of the same bytes", bench::Against::copy},
    {"dense", "The vendor's dense products alone", bench::Against::dense},
});

bench::Against parse_against(const std::string& name) {
  if (name.empty()) return bench::Against::usual;
  if (const auto* rival = std::ranges::find(rivals, name, &Rival::name); rival != rivals.end())
    return rival->against;
  const auto names = transformed(rivals, &Rival::name);
  throw UnknownName(name, names, "there is no rival {}; --against takes {}", name, fmt::join(names, ", "));
}

/// Of FILE.py and FILE.py:FUNCTION. Empty for MODULE:FUNCTION.
std::string file_of_reference(const std::string& reference) {
  if (reference.empty() || reference.ends_with(".py")) return reference;
  const std::size_t colon = reference.rfind(':');
  if (colon == std::string::npos)
    throw UsageError("--reference takes FILE.py, FILE.py:FUNCTION or MODULE:FUNCTION, and not {}", reference);
  return reference.substr(0, colon).ends_with(".py") ? reference.substr(0, colon) : "";
}

/// Runs jobs one after another, and keeps their rows.
struct Session {
  bench::Settings settings;
  bench::Against against;
  Output trials_file;
  std::vector<bench::TrialRow> trials;
  std::vector<Warning> warnings;
  std::vector<Result> results;
  bench::TuningTable table{[this](const std::string& message) {
    warn(warnings.emplace_back(Warning{"", "tuning_table", 1, message}));
  }};

  Result& run(bench::Job job) {
    if (job.against == bench::Against::usual) job.against = against;
    const gen::Program program = job.program();
    const std::string label = fmt::format("{} {}", program.name, program.params);
    ProgressLine progress(label);
    if (!ProgressLine::can_appear()) std::cerr << "kprof: " << printable(label) << '\n';
    settings.tell_progress = [&](const std::string& state) { progress.show(state); };
    settings.tell_trials = std::bind_front(&Session::keep_trials, this);
    settings.tell_progress("starting");
    return results.emplace_back(benchmark(job, settings, table));
  }

  /// The file is written anew each time, so that a run that is killed leaves what it had.
  void keep_trials(const gen::Program& program, const std::vector<bench::Trial>& more) {
    if (!trials_file.is_file()) return;
    for (const bench::Trial& trial : more)
      trials.push_back({program.name, program.params, to_text(trial.candidate.schedule), trial});
    trials_file.write([&](std::ostream& out) { find_format("csv").print(table_of(trials), {}, out); });
  }

  /// Among several, a job that cannot run costs only its own row.
  Result& run_or_list(const bench::Job& job) try { return run(job); } catch (const MissingTool&) {
    throw;
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    bench::check_interruption();
    const gen::Program program = job.program();
    return results.emplace_back(Result{program.name, program.params, {.note = error.what()}});
  }

  void run_traced(const bench::TracedOp& traced) {
    Result& own =
        traced.job ? run_or_list(*traced.job) : results.emplace_back(Result{traced.op, traced.params});
    own.race.add_note(traced.note);
    own.calls = traced.calls;
    own.traced_ns = traced.total_ns / static_cast<double>(traced.calls);
    const double vendor_ns = own.race.is_against_yardstick() ? 0 : own.race.vendor_ns;
    own.saving_ns = projected_saving(traced, own, vendor_ns, settings.device.name);
    if (const auto aligned = traced.job ? padded(*traced.job) : std::nullopt) {
      Result& result = run_or_list(*aligned);
      result.is_padded = true;
      result.race.add_note("the row above, padded to multiples of 16 bytes");
      result.saving_ns = projected_saving(traced, result, vendor_ns, settings.device.name);
    }
  }
};

void check_usage(Options& options, const CLI::App& command) {
  if (options.emulates)
    throw UsageError("emulated runs are never timed; kprof eval --emulate checks a kernel");
  KernelOptions& kernel = options.kernel;
  if (contains(kernel.op, "="))
    kernel.assignments.insert(kernel.assignments.begin(), std::exchange(kernel.op, {}));
  if (std::ranges::count(std::array{kernel.op.empty(), options.suites.empty(), options.traces.empty()},
                         false) != 1)
    throw UsageError("give one of an op, --suite NAME and --from TRACE");
  if (!options.traces.empty() && !kernel.assignments.empty())
    throw UsageError("--from takes its parameters from the trace");
  if (options.traces.empty() && command.count("--top") > 0) throw UsageError("--top goes with --from");
  if (options.lists && options.suites.empty()) throw UsageError("--list goes with --suite");
  if (!options.trials.empty() && (!options.trials.ends_with(".csv") || options.trials == options.rows.output))
    throw UsageError("--trials takes a FILE.csv of its own, and not {}", options.trials);
  if (!options.reference.empty() && kernel.op.empty()) throw UsageError("--reference goes with one op");
  if (!options.reference.empty() && !options.against.empty() && options.against != "torch")
    throw UsageError("--reference is raced in PyTorch, and not against {}", options.against);
}

void fail_unless_sound(const std::vector<Result>& results) {
  for (const Result& result : results) {
    if (!result.race.mistake.empty())
      throw CheckFailed("{} {} failed its check: {}", result.op, result.params, result.race.mistake);
  }
  for (const Result& result : results) {
    if (!result.error.empty()) throw Error("{} {}: {}", result.op, result.params, result.error);
  }
}

bench::TracedOps read_traced_ops(Loader& loader, const std::vector<Input>& files) {
  ProgressLine progress(files, loader);
  bench::TracedOps traced;
  loader.each_source(
      files, {}, [&](const Source& source) { traced.add(source.analysis); }, [&] { traced = {}; });
  if (traced.top(1).empty())
    throw FileError(
        "there is no matrix product, convolution, attention, norm or softmax with shapes in the trace; "
        "profile with record_shapes=True");
  return traced;
}

bench::Job job_of(const Options& options) {
  bench::Job job{gen::find_op(options.kernel.op), options.kernel.arguments(), {}, options.reference};
  if (const std::string file = file_of_reference(job.reference); !file.empty()) read_text_file(file);
  if (!job.reference.empty() && vendor_problem_of(job, true)) job.against = bench::Against::torch;
  if (options.against == "torch" && !job.op.is_built_in && job.reference.empty())
    throw UsageError("to race your own op against PyTorch, give --reference FILE.py");
  return job;
}

/// A kernel that lost is not offered without saying so.
void print_load_lines(const std::vector<Result>& results, std::ostream& out) {
  for (const Result& result : results) {
    if (result.load_line.empty()) continue;
    const std::string_view rival = result.race.vendor;
    out << result.load_line
        << (result.is_slower() ? fmt::format("  # slower than {}", rival.substr(0, rival.find(','))) : "")
        << '\n';
  }
}

std::vector<bench::Job> jobs_of_suites(const Options& options) {
  const std::string& target = options.kernel.target;
  const bool is_gpu = target == "gpu" || gen::parse_target(target).is_gpu();
  std::vector<bench::Job> jobs;
  for (const std::string& suite : options.suites)
    append(jobs, bench::jobs_of_suite(suite, is_gpu, options.kernel.arguments()));
  return jobs;
}

void list(const std::vector<bench::Job>& jobs) {
  Output().write([programs = transformed(jobs, &bench::Job::program)](std::ostream& out) {
    for (const gen::Program& program : programs) out << program.name << ' ' << program.params << '\n';
  });
}

void run(Options& options, const CLI::App& command) {
  check_usage(options, command);
  if (options.lists) return list(jobs_of_suites(options));
  const RowOptions& rows = options.rows;
  const Format& format = rows.format();
  const bool is_from_trace = !options.traces.empty();
  const bench::Against against = parse_against(options.against);
  const auto query_for = [&](const std::vector<Result>& results) {
    const std::string columns = bench::main_columns(is_from_trace, results);
    Choice choice = rows.choice(columns, {});
    choice.max_rows = SIZE_MAX;
    return bench::results_schema().query(choice);
  };
  query_for({});  // mistakes are told before any time is spent
  Loader loader{is_from_trace ? options.knowledge.read() : Knowledge()};
  const std::vector<Input> traces = list_files(options.traces, rows.output);
  std::vector<std::filesystem::path> files = paths_of(traces);

  std::vector<bench::Job> jobs;
  if (!options.kernel.op.empty()) jobs.push_back(job_of(options));
  if (const std::string file = file_of_reference(options.reference); !file.empty()) files.emplace_back(file);
  if (!jobs.empty() && !jobs[0].op.is_built_in) files.emplace_back(jobs[0].op.name);
  std::vector<std::filesystem::path> settings = options.knowledge.paths();
  settings.push_back(bench::TuningTable::file());
  const Output output(rows.output, rows.force, files, settings);
  const Output trials_file(options.trials, rows.force, files, settings);
  const gen::DeviceFacts device = options.settings.device =
      bench::find_device(options.kernel.target, options.kernel.threads);
  options.settings.schedule = options.kernel.schedule;
  append(jobs, jobs_of_suites(options));
  for (const bench::Job& job : jobs) job.program();
  if (against == bench::Against::torch || !options.reference.empty()) bench::check_pytorch();

  Session session{options.settings, against, trials_file};
  const bench::TracedOps traced = is_from_trace ? read_traced_ops(loader, traces) : bench::TracedOps();
  session.warnings = loader.warnings;

  bench::catch_interruptions();
  bool was_interrupted = false;
  try {
    for (const bench::Job& job : jobs) options.suites.empty() ? session.run(job) : session.run_or_list(job);
    for (const bench::TracedOp& op : traced.top(options.top)) session.run_traced(op);
  } catch (const bench::Interrupted&) {
    was_interrupted = true;
    warn(session.warnings.emplace_back(
        Warning{"", "interrupted", 1, "interrupted; the schedules found so far are in the tuning table"}));
  }

  Table table = bench::table_of(session.results, device, query_for(session.results));
  table.warnings = session.warnings;

  const Screen screen = rows.screen(output);
  if (!session.results.empty()) output.write([&](std::ostream& out) { format.print(table, screen, out); });
  print_load_lines(session.results, format.name == "table" && !output.is_file() ? std::cout : std::cerr);
  if (was_interrupted) throw CLI::RuntimeError(128 + SIGINT);
  fail_unless_sound(session.results);
}

std::string reference() {
  return fmt::format("{}\nSuites:\n{}\nColumns:\n{}\nColumns of --trials:\n{}", kernel_reference(),
                     usage::help_lines(usage::names_of(bench::all_suites()), 18),
                     usage::help_lines(usage::names_of(bench::results_schema().headings), 18),
                     usage::help_lines(usage::names_of(bench::trials_schema().headings), 18));
}

}  // namespace

void add_bench_command(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App* command =
      app.add_subcommand("bench", "Tune generated kernels, and race them against the vendor's or PyTorch's");
  options->kernel.add_options(*command, false);
  add_option(*command, "--suite NAME,...", options->suites, "Named sets of ops; PARAMS change each",
             [] { return usage::names_of(bench::all_suites()); })
      ->delimiter(',')
      ->allow_extra_args(false);
  command->add_flag("--list", options->lists, "Only print the suites' ops and parameters, one op a line");
  add_option(*command, "--from TRACE", options->traces,
             "A trace's costliest products, convolutions, attention, norms and softmaxes");
  add_option(*command, "--top N", options->top, "How many of those (default: 5); 0 for all")
      ->check(CLI::Range(0, 1000000).description(""));
  add_option(*command, "--budget S", options->settings.budget.seconds,
             "Seconds to tune each op for (default: 15); 0 for none")
      ->check(CLI::Range(0.0, 1e6).description(""));
  add_option(*command, "--compilers N", options->settings.budget.compilers,
             "Kernels to compile at once while tuning (default: one a core, from 2 to 8)")
      ->check(CLI::Range(1, 256).description(""));
  add_option(*command, "--trials FILE", options->trials,
             "Also write each schedule that was tried, with its time, to this .csv");
  command->add_flag("--retune", options->settings.retunes, "Tune also what the tuning table has");
  add_option(*command, "--against RIVAL", options->against, "Race only this: torch, copy or dense",
             [] { return usage::names_of(rivals); });
  add_option(*command, "--reference FILE.py[:FUNCTION]", options->reference,
             "A PyTorch function that computes the op, to race it against; or MODULE:FUNCTION");
  options->rows.add_to(*command, bench::results_schema);
  options->knowledge.add_to(*command);
  command->add_flag("--emulate", options->emulates)->group("");
  command->footer(reference);
  command->callback([options, command] { run(*options, *command); });
}

}  // namespace kprof
