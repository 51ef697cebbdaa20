#include <unistd.h>

#include <algorithm>
#include <set>

#include "bench/tuning_table.h"
#include "cli/commands.h"
#include "cli/kernel_options.h"
#include "cli/output.h"
#include "gen/emulator/emulator.h"
#include "gen/ops/library.h"
#include "gen/reference/interpreter.h"
#include "gen/reference/npy.h"
#include "gen/run/operands.h"

namespace kprof {
namespace {

using gen::Array;

struct Options {
  KernelOptions kernel;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  bool force = false;
  bool emulates = false;
};

/// A kernel whose result depends on when asynchronous instructions take effect has a race.
std::vector<Array> emulate(const gen::Kernel& kernel, std::span<const Array> inputs) {
  gen::Emulator emulator;
  std::vector<Array> first = gen::evaluate(emulator, kernel, inputs);
  const auto is_asynchronous = [](const gen::LaunchConfig& launch) { return launch.shared_bytes > 0; };
  for (const gen::Timing timing : {gen::Timing::late, gen::Timing::mixed}) {
    if (std::ranges::none_of(kernel.launches, is_asynchronous)) break;
    emulator.timing = timing;
    emulator.reverses_warps = timing == gen::Timing::late;
    if (!std::ranges::equal(first, gen::evaluate(emulator, kernel, inputs), {}, &Array::bytes, &Array::bytes))
      throw CheckFailed("the kernel's result depends on the timing of its instructions");
  }
  if (emulator.banks.phases > 0) {
    std::cerr << fmt::format(
        "kprof: the three timings agree; {} bank conflicts in {} accesses to shared memory\n",
        emulator.banks.conflicts(), emulator.banks.phases);
  }
  return first;
}

std::vector<Array> interpret(const gen::Program& program, std::span<const Array> inputs) {
  gen::check_memory(static_cast<double>(gen::operand_bytes(program)), gen::free_host_bytes(), "this machine");
  gen::Interpreter interpreter(program, inputs);
  std::vector<Array> outputs;
  for (const int id : program.ids_of(gen::Role::output)) {
    Array& output = outputs.emplace_back(program.tensors[id].type, program.tensors[id].shape);
    for (std::int64_t i = 0; i < output.size(); ++i) output.set(i, interpreter.element(id, i).value);
  }
  return outputs;
}

std::vector<Array> compute(const Options& options, const gen::Program& program,
                           std::span<const Array> inputs) {
  const std::string& name = options.kernel.target;
  if (name == "interpreter" && !options.kernel.schedule.empty())
    throw UsageError("the interpreter has no schedule");
  if (name == "interpreter" && !options.emulates) return interpret(program, inputs);
  if (options.emulates && !name.starts_with("sm_"))
    throw UsageError("--emulate needs a CUDA target, such as --target sm_90a");
  if (options.emulates) return emulate(options.kernel.generate(program, gen::parse_target(name), ""), inputs);
  const std::optional<gen::Target> named =
      name == "gpu" ? std::nullopt : std::optional(gen::parse_target(name, options.kernel.threads));
  const auto device = named ? gen::open_device(*named) : gen::open_gpu();
  const gen::DeviceFacts facts = device->facts();
  return gen::evaluate(*device, options.kernel.generate(program, named.value_or(facts.target), facts.name),
                       inputs);
}

void run(const Options& options) {
  const gen::Source op = gen::find_op(options.kernel.op);
  const gen::Assignments arguments = options.kernel.arguments();
  std::vector<std::filesystem::path> read(options.inputs.begin(), options.inputs.end());
  read.push_back(bench::TuningTable::file());
  if (!op.is_built_in) read.emplace_back(op.name);
  std::vector<Output> outputs;
  std::set<std::filesystem::path> written;
  for (const std::string& path : options.outputs) {
    if (!written.insert(weakly_canonical(std::filesystem::absolute(path))).second)
      throw UsageError("-o {} is given twice", path);
    if (!outputs.emplace_back(path, options.force, read).is_file() && isatty(STDOUT_FILENO) != 0)
      throw UsageError("a .npy is not text; give -o FILE");
  }

  std::vector<gen::NpyFile> files;
  std::vector<gen::Offer> offers;
  for (const std::string& path : options.inputs) {
    const gen::NpyFile& file = files.emplace_back(gen::read_npy(path));
    offers.push_back({path, file.shape, file.dtype});
  }
  const gen::Program program = gen::instantiate(op, arguments, offers);
  if (const std::size_t count = program.ids_of(gen::Role::output).size(); count != outputs.size())
    throw UsageError("{} has {} output{}; give -o for each", program.name, count, count == 1 ? "" : "s");
  std::vector<Array> inputs;
  for (const int id : program.ids_of(gen::Role::input)) {
    try {
      inputs.push_back(std::move(files[inputs.size()]).as(program.tensors[id].type));
    } catch (const FileError& error) {
      throw FileError("{}: {}", options.inputs[inputs.size()], error.what());
    }
  }

  const std::vector<Array> results = compute(options, program, inputs);
  for (std::size_t i = 0; i < results.size(); ++i)
    outputs[i].write([&](std::ostream& out) { gen::write_npy(results[i], out); });
}

}  // namespace

void add_eval_command(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand("eval", "Run a generated kernel on your data");
  options->kernel.add_options(*command, true);
  add_option(*command, "--input FILE", options->inputs,
             "A .npy file for each input, in the op's order; they give shapes and types");
  add_option(*command, "-o,--output FILE", options->outputs, "A .npy file for each output")
      ->required()
      ->allow_extra_args(false);
  add_force_option(*command, options->force);
  command->add_flag("--emulate", options->emulates, "Run a CUDA target's code on the CPU, with checks");
  command->footer(
      [] { return kernel_reference() + "\n--target interpreter computes the reference, in f64.\n"; });
  command->callback([options] { run(*options); });
}

}  // namespace kprof
