#pragma once

#include "aggregate/digest.h"

namespace kprof {

/// Makes one row of repeated layers (`layers.*.mlp`), and of calls that differ only in a length that grows
/// (`sk=17..48`). It is for a digest that is about to be shown, and that is not merged or stored again.
void fold(Digest& digest);

}  // namespace kprof
