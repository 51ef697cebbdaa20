#pragma once

#include <string>

namespace CLI {
class App;
}

namespace kprof::usage {

/// What --help prints for the innermost command that `app` has parsed: options, footer and examples.
std::string help_page(CLI::App& app);

}  // namespace kprof::usage
