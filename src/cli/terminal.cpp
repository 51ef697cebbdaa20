#include "cli/terminal.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "core/text.h"
#include "os/environment.h"
#include "reports/printers/human.h"

namespace kprof {
namespace {

constexpr std::string_view wipe_line = "\r\x1b[K";

bool understands_escapes(int descriptor) {
  return isatty(descriptor) != 0 && environment_value("TERM") != "dumb";
}

winsize size_of_terminal(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return {.ws_row = 24, .ws_col = 80};
  return size;
}

}  // namespace

Screen standard_output_screen() {
  Screen screen{.colour = understands_escapes(STDOUT_FILENO) && environment_value("NO_COLOR").empty()};
  if (isatty(STDOUT_FILENO) != 0) {
    const winsize size = size_of_terminal(STDOUT_FILENO);
    screen.width = size.ws_col;
    screen.max_rows = std::max(size.ws_row - 4, 20);
  }
  if (const auto columns = parse_number<std::size_t>(environment_value("COLUMNS")); columns > 0U)
    screen.width = columns;
  return screen;
}

void warn(const Warning& warning) { std::cerr << "kprof: warning: " + human_text(warning) + '\n'; }

void ProgressLine::wipe() {
  if (std::exchange(is_shown_, false)) std::cerr << wipe_line;
}

bool ProgressLine::can_appear() { return understands_escapes(STDERR_FILENO); }

void ProgressLine::show(std::string_view state) {
  if (!can_appear()) return;
  is_shown_ = true;
  const std::string line = fmt::format("{}{}{}", state, label_.empty() ? "" : ": ", printable(label_));
  std::cerr << std::string(wipe_line) + ellipsize(line, size_of_terminal(STDERR_FILENO).ws_col - 1U);
}

ProgressLine::ProgressLine(const std::vector<Input>& files, Loader& loader)
    : label_(files.size() == 1 ? name_of_input(files.front().shown) : "") {
  if (can_appear()) loader.progress = [this](const AmountRead& amount) { show_amount(amount); };
  loader.warn = [this](const Warning& warning) {
    wipe();
    warn(warning);
  };
}

Digest read_digest(Loader& loader, const std::vector<Input>& files, const Needs& needs) {
  ProgressLine progress(files, loader);
  return loader.digest(files, needs);
}

void ProgressLine::show_amount(const AmountRead& amount) {
  if (Clock::now() < next_update_) return;
  next_update_ = Clock::now() + std::chrono::milliseconds(100);
  const auto in_words = [&](std::uint64_t count) {
    return amount.unit == "bytes" ? human_bytes(count)
                                  : fmt::format("{} {}", human_count(count), amount.unit);
  };
  std::string done = in_words(amount.done);
  if (amount.total > 0U)
    done = fmt::format("{}% of {}", 100 * amount.done / *amount.total, in_words(*amount.total));
  show("Read " + done);
}

}  // namespace kprof
