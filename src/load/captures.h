#pragma once

#include <filesystem>

#include "analysis/analysis.h"

namespace kprof {

/// vLLM and SGLang keep the traces of their graph captures in a folder of this name, beside those of the run.
inline constexpr std::string_view capture_folder_name = "capture_traces";

/// Those that `knowledge` names, or else those in `folder`, which is empty if there is none. They are read
/// only for a trace that has replays to explain.
Captures captures_for(const Knowledge& knowledge, const std::filesystem::path& folder, unsigned threads);

}  // namespace kprof
