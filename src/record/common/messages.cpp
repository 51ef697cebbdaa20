#include "record/common/messages.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "os/blocked_signals.h"

namespace kprof::record {
namespace {

std::atomic<bool> warned = false;

}  // namespace

void tell(std::string_view message) {
  const std::string line = fmt::format("kprof: {}\n", message);
  const BlockedSignals blocked;
  if (write(STDERR_FILENO, line.data(), line.size()) >= 0) return;
  sigset_t caused;
  sigemptyset(&caused);
  sigaddset(&caused, errno == EFBIG ? SIGXFSZ : SIGPIPE);
  const timespec at_once{};
  sigtimedwait(&caused, nullptr, &at_once);
}

void warn(std::string_view message) {
  warned = true;
  tell(fmt::format("warning: {}", message));
}

bool has_warned() { return warned; }

}  // namespace kprof::record
