#include "core/error.h"
#include "parsers/xla/readers.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/uses.h"
#include "tests/support/text_source.h"

namespace kprof::fuzz {

void xplane(std::string_view bytes) {
  TextSource source(bytes);
  Trace read = xla::is_json_trace(bytes) ? xla::read_json_trace(source) : xla::read_xplane(source);
  if (analyse_checked(std::move(read)).launches.empty()) throw Error("it holds no kernels and no ops");
}

}  // namespace kprof::fuzz
