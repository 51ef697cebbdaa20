#include "cli/inputs.h"

#include <algorithm>
#include <cstring>
#include <iostream>
#include <set>

#include "cli/terminal.h"
#include "core/error.h"
#include "core/text.h"
#include "parsers/read_trace.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_below(const fs::path& folder) try {
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      files.push_back(entry->path());
    }
  }
  if (files.empty()) throw FileError("{}: the folder holds no files", folder.string());
  std::ranges::sort(
      files, [](const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
} catch (const fs::filesystem_error& error) {
  throw FileError("{}: cannot list it: {}", folder.string(), error.code().message());
}

Trace read_with_progress(const fs::path& file) {
  ProgressLine progress(file);
  return read_trace(file, progress.callback());
}

}  // namespace

std::vector<fs::path> list_files(const std::vector<std::string>& paths) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  for (const fs::path path : paths) {
    std::error_code error;
    if (path != "-" && !fs::exists(fs::status(path, error)))
      throw FileError("{}: cannot open it: {}", path.string(), error.message());
    for (const fs::path& file : fs::is_directory(path, error) ? files_below(path) : std::vector{path}) {
      const fs::path real = fs::canonical(file, error);
      if (seen.insert(error ? file : real).second) files.push_back(file);
    }
  }
  return files;
}

void warn(const Warning& warning) {
  std::cerr << printable(fmt::format("kprof: warning: {}: {}", warning.file, warning.message)) + '\n';
}

std::vector<Warning> analyse_files(const std::vector<fs::path>& files, const Knowledge& knowledge,
                                   const std::function<void(std::unique_ptr<const Source>)>& use) {
  std::vector<Warning> warnings;
  const auto tell = [&](const Diagnostics& diagnostics, const std::string& file) {
    for (const Warning& warning : diagnostics.warnings(file)) {
      warn(warning);
      warnings.push_back(warning);
    }
  };
  std::int64_t calls = 0;
  for (const fs::path& file : files) {
    const std::string name = file == "-" ? "standard input" : file.string();
    try {
      auto source = std::make_unique<const Source>(name, analyse(read_with_progress(file), knowledge), calls);
      calls += std::ssize(source->analysis.calls);
      tell(source->analysis.trace.diagnostics, name);
      use(std::move(source));
    } catch (const FileError& error) {
      if (files.size() == 1) throw FileError("{}: {}", name, error.what());
      Diagnostics skipped;
      skipped.note(Anomaly::skipped_file, error.what());
      tell(skipped, name);
    }
  }
  if (calls == 0) throw FileError("none of the {} files is a trace that can be read", files.size());
  return warnings;
}

}  // namespace kprof
