#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "aggregate/changes.h"
#include "aggregate/filter.h"
#include "analysis/analysis.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "load/in_parallel.h"
#include "reports/printers/printers.h"
#include "reports/tables/schema.h"

namespace kprof {

// The options that the commands which read traces share.

/// What users tell kprof: files on their own kernels, ops, devices, model and graphs, and the name of their
/// steps.
class KnowledgeFiles {
 public:
  void add_to(CLI::App& command);
  /// For the commands that show measurements.
  void add_counters_to(CLI::App& command);

  /// Throws FileError, naming the file and the line.
  Knowledge read() const;
  std::vector<std::filesystem::path> paths() const;

 private:
  std::vector<std::string> tensor_core_rules_;
  std::vector<std::string> costs_;
  std::vector<std::string> peaks_;
  std::string step_range_;
  std::string model_;
  unsigned tensor_parallel_ = 0;
  std::vector<std::string> captures_;
  std::string counters_;
};

inline constexpr const char* rows_group = "Rows and columns";
inline constexpr const char* filters_group =
    "Filters (each can be repeated; names take * and ?, in any letter case)";

/// How to print rows, and which.
struct RowOptions {
  std::string format_name;
  std::string output;
  bool force = false;
  std::string columns;
  std::string order;
  std::optional<std::size_t> top;

  /// All but --top, which means something else to `bench`.
  void add_to(CLI::App& command, const std::function<const Schema&()>& schema);
  void add_top_to(CLI::App& command);

  /// Throws UsageError.
  const Format& format() const {
    return format_name.empty() ? format_of_file(output) : find_format(format_name);
  }
  /// People see the main columns unless they choose. Without --top, a terminal gets the rows that fit it, and
  /// a page what a browser shows at once.
  Choice choice(std::string_view main_columns, const Screen& screen) const;
  Screen screen(const Output& destination) const;
};

/// --change, any number of times.
class ChangeOptions {
 public:
  void add_to(CLI::App& command, const std::string& help);

  bool is_empty() const { return texts_.empty(); }
  /// Throws UsageError.
  std::vector<replay::Change> parse(const PeakTable& peaks) const;

 private:
  std::vector<std::string> texts_;
};

/// --op, --kernel, --family, --module, --range and --within.
void add_launch_filters(CLI::App& command, Filter& filter);

/// What to read of the traces, and how.
struct ReadOptions {
  Filter filter;
  KnowledgeFiles knowledge;
  ReadLimits limits;

  /// Of the filters, only --step, --phase, --rank and --device.
  void add_to(CLI::App& command);
};

bool was_given_any_in(const CLI::App& command, std::string_view group);

}  // namespace kprof
