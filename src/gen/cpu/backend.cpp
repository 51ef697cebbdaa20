#include "gen/cpu/backend.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "gen/cpu/main_loop.h"
#include "gen/emit/interface.h"

namespace kprof::gen {
namespace {

using cpu::Emitted;
using cpu::MainLoop;

const MainLoop& loop_for(const Nest& nest, const Schedule& schedule) {
  switch (nest.pattern) {
    case Pattern::contraction: return schedule.main_loop() == Loop::decode ? cpu::decode : cpu::contraction;
    case Pattern::rows: return cpu::rows;
    case Pattern::attention: return cpu::attention;
    default: return cpu::streaming;
  }
}

std::string launcher_of(const Kernel& kernel, const std::vector<Emitted>& loops) {
  Code code;
  const auto call = [&](std::string_view verb, std::size_t nest) {
    code.line("{}_{}<{}>(t);", verb, loops[nest].function, struct_name(kernel, nest));
  };
  const bool varies = kernel.program.varies();
  code.line("\nstatic void prepare_op(const Tensors& t) {{");
  for (std::size_t i = 0; i < loops.size(); ++i) {
    if (loops[i].prepares) call("prepare", i);
    if (kernel.lowered.nests[i].prepares) call("run", i);
  }
  code.line("}}");
  code.line("\nstatic void run_op(Tensors t{}) {{", varies ? ", long long rows" : "");
  for_each_chunk(code, kernel, [&] {
    for (std::size_t i = 0; i < loops.size(); ++i) {
      if (!kernel.lowered.nests[i].prepares) call("run", i);
    }
  });
  code.line("}}");
  emit_workspace_size(code, kernel);
  open_launcher(code, kernel, "void", "_prepare", "");
  code.line("prepare_op(t);\n}}");
  open_launcher(code, kernel, "void", "", "");
  code.line("run_op(t{});\n}}", varies ? ", rows" : "");
  return code.take();
}

}  // namespace

Candidates cpu_schedules(const Lowered& lowered, const Nest& nest, const Target& target) {
  Candidates candidates;
  for (const MainLoop* loop : {&cpu::streaming, &cpu::contraction, &cpu::decode, &cpu::rows, &cpu::attention})
    append(candidates, loop->schedules(lowered, nest, target));
  return candidates;
}

std::vector<Nest> cpu_operand_copies(Lowered& lowered, Nest& nest, const Schedule& schedule,
                                     const Target& target) {
  const MainLoop& loop = loop_for(nest, schedule);
  return loop.copy_operands ? loop.copy_operands(lowered, nest, target) : std::vector<Nest>();
}

void emit_cpu(Kernel& kernel, const std::vector<Schedule>& schedules) {
  Lowered& lowered = kernel.lowered;
  Code code;
  Code nests;
  code.line("using Index = long;\nconstexpr int vector_bytes = {};", kernel.target.vector_bytes());
  code.paste("cpu/runtime/vectors.h");
  code.paste("cpu/runtime/activations.h");
  const std::string start = code.take();
  std::vector<Emitted> loops;
  for (std::size_t i = 0; i < lowered.nests.size(); ++i) {
    const Nest& nest = lowered.nests[i];
    const MainLoop& loop = loop_for(nest, schedules[i]);
    code.paste(loop.runtime);
    nests.line("\nstruct {} {{", struct_name(kernel, i));
    nests.line("static constexpr int threads = {};", cpu::threads_for(nest, kernel.target));
    nests.line("static constexpr Index tile_m = {}, tile_n = {};", schedules[i].tile_m, schedules[i].tile_n);
    loops.push_back(loop.emit(lowered, nests, nest, schedules[i], kernel.target));
    nests.line("}};");
  }
  Code tensors;
  emit_tensors(tensors, kernel);
  kernel.body = fmt::format(
      "\nnamespace {{\n\n{}\n// ---- The op's memory ----\n{}{}\n// ---- The op ----\n{}\n}}  // namespace\n",
      start, tensors.text(), code.text(), nests.text());
  kernel.launcher = launcher_of(kernel, loops);
  kernel.heading = heading_of(
      kernel,
      fmt::format(
          "It starts at a multiple of 64 bytes. Call {0}_prepare once, and again when a constant input\n"
          "changes; then call {0} with the same workspace. Build with:\n  c++ {1} -c FILE",
          kernel.entry_point(), fmt::join(cpu_flags(kernel.target), " ")));
}

std::vector<std::string> cpu_flags(const Target& target) {
  std::vector<std::string> flags{
      "-std=c++17",         "-O3",          "-fopenmp",        "-fwrapv",
      "-ffp-contract=fast", "-fno-builtin", "-fno-math-errno", "-fno-trapping-math"};
  if (target.isa != Isa::portable) flags.insert(flags.end(), {"-mavx2", "-mfma", "-mf16c"});
  if (target.isa >= Isa::avx512)
    flags.insert(flags.end(), {"-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"});
  if (target.isa >= Isa::avx512_bf16) flags.emplace_back("-mavx512bf16");
  if (target.has_vnni && target.isa != Isa::portable)
    flags.emplace_back(target.isa >= Isa::avx512 ? "-mavx512vnni" : "-mavxvnni");
  return flags;
}

}  // namespace kprof::gen
