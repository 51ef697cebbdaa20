#pragma once

namespace CLI {
class App;
}

// Each adds a subcommand that runs when the command line has been parsed. It fails by throwing an Error.

namespace kprof {

void add_pyprof_command(CLI::App& app);
void add_record_command(CLI::App& app);
void add_report_command(CLI::App& app);
void add_doctor_command(CLI::App& app);

}  // namespace kprof
