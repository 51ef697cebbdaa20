#include "core/error.h"
#include "core/text.h"
#include "parsers/markers/python_literal.h"
#include "parsers/pyprof_dict.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/uses.h"
#include "tests/support/text_source.h"

namespace kprof::fuzz {

void literal(std::string_view text) {
  const std::string valid = valid_utf8(text);
  const std::optional<Literal> quoted = parse_python_literal(python_repr(valid));
  expect(quoted && quoted->text() == valid, "a string is read back from its repr()");

  TextSource source(text);
  Trace trace = read_pyprof_dict(source);
  if (!trace.activities.empty()) {
    analyse_checked(std::move(trace));
  } else if (const std::optional<Literal> value = parse_python_literal(text)) {
    scalar_argument(*value);
  } else {
    throw Error("it is no literal");
  }
}

}  // namespace kprof::fuzz
