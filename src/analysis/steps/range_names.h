#pragma once

#include <string_view>

// What the name of a user's or a framework's range says about the work in it.

namespace kprof {

/// "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", "get_batch"
bool loads_data(std::string_view range);
/// "validation", "eval_step", "Val batch 3"
bool evaluates(std::string_view range);
/// The ranges of `torch.compile` around tracing, code generation and autotuning.
bool compiles(std::string_view range);

}  // namespace kprof
