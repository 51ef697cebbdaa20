#include "core/error.h"
#include "record/cupti/cubin_scan.h"
#include "tests/fuzz/targets.h"

namespace kprof::fuzz {

void cubin(std::string_view bytes) {
  const std::vector<record::ScannedKernel> kernels = record::scan_cubin(bytes);
  if (kernels.empty()) throw Error("it has no kernels");
  for (const record::ScannedKernel& kernel : kernels) {
    expect(kernel.name.begin() >= bytes.begin() && kernel.name.end() <= bytes.end(),
           "a name is part of the cubin");
  }
}

}  // namespace kprof::fuzz
