#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "load/loader.h"
#include "reports/printers/printers.h"

namespace kprof {

/// What standard output can show. Off a terminal there is no colour, and no limit but `COLUMNS`.
Screen standard_output_screen();

/// Prints it on standard error.
void warn(const Warning& warning);

/// A line on standard error that tells how far some work has come. It appears only on a terminal, and for
/// a read only once that has taken a moment. The destructor wipes it.
class ProgressLine {
 public:
  explicit ProgressLine(std::string label) : label_(std::move(label)) {}
  /// Shows the loader's progress through these files, and prints its warnings. It must outlive the reading.
  ProgressLine(const std::vector<Input>& files, Loader& loader);
  ~ProgressLine() { wipe(); }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  static bool can_appear();

  /// Replaces the line with the state and the label.
  void show(std::string_view state);

  /// Makes way for a message.
  void wipe();

 private:
  using Clock = std::chrono::steady_clock;
  void show_amount(const AmountRead& amount);

  std::string label_;
  Clock::time_point next_update_ = Clock::now() + std::chrono::milliseconds(300);
  bool is_shown_ = false;
};

/// `Loader::digest`, with a progress line.
Digest read_digest(Loader& loader, const std::vector<Input>& files, const Needs& needs);

}  // namespace kprof
