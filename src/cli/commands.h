#pragma once

#include "core/error.h"

namespace CLI {
class App;
}

// Each adds a subcommand that runs when the command line has been parsed. It fails by throwing an Error.

namespace kprof {

/// A gate or a verification that did not pass. It is thrown once the results have been written.
class CheckFailed : public Error {
 public:
  using Error::Error;
};

void add_diff_command(CLI::App& app);
void add_export_command(CLI::App& app);
void add_pyprof_command(CLI::App& app);
void add_record_command(CLI::App& app);
void add_report_command(CLI::App& app);
void add_gen_command(CLI::App& app);
void add_eval_command(CLI::App& app);
void add_bench_command(CLI::App& app);
void add_doctor_command(CLI::App& app);
void add_completion_command(CLI::App& app);

}  // namespace kprof
