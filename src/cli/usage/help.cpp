#include "cli/usage/help.h"

#include <CLI/CLI.hpp>

#include <memory>

#include "cli/usage/examples.h"
#include "cli/usage/names.h"
#include "core/text.h"

namespace kprof::usage {
namespace {

/// Later versions of CLI11 fill a footer as a paragraph, which ruins its tables.
struct WithoutFooter : CLI::Formatter {
  std::string make_footer(const CLI::App* /*command*/) const override { return {}; }
};

}  // namespace

std::string help_page(CLI::App& app) {
  CLI::App* command = &innermost(app);
  command->formatter(std::make_shared<WithoutFooter>());
  const CLI::App* parent = command->get_parent();

  std::string page;
  for (const std::string& part : {command->help(parent ? path_of(*parent) : ""), command->get_footer(),
                                  examples_of(path_of(*command))}) {
    if (!trim(part).empty()) page.append(page.empty() ? "" : "\n").append(trim(part)).append("\n");
  }
  return page;
}

}  // namespace kprof::usage
