#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <new>

#include "cli/commands.h"
#include "cli/usage/usage.h"
#include "core/error.h"
#include "core/text.h"
#include "os/guarded_folder.h"

namespace {

namespace usage = kprof::usage;

constexpr int unusable_input = 1;
constexpr int wrong_usage = 2;
constexpr int failed_check = 3;

int fail(int status, std::string_view message) {
  std::cerr << "kprof: " << kprof::printable(message) << '\n';
  return status;
}

int run(int argc, char** argv) {
  CLI::App app("Maps each GPU kernel in a profile to its op, FLOPs, bytes and tensor-core use.", "kprof");
  app.set_version_flag("--version", "kprof " KPROF_VERSION);
  app.require_subcommand(0, 1);
  kprof::add_record_command(app);
  kprof::add_report_command(app);
  kprof::add_whatif_command(app);
  kprof::add_diff_command(app);
  kprof::add_export_command(app);
  kprof::add_pyprof_command(app);
  kprof::add_gen_command(app);
  kprof::add_eval_command(app);
  kprof::add_bench_command(app);
  kprof::add_doctor_command(app);
  kprof::add_completion_command(app);

  const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (!words.empty() && words.front() == usage::completion_request) {
    usage::print_next_words(app, {words.begin() + 1, words.end()}, std::cout);
    return 0;
  }
  if (!words.empty() && words.front() == usage::python_rows_request) {
    std::cout << usage::python_rows();
    return 0;
  }
  try {
    if (words.size() == 1 && words.front() == kprof::load_request) {
      kprof::answer_load_request();
      return 0;
    }
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    std::cout << usage::help_page(app);
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::RuntimeError& ending) {
    return ending.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return fail(wrong_usage, usage::explain_refusal(app, error.what()));
  } catch (const kprof::UnknownName& error) {
    return fail(wrong_usage, usage::with_suggestion(error));
  } catch (const kprof::UsageError& error) {
    return fail(wrong_usage, error.what());
  }
  if (!app.get_subcommands().empty()) return 0;
  std::cerr << usage::help_page(app);
  return wrong_usage;
}

}  // namespace

int main(int argc, char** argv) try {
  std::ios::sync_with_stdio(false);
  std::signal(SIGPIPE, [](int) {  // the reader, such as `head`, has all that it wants
    kprof::GuardedFolder::remove_all();
    _exit(0);
  });
  return run(argc, argv);
} catch (const kprof::CheckFailed& error) {
  return fail(failed_check, error.what());
} catch (const kprof::Error& error) {
  return fail(unusable_input, error.what());
} catch (const std::bad_alloc&) {
  return fail(unusable_input, "out of memory");
} catch (const std::exception& error) {
  return fail(unusable_input, std::string("a bug in kprof: ") + error.what());
}
