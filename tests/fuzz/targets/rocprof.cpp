#include "parsers/rocm/rocprof.h"

#include "core/error.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/uses.h"
#include "tests/support/text_source.h"

namespace kprof::fuzz {

void rocprof(std::string_view text) {
  TextSource source(text);
  std::size_t launches = 0;
  for (Trace& process :
       is_rocprof_json(text) ? read_rocprof_json(source) : read_rocprof_csv(source, text, "-"))
    launches += analyse_checked(std::move(process)).launches.size();
  if (launches == 0) throw Error("it holds no kernels and no ops");
}

}  // namespace kprof::fuzz
