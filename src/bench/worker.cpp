#include "bench/worker.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <utility>

#include "core/file.h"
#include "os/vendor_library.h"

namespace kprof::bench {
namespace {

// The first letter of a reply.
constexpr char answered = 'a';
constexpr char missing = 'm';
constexpr char failed = 'f';

// What a child may say before its reply.
constexpr const char* clock_stops = "stop";
constexpr const char* clock_resumes = "resume";

constexpr std::size_t max_message = 1 << 16;

volatile std::sig_atomic_t was_interrupted = 0;
int socket_to_parent = -1;

void send_message(int socket, const std::string& message) {
  send(socket, message.data(), std::min(message.size(), max_message), MSG_NOSIGNAL);
}

/// Empty if the other side has gone.
std::string receive_message(int socket) {
  std::string message(max_message, '\0');
  message.resize(std::max<ssize_t>(0, recv(socket, message.data(), message.size(), 0)));
  return message;
}

std::string reply_to(const std::string& question, const Worker::Answerer& answerer) try {
  return answered + answerer(question);
} catch (const MissingTool& error) {
  return missing + std::string(error.what());
} catch (const std::bad_alloc&) {
  return failed + std::string("out of memory");
} catch (const std::exception& error) {
  return failed + std::string(error.what());
}

}  // namespace

void catch_interruptions() {
  struct sigaction action{};
  action.sa_handler = [](int) { was_interrupted = 1; };
  action.sa_flags = SA_RESTART | static_cast<int>(SA_RESETHAND);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

void check_interruption() {
  if (was_interrupted != 0) throw Interrupted();
}

void Worker::start() {
  std::array<int, 2> ends{};
  child_ = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0 ? fork() : -1;
  if (child_ < 0) throw Error("cannot start a process: {}", last_system_error());
  socket_ = ends[child_ == 0 ? 0 : 1];
  close(ends[child_ == 0 ? 1 : 0]);
  if (child_ == 0) serve();
}

void Worker::serve() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGINT, SIG_IGN);
  socket_to_parent = socket_;
  dup2(STDERR_FILENO, STDOUT_FILENO);  // a library's own logging must not end up among the results
  for (std::string question; !(question = receive_message(socket_)).empty();)
    send_message(socket_, reply_to(question, answerer_));
  _exit(0);
}

int Worker::stop() {
  int status = 0;
  if (child_ <= 0) return status;
  kill(child_, SIGKILL);
  waitpid(std::exchange(child_, 0), &status, 0);
  close(socket_);
  return status;
}

void Worker::off_the_clock(const std::function<void()>& wait) {
  if (socket_to_parent < 0) return wait();
  send_message(socket_to_parent, clock_stops);
  wait();
  send_message(socket_to_parent, clock_resumes);
}

std::string Worker::await_reply(double seconds) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> left(seconds);
  for (bool clock_runs = true; left.count() > 0;) {
    pollfd ready{socket_, POLLIN, 0};
    const Clock::time_point start = Clock::now();
    const bool has_message = poll(&ready, 1, 100) > 0;
    if (clock_runs) left -= Clock::now() - start;
    if (has_message) {
      std::string message = receive_message(socket_);
      if (message != clock_stops && message != clock_resumes) return message;
      clock_runs = message == clock_resumes;
    }
    check_interruption();
  }
  stop();
  throw Error("it hangs: there was no result in {:.0f} s", seconds);
}

std::string Worker::ask(const std::string& question, double seconds) {
  check_interruption();
  if (child_ <= 0) start();
  send_message(socket_, question);
  const std::string reply = await_reply(seconds);
  if (reply.starts_with(answered)) return reply.substr(1);

  const int status = stop();  // after a fault, a CUDA context is of no more use
  check_interruption();
  if (reply.starts_with(missing)) throw MissingTool(reply.substr(1));
  if (!reply.empty()) throw Error("{}", reply.substr(1));
  throw Error("it crashed, with {}", WIFSIGNALED(status)
                                         ? fmt::format("signal {}", WTERMSIG(status))
                                         : fmt::format("exit status {}", WEXITSTATUS(status)));
}

}  // namespace kprof::bench
