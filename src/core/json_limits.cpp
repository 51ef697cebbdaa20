#include "core/json_limits.h"

#include <algorithm>

namespace kprof {

JsonSize measure_json(std::string_view text) {
  JsonSize size;
  std::size_t depth = 0;
  bool is_in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') is_in_string = !is_in_string;
    if (c == '\\') ++i;
    if (is_in_string) continue;
    const bool opens = c == '[' || c == '{';
    if (opens) size.nesting = std::max(size.nesting, ++depth);
    if (opens || c == ',') ++size.values;
    if ((c == ']' || c == '}') && depth > 0) --depth;
  }
  return size;
}

}  // namespace kprof
