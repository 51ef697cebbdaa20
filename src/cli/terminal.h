#pragma once

#include <chrono>
#include <string>

#include "parsers/input/progress.h"
#include "reports/printers/printers.h"

namespace kprof {

/// What standard output can show. Off a terminal there is no colour, and no limit but `COLUMNS`.
Screen standard_output_screen();

/// A line on standard error that tells how far some work has come. It appears only on a terminal, and for
/// a read only once that has taken a moment. The destructor wipes it.
class ProgressLine {
 public:
  explicit ProgressLine(std::string label) : label_(std::move(label)) {}
  ~ProgressLine() { wipe(); }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  static bool can_appear();

  /// Replaces the line with the state and the label.
  void show(std::string_view state);
  ReadProgress callback();
  /// Makes way for a message.
  void wipe();

 private:
  using Clock = std::chrono::steady_clock;
  void show_amount(const AmountRead& amount);

  std::string label_;
  Clock::time_point next_update_ = Clock::now() + std::chrono::milliseconds(300);
  bool is_shown_ = false;
};

}  // namespace kprof
