#include <cstddef>
#include <cstdint>

#include "core/error.h"
#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  kprof::fuzz::KPROF_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
} catch (const kprof::Error&) {
  return 0;
}
