#include <memory>

#include "core/error.h"
#include "parsers/input/input_stream.h"
#include "parsers/kineto/reader.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/uses.h"
#include "tests/support/text_source.h"

namespace kprof::fuzz {
namespace {

Trace read(std::string_view bytes, std::size_t chunk_size) {
  InputStream input = decode_input(std::make_unique<TextSource>(bytes));
  return read_kineto(input, {.chunk_size = chunk_size, .threads = 1});
}

}  // namespace

// One large chunk goes through the splitter, and small ones mostly past it.
void trace(std::string_view bytes) {
  Trace whole = read(bytes, 16 << 10);
  const Trace chunked = read(bytes, 100 + bytes.size() % 400);
  if (whole.diagnostics.tallies().empty()) {
    expect(chunked.activities.size() == whole.activities.size() && chunked.spans.size() == whole.spans.size(),
           "the size of chunks does not change a sound trace");
  }
  if (analyse_checked(std::move(whole)).launches.empty()) throw Error("it holds no kernels and no ops");
}

}  // namespace kprof::fuzz
