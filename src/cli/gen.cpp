#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <memory>

#include "bench/tuning_table.h"
#include "cli/commands.h"
#include "cli/kernel_options.h"
#include "cli/output.h"
#include "gen/library/shared_library.h"
#include "gen/ops/library.h"
#include "gen/run/compilers.h"
#include "gen/run/host_device.h"

namespace kprof {
namespace {

constexpr auto outputs = std::to_array<std::string_view>({"source", "ir", "ptx", "cubin", "library", "op"});

struct Options {
  KernelOptions kernel;
  std::string emit;
  std::string output;
  bool force = false;
};

std::string product(const Options& options, const gen::Source& op) {
  if (options.emit == "op") return op.text;
  const gen::Program program = gen::instantiate(op, options.kernel.arguments());
  const gen::DeviceFacts device =
      options.kernel.target == "gpu"
          ? gen::open_gpu()->facts()
          : gen::HostDevice(gen::parse_target(options.kernel.target, options.kernel.threads)).facts();
  const gen::Target& target = device.target;
  const gen::Kernel kernel = options.kernel.generate(program, target, device.name);
  if (options.emit != "ir") {
    for (const std::string& note : kernel.lowered.notes) std::cerr << "kprof: " << note << '\n';
  }
  if (options.emit == "source") return kernel.source();
  if (options.emit == "ir") {
    return fmt::format("{}\n# For {}, with the schedule {}\n{}", to_text(program), target.name(),
                       to_text(kernel.schedule), to_text(kernel.lowered));
  }
  if (options.emit == "library") return gen::shared_library(kernel);
  if (!target.is_gpu())
    throw UsageError("--emit {} needs a CUDA target, such as --target sm_80", options.emit);
  if (options.emit == "ptx") return gen::compile_for_gpu(kernel.source(), target).ptx;
  return gen::cached_cubin(kernel.source(), target);
}

void run(Options& options) {
  if (options.emit.empty()) options.emit = options.output.ends_with(".so") ? "library" : "source";
  if (std::ranges::count(outputs, options.emit) == 0)
    throw UnknownName(options.emit, outputs, "there is no output {}; --emit takes {}", options.emit,
                      fmt::join(outputs, ", "));
  const gen::Source op = gen::find_op(options.kernel.op);
  const Output output(options.output, options.force, {op.is_built_in ? "" : op.name},
                      {bench::TuningTable::file()});
  if ((options.emit == "cubin" || options.emit == "library") && !output.is_file() &&
      isatty(STDOUT_FILENO) != 0)
    throw UsageError("a {} is not text; give -o FILE", options.emit);
  const std::string text = product(options, op);
  output.write([&](std::ostream& out) { out << text; });
}

}  // namespace

void add_gen_command(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand("gen", "Generate a kernel for an op");
  options->kernel.add_options(*command, true);
  add_option(*command, "--emit WHAT", options->emit,
             "source (the default), ir, ptx, cubin, library (the default for -o FILE.so), or op for the op's "
             "own text",
             [] { return usage::names_of(outputs); });
  add_option(*command, "-o,--output FILE", options->output, "Write to a file");
  add_force_option(*command, options->force);
  command->footer(kernel_reference);
  command->callback([options] { run(*options); });
}

}  // namespace kprof
