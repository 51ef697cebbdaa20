#include "gen/library/shared_library.h"

#include <fmt/ranges.h>

#include "gen/cpu/backend.h"
#include "gen/emit/cpp_printer.h"
#include "gen/emit/interface.h"
#include "gen/run/cache.h"
#include "gen/run/compilers.h"

namespace kprof::gen {
namespace {

std::string compile(const Kernel& kernel, const std::string& source) {
  const std::vector<std::string> launcher_flags{"-std=c++17", "-O1", "-pthread", "-Wl,--no-as-needed",
                                                "-ldl"};
  return read_cached_file(
      compile_for_host(source, kernel.target.is_gpu() ? launcher_flags : cpu_flags(kernel.target)));
}

std::string text_of(const LaunchConfig& launch) {
  const auto maps = transformed(launch.maps, [](const TensorMap& map) {
    return fmt::format("{{{}, {}}}", map.buffer, layout_text(map));
  });
  return fmt::format(R"({{"{}", {}, {}, {}, {}, {}, {}, {}, {{{}}}}})", launch.kernel, launch.blocks,
                     launch.cluster, launch.threads, launch.shared_bytes, launch.least_registers,
                     launch.is_persistent, launch.prepares, fmt::join(maps, ", "));
}

/// Defines `module`, of the runtime's class Module.
Code cuda_module(const Kernel& kernel) {
  Code code;
  code.paste("library/runtime/driver.h");
  std::string cubin;
  for (const unsigned char byte : cached_cubin(kernel.source(), kernel.target))
    fmt::format_to(std::back_inserter(cubin), "\\{:o}", byte);
  code.line("alignas(64) static const char cubin[] = \"{}\";", cubin);
  const std::int64_t capacity = kernel.program.capacity;
  const auto launches = transformed(kernel.launches, [](const LaunchConfig& each) { return text_of(each); });
  const auto row_bytes = transformed(kernel.lowered.buffers, [&](const Buffer& buffer) {
    return buffer.has_rows ? buffer.bytes() / capacity : 0;
  });
  code.line("static Module module(cubin, {{{}}}, {{{}}}, {});", fmt::join(launches, ", "),
            fmt::join(row_bytes, ", "), capacity);
  return code;
}

std::string cuda_library_source(const Kernel& kernel) {
  Code code = cuda_module(kernel);
  std::string parameters;
  std::vector<std::string> pointers = transformed(kernel.lowered.buffers, &Buffer::name);
  for (std::size_t i = 0; i < pointers.size(); ++i) {
    if (i < kernel.argument_count()) {
      parameters += fmt::format("const void* {}, ", pointers[i]);
    } else {
      pointers[i] = fmt::format("(char*)workspace + {}", kernel.workspace_offset(i));
    }
  }
  const bool varies = kernel.program.varies();
  const std::string prepare = fmt::format("module.prepare({{{}}}, stream)", fmt::join(pointers, ", "));
  const std::string run =
      fmt::format("module.run({{{}}}, {}, stream)", fmt::join(pointers, ", "), varies ? "rows" : "0");
  const auto emit_entry = [&](std::string_view suffix, const std::string& first, const std::string& last) {
    code.line("extern \"C\" int {}{}({}{}void* workspace, void* stream) {{", kernel.entry_point(), suffix,
              parameters, varies ? "long long rows, " : "");
    code.line("RETURN_IF_FAILED({});\nreturn {};\n}}", first, last);
  };
  emit_workspace_size(code, kernel);
  emit_entry("", prepare, run);
  emit_entry("_prepare", prepare, "success");
  emit_entry("_run", run, "success");
  return code.take();
}

}  // namespace

std::string shared_library(const Kernel& kernel) {
  return compile(kernel, kernel.target.is_gpu() ? cuda_library_source(kernel) : kernel.source());
}

LoadableLibrary loadable_library(const Kernel& kernel) {
  const bool is_gpu = kernel.target.is_gpu();
  LoadableLibrary library;
  std::vector<std::string> pointers;
  for (const Buffer& buffer : kernel.lowered.buffers) {
    const std::size_t i = pointers.size();
    std::string pointer = fmt::format("call->arguments[{}]", i);
    if (i >= kernel.argument_count()) {
      std::int64_t& end = buffer.is_constant ? library.packed_bytes : library.scratch_bytes;
      pointer = fmt::format("call->{} + {}", buffer.is_constant ? "packed" : "scratch", end);
      end += kernel.workspace_offset(i + 1) - kernel.workspace_offset(i);
    }
    pointers.push_back(is_gpu ? pointer : fmt::format("(decltype(Tensors::{}))({})", buffer.name, pointer));
  }

  Code code = is_gpu ? cuda_module(kernel) : Code();
  code.line(
      "struct Call {{ long long prepares, rows; void* stream; char *packed, *scratch; void* arguments[{}]; "
      "}};",
      kernel.argument_count());
  code.line("extern \"C\" int run_loaded_kernel(const Call* call) {{");
  if (is_gpu) {
    code.line("const std::vector<const void*> buffers{{{}}};", fmt::join(pointers, ", "));
    code.line("if (call->prepares) return module.prepare(buffers, call->stream);");
    code.line("return module.run(buffers, call->rows, call->stream);\n}}");
  } else {
    code.line("const Tensors t{{{}}};", fmt::join(pointers, ", "));
    code.line("call->prepares ? prepare_op(t) : run_op(t{});", kernel.program.varies() ? ", call->rows" : "");
    code.line("return 0;\n}}");
  }
  // Without the heading, shapes that differ only in how their rows are split give the same library.
  library.bytes = compile(kernel, (is_gpu ? "" : kernel.body + kernel.launcher) + code.text());
  return library;
}

}  // namespace kprof::gen
