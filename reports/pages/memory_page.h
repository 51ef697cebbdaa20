#pragma once

#include <ostream>
#include <vector>

#include "aggregate/digest.h"
#include "reports/printers/printers.h"

// `kprof report --memory`, when no rows are asked for. The digest must have a device's memory.

namespace kprof {

void print_memory(const Digest& digest, const Screen& screen, std::ostream& out);
void print_memory_advice(const Digest& digest, const Screen& screen, std::ostream& out);

/// These borrow from the digest.
std::vector<PageSection> memory_sections(const Digest& digest);
Page memory_page(const Digest& digest);

}  // namespace kprof
