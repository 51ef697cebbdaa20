#include "gen/library/shared_library.h"

#include "gen/cpu/backend.h"
#include "gen/run/cache.h"
#include "gen/run/compilers.h"

namespace kprof::gen {

std::string shared_library(const Kernel& kernel) {
  return read_cached_file(compile_for_host(kernel.source(), cpu_flags(kernel.target)));
}

}  // namespace kprof::gen
