#pragma once

#include <filesystem>

#include "os/child_process.h"

// The user's Python, which is KPROF_PYTHON or else python3.

namespace kprof::bench {

/// Throws Unsupported, with the remedy, unless that Python has PyTorch. It does not import it.
void check_pytorch();

/// Runs a module of kprof's Python package, from a copy that is built into this program and put in `folder`.
/// Throws Error, with Python's last words, if it fails or outlasts `seconds`. Throws Interrupted.
void run_python(const std::string& module, const Command& arguments, const std::filesystem::path& folder,
                double seconds);

}  // namespace kprof::bench
