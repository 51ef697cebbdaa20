#pragma once

#include "aggregate/digest.h"
#include "reports/printers/printers.h"

namespace kprof {

Needs report_page_needs();

/// The whole report. It borrows from the digest, and its size does not follow the number of launches.
Page report_page(const Digest& digest);

}  // namespace kprof
