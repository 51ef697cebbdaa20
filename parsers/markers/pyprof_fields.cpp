#include "parsers/markers/pyprof_fields.h"

#include <fmt/core.h>

#include "parsers/markers/python_literal.h"

namespace kprof {

std::string_view pyprof_field(std::string_view marker, std::string_view key) {
  const std::string opening = fmt::format("'{}': '", key);
  const std::size_t position = marker.find(opening);
  if (position == std::string_view::npos) return {};
  marker.remove_prefix(position + opening.size());
  return marker.substr(0, marker.find('\''));
}

std::vector<std::string> stack_frames(std::string_view marker) {
  const Literal literal = parse_python_literal(marker).value_or(Literal());
  std::vector<std::string> frames;
  for (const Literal& item : literal["traceMarker"].items()) frames.emplace_back(item.text());
  return frames;
}

}  // namespace kprof
