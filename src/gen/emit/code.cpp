#include "gen/emit/code.h"

#include "core/text.h"
#include "gen/texts.h"

namespace kprof::gen {
namespace {

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

}  // namespace

void Code::add(std::string_view lines) {
  do {
    const std::string_view line = trim(take_line(lines));
    if (line.starts_with('}')) --depth_;
    if (!line.empty() && !line.starts_with('#')) text_.append(2 * depth_, ' ');
    (text_ += line) += '\n';
    if (line.ends_with('{')) ++depth_;
  } while (!lines.empty());
}

void Code::paste(std::string_view path) {
  if (!pasted_.emplace(path).second) return;
  std::string own = "\n";
  for (std::string_view rest = embedded_text(path); !rest.empty();) {
    std::string_view line = take_line(rest);
    const bool is_spare_blank = line.empty() && (own.size() == 1 || own.ends_with("\n\n"));
    if (consume_prefix(line, "#include \"gen/") && consume_suffix(line, "\"")) {
      paste(line);
    } else if (line != "#pragma once" && !is_spare_blank) {
      (own += line) += '\n';
    }
  }
  text_ += own;
}

}  // namespace kprof::gen
