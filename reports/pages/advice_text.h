#pragma once

#include <ostream>
#include <string>
#include <string_view>

#include "aggregate/digest.h"
#include "reports/printers/printers.h"

namespace kprof {

/// The findings as paragraphs. Only the first `most` are printed, and only the first `most_in_full` of them
/// with their evidence and place.
void print_advice(const Digest& digest, const Screen& screen, std::size_t most, std::size_t most_in_full,
                  std::ostream& out);

/// What to do about a finding, in the light of all the ranks.
std::string change_for(const advice::Finding& finding, const Digest& digest);

/// What to say when there are none.
std::string_view no_advice(const Digest& digest);

}  // namespace kprof
