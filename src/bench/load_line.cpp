#include "bench/load_line.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include "core/text.h"

namespace kprof::bench {
namespace {

/// A string literal in printable ASCII. As in Python's file names, a byte that is not UTF-8 is a surrogate.
std::string quoted(std::string_view text) {
  const bool is_utf8 = valid_utf8(text) == text;
  const bool is_printable = printable(text) == text;
  std::string literal = "\"";
  for (const unsigned char c : text) {
    if (c == '"' || c == '\\') literal += '\\';
    if (c >= 0x80 && !(is_utf8 && is_printable)) {
      literal += fmt::format("\\udc{:02x}", c);
    } else {
      literal += c < ' ' || c == 0x7F ? fmt::format("\\x{:02x}", c) : std::string(1, static_cast<char>(c));
    }
  }
  return literal + '"';
}

std::string value_of(const std::string& text) {
  if (RE2::FullMatch(text, R"(-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?)")) return text;
  if (RE2::FullMatch(text, R"(((0|[1-9]\d*)(,(0|[1-9]\d*))+)?)"))
    return fmt::format("[{}]", fmt::join(split(text, ','), ", "));
  return quoted(text);
}

std::string keyword_of(const std::string& name, const std::string& value) {
  const bool is_reserved = RE2::FullMatch(
      name,
      "False|None|True|as|assert|async|await|break|class|continue|del|elif|except|finally|from|global|import|"
      "is|lambda|nonlocal|pass|raise|return|try|while|with|yield");
  return is_reserved ? fmt::format("**{{{}: {}}}", quoted(name), value) : fmt::format("{}={}", name, value);
}

}  // namespace

std::string load_line(const Job& job, const gen::Target& target, const std::string& schedule) {
  std::vector<std::string> arguments{quoted(job.op.name)};
  for (const auto& [name, value] : gen::parse_assignments(job.program().params))
    arguments.push_back(keyword_of(name, value_of(value)));
  if (!target.is_gpu()) arguments.push_back(fmt::format("threads={}", target.processors));
  const bool is_best = target.is_gpu() ? target.sm != 90 || target.has_wgmma
                                       : target.name() == gen::parse_target("cpu").name();
  if (!is_best) arguments.push_back("target=" + quoted(target.name()));
  if (!schedule.empty()) arguments.push_back("schedule=" + quoted(schedule));
  return fmt::format("kprof.load({})", fmt::join(arguments, ", "));
}

}  // namespace kprof::bench
