#pragma once

#include "gen/syntax/elaborate.h"

namespace kprof::gen {

/// `program`, which is `source` for some data, for any number of rows. Rows are as many leading axes of an
/// input as allow it. Their sizes must be parameters that `arguments` leaves open and that nothing computes
/// with, and each row of a result must depend on the same row of the inputs alone. Nothing if there are none.
std::optional<Program> with_varying_rows(const Source& source, const Source& common,
                                         const Assignments& arguments, const Program& program);

}  // namespace kprof::gen
