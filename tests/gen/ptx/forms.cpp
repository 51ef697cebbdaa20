#include "tests/gen/ptx/forms.h"

#include <re2/re2.h>

#include <array>

namespace kprof::ptx {

std::string form_of(std::string_view name) {
  struct Rewrite {
    RE2 pattern;
    const char* replacement;
  };
  static const std::array<Rewrite, 8> rewrites{{
      {R"(^((?:ld|st|mov|selp)\b.*)\.[usf](\d+)$)", R"(\1.b\2)"},
      {R"(^(setp\.(?:eq|ne))\.[us](\d+)$)", R"(\1.b\2)"},
      {R"(^((?:ld|st)\.global)\.(?:nc|cg))", R"(\1)"},
      {R"(^(ld|st)\.(acquire|release)\.(\w+)\.global)", R"(\1.global.\3.\2)"},
      {R"(^((?:add|sub|mul))\.rn)", R"(\1)"},
      {R"(^((?:ld|st|cp\.async\.mbarrier\.arrive)\.shared)::cta)", R"(\1)"},
      {R"(\.shared::cta\.global)", ".shared::cluster.global"},
      {R"(\.m64n\d+)", ".m64nN"},
  }};
  std::string form(name);
  for (const auto& [pattern, replacement] : rewrites) RE2::Replace(&form, pattern, replacement);
  return form;
}

std::set<std::string> forms_in(const Module& module) {
  std::set<std::string> names;
  for (const Entry& entry : module.entries) {
    for (const Instruction& instruction : entry.instructions) names.insert(instruction.name);
  }
  std::set<std::string> forms;
  for (const std::string& name : names) forms.insert(form_of(name));
  return forms;
}

}  // namespace kprof::ptx
