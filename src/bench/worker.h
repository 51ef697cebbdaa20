#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "core/error.h"

namespace kprof::bench {

/// The user pressed Ctrl-C.
class Interrupted : public Error {
 public:
  Interrupted() : Error("interrupted") {}
};

/// From now on SIGINT and SIGTERM only make check_interruption() throw. A second one ends the process.
void catch_interruptions();
void check_interruption();

/// A child process that answers questions, so that a kernel that crashes or hangs costs only that child. It
/// is a fork, so the parent must have no other thread, and must never have used CUDA or OpenMP.
class Worker {
 public:
  using Answerer = std::function<std::string(const std::string& question)>;

  /// The child is started by the first question, and again after each failure.
  explicit Worker(Answerer answerer) : answerer_(std::move(answerer)) {}
  ~Worker() { stop(); }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Throws Interrupted, what the child threw as MissingTool or Error, or Error if it died or took too long.
  std::string ask(const std::string& question, double seconds);

  /// In a child, the time that `wait` takes does not count towards the question's limit.
  static void off_the_clock(const std::function<void()>& wait);

  /// Ends the child, and returns its status.
  int stop();

 private:
  void start();
  [[noreturn]] void serve();
  std::string await_reply(double seconds);

  Answerer answerer_;
  pid_t child_ = 0;
  int socket_ = -1;
};

}  // namespace kprof::bench
