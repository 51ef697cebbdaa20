#pragma once

#include <filesystem>
#include <string_view>

#include "os/guarded_folder.h"
#include "parsers/input/input_stream.h"

// The reports of Nsight Systems and Nsight Compute are closed formats, which NVIDIA's programs export.

namespace kprof {

struct Exporter;

/// Null if the file is no such report. Where its first bytes tell nothing, its extension decides.
const Exporter* exporter_for(const std::filesystem::path& path, std::string_view head);

bool is_installed(const Exporter& exporter);

/// Where a user would have exported it to.
std::filesystem::path usual_export(const Exporter& exporter, const std::filesystem::path& report);

/// A report's export, in a temporary folder.
class ExportedReport {
 public:
  /// `input` is the report's, and unread. If the exporter is missing or fails, this throws FileError with
  /// the command to run.
  ExportedReport(const Exporter& exporter, const std::filesystem::path& report, InputStream& input);

  const std::filesystem::path& path() const { return path_; }

 private:
  GuardedFolder folder_;
  std::filesystem::path path_;
};

}  // namespace kprof
