#pragma once

#include "gen/ir/program.h"
#include "gen/lower/nest.h"

namespace kprof::gen {

/// Inlines stages into their readers, flattens indices and classifies each nest. A reduction moves only into
/// its epilogue. With `keep_stages`, or the attribute @stored, a stage without one gets memory instead.
Lowered lower(const Program& program, bool keep_stages);

}  // namespace kprof::gen
